package driver

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// interpreterBackend runs the imported graph as it is, with no passes and no C.
type interpreterBackend struct{}

func (interpreterBackend) String() string { return "interpreter" }

func (interpreterBackend) plan(ctx context.Context, p *Planner, r Request, _ Effort) (*Plan, error) {
	d, _, err := p.importProbed(ctx, r)
	if err != nil {
		return nil, err
	}
	plan := d.outline(r)
	plan.Graph = d.stage.Graph
	return plan, nil
}

func (interpreterBackend) load(_ context.Context, l *compilingLoader, s *stage) error {
	s.program = interpretedProgram{s.Graph, &l.interpreted, l.Trace}
	return nil
}

func (interpreterBackend) evaluate(
	ctx context.Context, _ *compilingLoader, lowering Lowering, inputs []*tensor.Tensor,
) ([]*tensor.Tensor, error) {
	return interp.Run(ctx, lowering.Graph, inputs)
}

type interpretedProgram struct {
	graph *graph.Graph
	runs  *atomic.Uint64 // of all the session's stages
	trace *trace.Recorder
}

func (p interpretedProgram) run(
	ctx context.Context, inputs, outputs []*tensor.Tensor, profile *[]CallTime,
) (err error) {
	if profile != nil {
		return errors.New("the interpreter has no kernels to profile")
	}
	defer reportBug(&err)
	defer p.trace.Begin("run", "interpret")()
	results, err := interp.Run(interp.WithRunNumber(ctx, p.runs.Add(1)-1), p.graph, inputs)
	// The results may share memory with inputs and constants.
	for i, result := range results {
		copy(outputs[i].Data, result.Data)
	}
	return err
}
