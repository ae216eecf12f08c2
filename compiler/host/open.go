package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

// open reads a model, and settles its shapes.
func open(ctx context.Context, wanted Network, recorder *trace.Recorder) (blueprint, error) {
	config, err := driver.ParseOptions(wanted.Options)
	switch {
	case err != nil:
		return nil, err
	case !config.MakesC():
		return nil, fmt.Errorf("devices run compiled code, not the %v", config.Backend)
	case config.Trace != nil:
		return nil, errors.New("a host has one trace: set Config.Trace, not Options.Trace")
	case config.Record:
		return nil, errors.New("devices record no profile: make one with compiler.Load")
	}
	config.Trace = recorder
	shapes := driver.Shapes{Inputs: wanted.Shapes.Inputs, Dims: wanted.Shapes.Dims, Ranges: wanted.Shapes.Ranges}
	shapes.Values = map[string]*tensor.Tensor{}
	for name, value := range wanted.Shapes.Values {
		shapes.Values[name] = unwrap(value)
	}
	session, err := driver.Load(wanted.Path, config)
	if err != nil {
		return nil, err
	}
	if session.Planner() == nil {
		summary, err := session.Compile(ctx, shapes)
		if err == nil && slices.ContainsFunc(summary.Outputs, frontend.Port.IsOpen) {
			err = errors.New("its outputs' shapes depend on data, so the memory that it needs is not known")
		}
		if err != nil {
			return nil, errors.Join(err, session.Close())
		}
		return &folder{session, config, shapes, summary}, nil
	}
	return newPartitioner(ctx, session.Planner(), config, shapes)
}

// configFor adapts a network's options to a device.
func configFor(config driver.Config, d *device) driver.Config {
	config.Threads, config.Trace = cmp.Or(min(config.Threads, d.threads), config.Threads, d.threads), d.trace
	return config
}
