package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/advisorflags"
	"github.com/nnc/nnc/internal/cli"
	"github.com/nnc/nnc/internal/precisionflags"
	"github.com/nnc/nnc/internal/shapeflags"
)

// modelFlags are the flags of every command that compiles one model.
type modelFlags struct {
	advisor            advisorflags.Flags
	precision          precisionflags.Flags
	options            compiler.Options
	objective, backend *string
	shapes             shapeflags.Flags
	profiled           bool // -dump-profile has been carried out
}

const maxThreads = 1024

func registerModelFlags(flags *pflag.FlagSet) *modelFlags {
	f := &modelFlags{}
	f.shapes.Register(flags)
	flags.IntVar(&f.options.Threads, "threads", 0, "use at most `N` threads (default all cores)")
	f.objective = cli.Choice(flags, "objective", "what to optimise", "speed", "size")
	f.advisor.Register(flags, "default")
	f.backend = cli.Choice(flags, "backend", "what runs the model", "cpu", "interpreter")
	flags.StringVar(&f.options.CC, "cc", "", "the C `COMPILER`, gcc or clang (default cc)")
	flags.StringVar(&f.options.Target, "target", "", "compile for this `CPU_OR_TRIPLE` (default this machine)")
	flags.BoolVar(&f.options.Debug, "g", false, "keep sources and full debug information")
	flags.StringVar(&f.options.Trace, "trace", "", "write a Chrome trace to `FILE`")
	flags.StringVar(&f.options.DumpDir, "dump", "", "write the IR after every pass to `DIR`")
	f.precision.Register(flags)
	return f
}

// withOptions opens the advisor for the length of body, and then writes its logs.
func (f *modelFlags) withOptions(call *cli.Call, body func(compiler.Options) error) error {
	if err := f.advisor.Check(); err != nil {
		return cli.Usagef("%w", err)
	}
	options := f.options
	if options.Threads < 0 || options.Threads > maxThreads {
		return cli.Usagef("-threads=%d: want 1 to %d, or 0 for all cores", options.Threads, maxThreads)
	}
	instructionSet, err := compiler.InstructionSet(options.Target)
	if err != nil {
		return cli.Usagef("-target: %w", err)
	}
	if options.Precision, err = f.precision.Precision(); err != nil {
		return err
	}
	if options.Precision.Record && !f.profiled {
		return cli.Usagef("-dump-profile is for compile, run, bench and check")
	}
	options.Precision.Record = false
	advisor, closeAdvisor, err := f.advisor.Open(advisorflags.Compiler{
		Schemas: compiler.Schemas(), Policy: *f.objective, InstructionSet: instructionSet,
	})
	if err != nil {
		return err
	}
	options.Advisor, options.Objective, options.Backend = advisor, *f.objective, *f.backend
	options.Progress = kernelProgress(call)
	return errors.Join(body(options), closeAdvisor())
}

// withModel loads a model for the length of body.
func (f *modelFlags) withModel(call *cli.Call, path string, body func(*compiler.Model) error) error {
	return f.withOptions(call, func(options compiler.Options) error { return withLoaded(path, options, body) })
}

func withLoaded(path string, options compiler.Options, body func(*compiler.Model) error) error {
	model, err := compiler.Load(path, options)
	if err != nil {
		return err
	}
	return errors.Join(body(model), model.Close())
}

// kernelProgress speaks only when a build takes long enough to be waited for.
func kernelProgress(call *cli.Call) func(done, total int) {
	sometimes := cli.Every(2 * time.Second)
	return func(done, total int) {
		if done < total && sometimes() {
			call.Notef("built %d of %d kernels", done, total)
		}
	}
}

func formatBytes(count int) string {
	switch {
	case count >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(count)/(1<<20))
	case count >= 1<<10:
		return fmt.Sprintf("%.1f KiB", float64(count)/(1<<10))
	}
	return fmt.Sprintf("%d B", count)
}
