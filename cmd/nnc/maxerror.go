package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/flags/compileflags"
	"github.com/nnc/nnc/compiler"
)

// share is a flag's value, written as 2% or 0.02.
type share float64

func (s *share) Type() string   { return "share" }
func (s *share) String() string { return strconv.FormatFloat(float64(*s), 'g', -1, 64) }

func (s *share) Set(text string) error {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if isPercent {
		value /= 100
	}
	if err != nil || !(value > 0 && value <= 1) || value == 1 && !isPercent {
		return errors.New("want a share such as 2% or 0.02, above 0 and at most 100%")
	}
	*s = share(value)
	return nil
}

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
	return compiler.FitPrecision(call.Context, call.Args[0], options, float64(f.maxError), samples, func(done, total int) {
		if sometimes() {
			call.Notef("tried %d of %d changes of precision", done, total)
		}
	})
}
