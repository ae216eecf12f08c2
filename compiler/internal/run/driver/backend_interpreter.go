package driver

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// interpreterBackend runs the imported graph as it is, with no passes and no C.
type interpreterBackend struct{}

func (interpreterBackend) String() string { return "interpreter" }

func (interpreterBackend) engine(p *Planner) engine { return &interpretingEngine{Planner: p} }

func (interpreterBackend) evaluate(
	ctx context.Context, _ *loader, lowering Lowering, inputs []*tensor.Tensor,
) ([]*tensor.Tensor, error) {
	return interp.Run(ctx, lowering.Graph, inputs)
}

// interpretingEngine imports the model for each run's own shapes. So it is a reference for open shapes too.
type interpretingEngine struct {
	*Planner
	runs atomic.Uint64 // of all stages, as the runtime counts its own

	stateMu sync.Mutex
	state   []byte
}

func (e *interpretingEngine) run(
	ctx context.Context, inputs, into []*tensor.Tensor, profile *[]CallTime,
) (outputs []*tensor.Tensor, err error) {
	if profile != nil {
		return nil, errors.New("the interpreter has no kernels to profile")
	}
	results, err := e.walk(ctx, inputs, func(d *draft, reads []*tensor.Tensor) ([]*tensor.Tensor, error) {
		if err := e.addProbes(d); err != nil {
			return nil, err
		}
		defer e.Trace.Begin("run", "interpret")()
		ctx := interp.WithRunNumber(ctx, e.runs.Add(1)-1)
		if bytes := d.Graph.StateBytes(); bytes > 0 {
			e.stateMu.Lock()
			defer e.stateMu.Unlock()
			e.state = append(e.state, make([]byte, max(bytes-len(e.state), 0))...)
			ctx = interp.WithState(ctx, e.state)
		}
		results, err := interp.Run(ctx, d.Graph, reads)
		if err != nil || d.probes == nil {
			return results, err
		}
		own := len(results) - len(d.probes)
		return results[:own], e.precision.recorder.Add(d.probes, results[own:])
	})
	if err != nil {
		return nil, err
	}
	// The results may share memory with inputs and constants.
	outputs = slices.Clone(into)
	for i, result := range results {
		if into == nil {
			output, err := tensor.Allocate(result.Type)
			if err != nil {
				return nil, err
			}
			outputs = append(outputs, output)
		} else if !into[i].Equal(result.Type) {
			return nil, native.OutputError{Index: i, Type: result.Type}
		}
		copy(outputs[i].Data, result.Data)
	}
	return outputs, nil
}

func (e *interpretingEngine) compile(ctx context.Context, _ *Session, inputs []*tensor.Tensor) (*Summary, error) {
	for r := (Request{Inputs: typesOf(inputs)}); ; {
		d, err := e.importStage(ctx, r)
		if err != nil {
			return nil, err
		}
		contents := exampleFor(d.Need, inputs)
		if contents == nil {
			return e.summarise(d), nil
		}
		r = r.following(d.Need, nil, contents, nil)
	}
}

func (e *interpretingEngine) resetState() {
	e.stateMu.Lock()
	defer e.stateMu.Unlock()
	clear(e.state)
}

func (e *interpretingEngine) close() error { return e.Close() }
