package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/compiler"
)

func init() {
	register(cli.Command{
		Name:     "serve-python",
		Args:     "MODEL",
		Summary:  "Plan a model for the Python package, which starts this itself",
		Examples: []string{"nnc serve-python -threads=1 model.onnx"},
		Hidden:   true,
		Setup:    setUpServePython,
	})
}

func setUpServePython(flags *pflag.FlagSet) func(*cli.Call) error {
	modelFlags := registerModelFlags(flags)
	refused := new(error)
	for _, name := range []string{"objective", "max-ram", "max-flash", "max-error"} {
		flag := flags.Lookup(name)
		flag.Value = &refusedLater{flag.Value, strings.ReplaceAll(name, "-", "_"), refused}
	}
	return func(call *cli.Call) error {
		// Python may close the pipe at any time, and the training logs must still be written.
		signal.Ignore(syscall.SIGPIPE)
		served, err := false, *refused
		if err == nil {
			err = modelFlags.withOptions(call, func(options compiler.Options) error {
				line := call.Line()
				defer line.Erase()
				served, options.Progress = true, func(done, total int) {
					if done < total {
						line.Showf("compiling: built %d of %d kernels", done, total)
					} else {
						line.Erase()
					}
				}
				return compiler.ServePython(call.Context, call.Args[0], options, call.Stdin, call.Stdout)
			})
		}
		if served {
			return err
		}
		// Python raises it.
		usage := map[string]string{"usage": err.Error()}
		return errors.Join(json.NewEncoder(call.Stdout).Encode(usage), cli.ExitStatus(2))
	}
}

// refusedLater keeps a flag's error until it can be sent to Python, which has no list of the flag's values.
type refusedLater struct {
	pflag.Value
	keyword string
	err     *error
}

func (r *refusedLater) Set(text string) error {
	if err := r.Value.Set(text); err != nil {
		*r.err = fmt.Errorf("%s %q: %w", r.keyword, text, err)
	}
	return nil
}
