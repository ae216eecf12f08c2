package main

import (
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/flags/compileflags"
	"github.com/nnc/nnc/compiler"
)

// modelFlags are the flags of every command that compiles one model.
type modelFlags struct {
	compileflags.Flags
	backend  *string
	inputs   *inputFlags
	maxError cli.Share
	profiled bool // -dump-profile has been carried out
	recorded bool // the call knows of the model's files
}

func registerModelFlags(flags *pflag.FlagSet) *modelFlags {
	f := &modelFlags{backend: cli.Choice(flags, "backend", "what runs the model", "cpu", "interpreter")}
	f.Register(flags)
	f.inputs = registerInputFlags(flags)
	flags.Var(
		&f.maxError,
		"max-error",
		"choose each layer's precision within this `SHARE` of error on -samples, such as 2%",
	)
	flags.StringArrayVar(&f.Options.Overrides, "override", nil,
		"take the initializer `NAME`, which the model also lists as an input, as one")
	return f
}

// recordModel refuses the call if an output is one of the files of its first argument.
func (f *modelFlags) recordModel(call *cli.Call) error {
	if f.recorded {
		return nil
	}
	f.recorded = true
	return f.ReadsModel(call, call.Args[0])
}

// withOptions opens the advisor for the length of body, and then writes its logs.
func (f *modelFlags) withOptions(call *cli.Call, body func(compiler.Options) error) error {
	if f.Precision.DumpProfile != "" && !f.profiled {
		return cli.Usagef("-dump-profile is for compile, run, bench and check")
	}
	if err := f.recordModel(call); err != nil {
		return err
	}
	return f.WithOptions(call, func(options compiler.Options) error {
		options.Backend, options.Precision.Record = *f.backend, false
		if f.maxError > 0 {
			var err error
			if options.Precision.Mix, err = f.fitPrecision(call, options); err != nil {
				return err
			}
		}
		return body(options)
	})
}

// withModel loads a model for the length of body.
func (f *modelFlags) withModel(call *cli.Call, path string, body func(*compiler.Model) error) error {
	return f.withOptions(call, func(options compiler.Options) error {
		return compileflags.WithLoaded(path, options, body)
	})
}

// withModelFor is withModel that also overrides the initializers for which there are inputs.
func (f *modelFlags) withModelFor(
	call *cli.Call, path string, inputs *inputFlags, body func(*compiler.Model) error,
) error {
	return f.withOptions(call, func(options compiler.Options) error {
		var given []string
		first := options
		if info, err := os.Stat(options.Trace); err == nil && !info.Mode().IsRegular() {
			first.Trace = "" // a pipe takes one trace, so it must be that of the load which runs
		}
		again := first.Trace != options.Trace
		err := compileflags.WithLoaded(path, first, func(model *compiler.Model) error {
			given = inputs.request(call).Names(model.Overridable())
			if again = again || given != nil; again {
				return nil
			}
			return body(model)
		})
		if err != nil || !again {
			return err
		}
		options.Overrides = slices.Concat(options.Overrides, given)
		return compileflags.WithLoaded(path, options, body)
	})
}

// reportLayers comes after a run, since a model whose shapes depend on its data is only planned as it runs.
func (f *modelFlags) reportLayers(
	call *cli.Call, model *compiler.Model, plan *compiler.Plan, shapes compiler.Shapes,
) error {
	if plan.Quantization == nil {
		return nil
	}
	plan, err := model.Compile(call.Context, shapes)
	if err == nil {
		f.Precision.Report(call, plan)
	}
	return err
}
