// Package compileflags holds the flags of every command that compiles one model.
package compileflags

import (
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/flags/advisorflags"
	"github.com/nnc/nnc/cmd/internal/flags/precisionflags"
	"github.com/nnc/nnc/cmd/internal/flags/shapeflags"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/outfile"
)

// Flags become the compiler's options. Each program has its own way to set the backend.
type Flags struct {
	Options   compiler.Options
	Objective *string
	Precision precisionflags.Flags
	Shapes    shapeflags.Flags
	Advisor   advisorflags.Flags
}

// MaxThreads bounds -threads.
const MaxThreads = 1024

// Register declares the flags.
func (f *Flags) Register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Options.Weights, "weights", "",
		"the `FILE` of a Caffe or Caffe2 model's weights (default the one beside it)")
	f.Shapes.Register(flags)
	flags.IntVar(&f.Options.Threads, "threads", 0, "use at most `N` threads (default all cores)")
	objectives, _ := compiler.Objectives()
	f.Objective = cli.Choice(flags, "objective", "what to optimise", objectives...)
	flags.Var((*size)(&f.Options.MaxRAM), "max-ram",
		"keep the working memory within `SIZE`, such as 256KiB or 2MB, at the least cost in speed")
	flags.Var((*size)(&f.Options.MaxFlash), "max-flash", "keep a microcontroller's code and weights within `SIZE`")
	f.Advisor.Register(flags, "default")
	flags.StringVar(&f.Options.CC, "cc", "", "the C `COMPILER`, gcc, clang or zig (default cc)")
	flags.StringVar(&f.Options.Target, "target", "", "compile for this `CPU_OR_TRIPLE` (default this machine)")
	flags.BoolVar(&f.Options.Debug, "g", false, "keep sources and full debug information")
	flags.StringVar(&f.Options.Trace, "trace", "", "write a Chrome trace to `FILE`")
	flags.StringVar(&f.Options.DumpDir, "dump", "", "write the IR after every pass to `DIR`")
	f.Precision.Register(flags)
	cli.Reads(flags, "cc", nil)
	cli.Writes(flags, "trace")
	cli.Writes(flags, "dump", "plan[0-9]*/[0-9][0-9]-*")
	cli.Writes(flags, "training-log", advisorflags.LogNames(compiler.Schemas())...)
}

// WithOptions opens the advisor for the length of body, and then writes its logs.
func (f *Flags) WithOptions(call *cli.Call, body func(compiler.Options) error) error {
	if err := f.Advisor.Check(); err != nil {
		return cli.Usagef("%w", err)
	}
	options := f.Options
	if options.Threads < 0 || options.Threads > MaxThreads {
		return cli.Usagef("-threads=%d: want 1 to %d, or 0 for all cores", options.Threads, MaxThreads)
	}
	instructionSet, err := compiler.InstructionSet(options.Target)
	if err != nil {
		return cli.Usagef("-target: %w", err)
	}
	if options.Precision, err = f.Precision.Precision(); err != nil {
		return err
	}
	advisor, closeAdvisor, err := f.Advisor.Open(advisorflags.Compiler{
		Schemas: compiler.Schemas(), Policy: *f.Objective, InstructionSet: instructionSet,
	})
	if err != nil {
		return err
	}
	options.Advisor, options.Objective = advisor, *f.Objective
	options.Progress = KernelProgress(call)
	return errors.Join(body(options), closeAdvisor())
}

// WithLoaded loads a model for the length of body.
func WithLoaded(path string, options compiler.Options, body func(*compiler.Model) error) error {
	model, err := compiler.Load(path, options)
	if err != nil {
		return err
	}
	if err = body(model); errors.Is(err, outfile.ErrClash) {
		return err // closing would write the trace, which may be the very output that was refused
	}
	return errors.Join(err, model.Close())
}

// KernelProgress speaks only when a build takes long enough to be waited for.
func KernelProgress(call *cli.Call) func(done, total int) {
	sometimes := cli.Every(2 * time.Second)
	return func(done, total int) {
		if done < total && sometimes() {
			call.Notef("built %d of %d kernels", done, total)
		}
	}
}
