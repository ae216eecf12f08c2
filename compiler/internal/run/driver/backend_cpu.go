package driver

import (
	"context"
	"time"

	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/cpu/lower"
	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
)

// cpuBackend optimises a graph, lowers it to kernels in C, and has the C runtime call them.
type cpuBackend struct{}

func (cpuBackend) String() string { return "cpu" }

func (cpuBackend) plan(ctx context.Context, p *Planner, r Request, effort Effort) (*Plan, error) {
	return p.planC(ctx, r, effort)
}

func (cpuBackend) load(ctx context.Context, l *compilingLoader, s *stage) error {
	if err := l.provision(ctx, s); err != nil || !l.IsOnly(s.Plan) {
		return err
	}
	defer returnGarbage(s.weightBytes)
	return l.putAway()
}

func (cpuBackend) evaluate(
	ctx context.Context, l *compilingLoader, lowering Lowering, inputs []*tensor.Tensor,
) ([]*tensor.Tensor, error) {
	if err := l.checkRunsHere(); err != nil {
		return nil, err
	}
	lowered, err := l.Lower(ctx, lowering)
	if err != nil {
		return nil, err
	}
	return l.runOnce(ctx, lowered.Program, inputs)
}

// expectedCycles lowers a graph by the heuristics, unseen by the advisor.
func (cpuBackend) expectedCycles(ctx context.Context, c *Compiler, g *graph.Graph) (float64, error) {
	decider := decide.New(decide.Config{Target: c.Machine, Threads: c.Threads, Objective: decide.Speed})
	config := passes.Config{Folder: interp.NewFolder(), Decider: decider, Hurry: true}
	if err := passes.Optimize(ctx, g, config); err != nil {
		return 0, err
	}
	program, err := lower.Lower(g, decider)
	if err != nil {
		return 0, err
	}
	return program.Cycles + 1, nil
}

type nativeProgram struct {
	*native.Executable
	runner *native.Runner
	trace  *trace.Recorder
}

func (p *nativeProgram) run(ctx context.Context, inputs, outputs []*tensor.Tensor, profile *[]CallTime) error {
	var observer native.Observer
	if profile != nil {
		observer.Times = make([]time.Duration, len(p.Calls))
	}
	if p.trace != nil {
		observer.Spans = p.traceSpans
	}
	if err := p.runner.Run(ctx, p.Executable, inputs, outputs, observer); err != nil {
		return err
	}
	for i, spent := range observer.Times {
		*profile = append(*profile, CallTime{p.Calls[i], spent})
	}
	return nil
}

func (p *nativeProgram) traceSpans(spans []native.Span) {
	for _, span := range spans {
		call := p.Calls[span.Call]
		details := map[string]any{"kernel": call.Kernel, "nodes": call.Nodes, "summary": call.Summary}
		p.trace.Add(int(span.Thread), "kernel", call.Label(), span.Start, span.End, details)
	}
}
