package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/internal/outfile"
)

// A Call is one run of a command.
type Call struct {
	Context context.Context // cancelled by Ctrl-C
	Args    []string
	Flags   *pflag.FlagSet
	JSON    bool
	Stdin   io.Reader
	Stdout  io.Writer // results
	Stderr  io.Writer // progress and warnings

	program, helpTopic string
	writeErr           error
	files              outfile.Ledger
}

// Printf prints part of the result. A failed write fails the command when it
// returns, so callers need not check.
func (c *Call) Printf(format string, args ...any) {
	if _, err := fmt.Fprintf(c.Stdout, format, args...); c.writeErr == nil {
		c.writeErr = err
	}
}

// Notef prints a line of progress or warning on standard error.
func (c *Call) Notef(format string, args ...any) {
	_, _ = fmt.Fprintf(c.Stderr, "%s: %s\n", c.program, fmt.Sprintf(format, args...))
}

// Result prints value as JSON under -json, and otherwise calls text.
func (c *Call) Result(value any, text func()) error {
	if !c.JSON {
		text()
		return nil
	}
	encoder := json.NewEncoder(c.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usagef returns an error that makes the program exit with status 2.
func Usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// ExitStatus is an error that ends the program with that status and no message.
type ExitStatus int

func (s ExitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }
