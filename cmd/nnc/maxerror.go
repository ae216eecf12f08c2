package main

import (
	"time"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/flags/compileflags"
	"github.com/nnc/nnc/compiler"
)

// fitPrecision carries out -max-error.
func (f *modelFlags) fitPrecision(call *cli.Call, options compiler.Options) (*compiler.Mix, error) {
	switch {
	case f.inputs.samples == nil:
		return nil, cli.Usagef("-max-error needs real data: give -samples")
	case len(call.Args) > 1:
		return nil, cli.Usagef("-max-error is for one model")
	}
	var samples [][]*compiler.Tensor
	plain := compiler.Options{Backend: "interpreter", Weights: options.Weights, Overrides: options.Overrides}
	err := compileflags.WithLoaded(call.Args[0], plain, func(model *compiler.Model) error {
		sets, err := f.Shapes.All(model.Inputs())
		if err != nil {
			return err
		}
		return f.inputs.eachSample(call, model, sets[0], func(inputs []*compiler.Tensor) error {
			samples = append(samples, inputs)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	sometimes := cli.Every(2 * time.Second)
	return compiler.FitPrecision(
		call.Context,
		call.Args[0],
		options,
		float64(f.maxError),
		samples,
		func(done, total int) {
			if sometimes() {
				call.Notef("tried %d of %d changes of precision", done, total)
			}
		},
	)
}
