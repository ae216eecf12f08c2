package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/internal/outfile"
)

// A fileFlag is a flag whose files go into the call's ledger before the command starts.
type fileFlag struct {
	pflag.Value
	reads    func(value string) []string // nil for an output
	patterns []string
}

// Writes marks a declared flag as naming an output: a file, or given patterns, a folder that gets such files.
func Writes(flags *pflag.FlagSet, name string, patterns ...string) {
	flag := flags.Lookup(name)
	flag.Value = &fileFlag{Value: flag.Value, patterns: patterns}
}

// Reads marks a declared flag as naming an input. If that is more than one file, list gives them.
func Reads(flags *pflag.FlagSet, name string, list func(value string) []string) {
	if list == nil {
		list = func(value string) []string { return []string{value} }
	}
	flag := flags.Lookup(name)
	flag.Value = &fileFlag{Value: flag.Value, reads: list}
}

// Writes records an output that no marked flag names, as [outfile.Ledger.Writes] does.
func (c *Call) Writes(label, path string, patterns ...string) error {
	return asUsage(c.files.Writes(label, path, patterns...))
}

// Reads records inputs that no marked flag names, as [outfile.Ledger.Reads] does.
func (c *Call) Reads(label string, list func() []string) error {
	return asUsage(c.files.Reads(label, list))
}

func asUsage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// recordFiles refuses, before any work, an output that would destroy something or could not be written.
func (c *Call) recordFiles() (err error) {
	c.Flags.Visit(func(flag *pflag.Flag) {
		marked, ok := flag.Value.(*fileFlag)
		if !ok || err != nil || marked.String() == "" {
			return
		}
		label, path := "-"+flag.Name, marked.String()
		if flag.Shorthand != "" {
			label = "-" + flag.Shorthand
		}
		if marked.reads != nil {
			err = c.Reads(label, func() []string { return marked.reads(path) })
		} else if err = c.Writes(label, path, marked.patterns...); err == nil && marked.patterns == nil {
			// A folder that is missing may be one that the command makes.
			if problem := outfile.Check(path); problem != nil && !errors.Is(problem, fs.ErrNotExist) {
				err = fmt.Errorf("%s: %w", label, problem)
			}
		}
	})
	return err
}
