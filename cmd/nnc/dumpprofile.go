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
	case !precision.Record && inputs.samples != nil:
		return 0, cli.Usagef("-samples are for -dump-profile; a run takes -input")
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
		if runs, err = inputs.runSamples(call, model, sets[0]); err != nil {
			return err
		}
		return f.Precision.Finish(model)
	})
	if f.profiled = err == nil; f.profiled {
		call.Notef("wrote the profile of %d runs to %s", runs, f.Precision.DumpProfile)
	}
	return runs, err
}

// runSamples runs the model on each of -samples, or else on -input. Beside samples, -input gives what they all share.
func (f *inputFlags) runSamples(call *cli.Call, model *compiler.Model, shapes compiler.Shapes) (runs int, err error) {
	samples := [][]string{nil}
	if f.samples != nil {
		if samples, err = feed.ListSamples(f.samples, model.Inputs()); err != nil {
			return 0, fmt.Errorf("-samples: %w", err)
		}
	}
	request, sometimes := f.request(call), cli.Every(2*time.Second)
	for i, specs := range samples {
		request.Specs = slices.Concat(specs, f.specs)
		stack, err := request.ReadSamples(model.Inputs(), shapes)
		if err != nil {
			return 0, err
		}
		request.Notef = func(string, ...any) {} // the first sample's conversions stand for all
		for _, inputs := range stack {
			if _, err := model.Run(call.Context, inputs...); err != nil {
				return 0, fmt.Errorf("%s: %w", strings.Join(request.Specs, ", "), err)
			}
			if runs++; sometimes() {
				call.Notef("profiled %d runs, from %d of %d samples", runs, i+1, len(samples))
			}
		}
	}
	return runs, nil
}
