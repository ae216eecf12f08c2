package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/advisorflags"
	"github.com/nnc/nnc/internal/cli"
)

func init() {
	register(cli.Command{
		Name:     "serve-python",
		Args:     "MODEL",
		Hidden:   true,
		Summary:  "Plan a model for the Python package, which starts this itself",
		Examples: []string{"nnc serve-python -threads=1 model.onnx"},
		Setup: func(flags *pflag.FlagSet) func(*cli.Call) error {
			var advice advisorflags.Flags
			var options compiler.Options
			advice.Register(flags, "default")
			flags.StringVar(&options.Objective, "objective", "speed", "`what` to optimise: speed or size")
			flags.IntVar(&options.Threads, "threads", 0, "the most threads that a run uses (default all cores)")
			flags.StringVar(&options.CC, "cc", "", "the C `compiler`")
			flags.StringVar(&options.Target, "target", "", "the `processor` to compile for")
			flags.BoolVar(&options.Debug, "g", false, "keep debug information")
			flags.StringVar(&options.Trace, "trace", "", "write a Chrome trace of the planning to this `file`")
			return func(call *cli.Call) error { return servePython(call, &advice, options) }
		},
	})
}

func servePython(call *cli.Call, advice *advisorflags.Flags, options compiler.Options) error {
	// Python may close the pipe at any time, and the training logs must still be written.
	signal.Ignore(syscall.SIGPIPE)
	finish := func() error { return nil }
	isa, err := compiler.InstructionSet(options.Target)
	if err == nil && *advice != (advisorflags.Flags{Mode: "default", Runner: advisorflags.Runner{Name: "go"}}) {
		options.Advisor, finish, err = advice.Open(advisorflags.Compiler{Schemas: compiler.Schemas(), Policy: cmp.Or(options.Objective, "speed"), InstructionSet: isa})
	}
	if err != nil {
		// Python raises it.
		return errors.Join(json.NewEncoder(call.Stdout).Encode(map[string]string{"usage": err.Error()}), cli.ExitStatus(2))
	}
	return errors.Join(compiler.ServePython(call.Context, call.Args[0], options, call.Stdin, call.Stdout), finish())
}
