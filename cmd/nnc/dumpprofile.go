package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/feed"
	"github.com/nnc/nnc/cmd/internal/flags/compileflags"
	"github.com/nnc/nnc/compiler"
)

// dumpProfile runs a model on the samples and writes its profile, if that is asked for.
// It returns the number of runs. The command then goes on with the float model.
func (f *modelFlags) dumpProfile(call *cli.Call, path string, inputs *inputFlags) (runs int, err error) {
	precision, err := f.Precision.Precision()
	switch {
	case err != nil:
		return 0, err
	case precision.Record && f.maxError > 0:
		return 0, cli.Usagef("-max-error needs no profile, so it does not go with -dump-profile")
	case !precision.Record && inputs.samples != nil && f.maxError == 0:
		return 0, cli.Usagef("-samples are for -dump-profile and -max-error; a run takes -input")
	case !precision.Record:
		return 0, nil
	case inputs.samples == nil && inputs.specs == nil:
		return 0, cli.Usagef("-dump-profile needs real data: give -samples, or one sample with -input")
	}
	if err := f.recordModel(call); err != nil {
		return 0, err
	}
	// The advisor hears nothing of a program that nobody will ship.
	options := compiler.Options{
		Backend: *f.backend, Threads: min(max(f.Options.Threads, 0), compileflags.MaxThreads), CC: f.Options.CC,
		Weights: f.Options.Weights, Overrides: f.Options.Overrides,
		Precision: precision, Progress: compileflags.KernelProgress(call),
	}
	err = compileflags.WithLoaded(path, options, func(model *compiler.Model) error {
		sets, err := f.Shapes.All(model.Inputs())
		if err != nil {
			return err
		}
		sometimes := cli.Every(2 * time.Second)
		err = inputs.eachSample(call, model, sets[0], func(sample []*compiler.Tensor) error {
			if runs++; sometimes() {
				call.Notef("profiled %d runs", runs)
			}
			_, err := model.Run(call.Context, sample...)
			return err
		})
		if err != nil {
			return err
		}
		return f.Precision.Finish(model)
	})
	if f.profiled = err == nil; f.profiled {
		call.Notef("wrote the profile of %d runs to %s", runs, f.Precision.DumpProfile)
	}
	return runs, err
}

// eachSample visits each of -samples, or else -input. Beside samples, -input gives the inputs that they lack.
func (f *inputFlags) eachSample(
	call *cli.Call, model *compiler.Model, shapes compiler.Shapes, visit func([]*compiler.Tensor) error,
) (err error) {
	samples := [][]string{nil}
	if f.samples != nil {
		if samples, err = feed.ListSamples(f.samples, model.Inputs()); err != nil {
			return fmt.Errorf("-samples: %w", err)
		}
	}
	request := f.request(call)
	for _, specs := range samples {
		request.Specs = slices.Concat(specs, f.specs)
		stack, err := request.ReadSamples(model.Inputs(), shapes)
		if err != nil {
			return err
		}
		request.Notef = func(string, ...any) {} // the first sample's conversions stand for all
		for _, inputs := range stack {
			if err := visit(inputs); err != nil {
				return fmt.Errorf("%s: %w", strings.Join(request.Specs, ", "), err)
			}
		}
	}
	return nil
}
