// Package glow is what image-classifier, model-profiler and model-compiler do: Glow's flags and files,
// on nnc's compiler.
package glow

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/flags/compileflags"
	"github.com/nnc/nnc/compiler"
)

// Flags are those that all three tools take.
type Flags struct {
	compileflags.Flags
	models  []string
	inputs  []modelInput
	symbols map[string]int
	machine machine
	dumps   dumps
}

// Register declares the flags.
func (f *Flags) Register(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.models, "model", "m", nil,
		"`PATH` of an ONNX or TFLite file or a Caffe2 folder; or, twice, of a graph and its weights")
	f.registerInputs(flags)
	flags.Func("backend", "`what` runs the model: CPU (the default) or Interpreter", f.setBackend)
	for _, backend := range []string{"cpu", "interpreter"} {
		flags.BoolFunc(backend, "short for -backend="+backend, func(value string) error {
			if value != "true" {
				return errors.New("it takes no value")
			}
			return f.setBackend(backend)
		})
	}
	f.Flags.Register(flags)
	f.machine.register(flags)
	f.dumps.register(flags)
	registerTFLite(flags, &f.Options.TFLite)
}

func (f *Flags) setBackend(name string) error {
	backend := strings.ToLower(name)
	if backend != "cpu" && backend != "interpreter" {
		return fmt.Errorf("the backend %s is not supported: want CPU or Interpreter", name)
	}
	f.Options.Backend = backend
	return nil
}

// WithModel loads the model for the length of body, with the shapes that the flags give its inputs.
// If body succeeds, it writes any profile that was asked for.
func (f *Flags) WithModel(call *cli.Call, body func(*compiler.Model, compiler.Shapes) error) (err error) {
	switch {
	case len(f.models) == 0:
		return cli.Usagef("name a model with -model")
	case len(f.models) > 2:
		return cli.Usagef("-model takes one path, or two for a graph and its weights, not %d", len(f.models))
	case strings.HasSuffix(f.models[0], ".onnxtxt"):
		return fmt.Errorf("%s: ONNX in text form is not supported; convert it to binary ONNX", f.models[0])
	case len(f.models) == 2 && f.Options.Weights != "":
		return cli.Usagef("a second -model and -weights both name the weights")
	case len(f.models) == 2:
		f.Options.Weights = f.models[1]
	}
	if f.Options.Target, err = f.machine.target(f.Options.Target); err != nil {
		return cli.Usagef("%w", err)
	}
	if err := f.ReadsModel(call, f.models[0]); err != nil {
		return err
	}
	return f.dumps.around(call, &f.Options, func() error {
		return f.WithOptions(call, func(options compiler.Options) error {
			return compileflags.WithLoaded(f.models[0], options, func(model *compiler.Model) error {
				shapes, err := f.shapes(call, model.Inputs())
				if err == nil {
					err = body(model, shapes)
				}
				if err != nil {
					return err
				}
				return f.Precision.Finish(model)
			})
		})
	})
}

func (f *Flags) isFolder() bool {
	info, err := os.Stat(f.models[0])
	return len(f.models) == 1 && err == nil && info.IsDir()
}

// ModelFolder is what Glow prints as the model.
func (f *Flags) ModelFolder() string {
	if f.isFolder() {
		return f.models[0]
	}
	if end := strings.LastIndexByte(f.models[0], '/'); end >= 0 {
		return f.models[0][:max(end, 1)]
	}
	return "."
}
