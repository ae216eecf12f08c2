// Package diagnose finds out why compiled code and the interpreter differ.
package diagnose

import (
	"context"
	"fmt"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/cpu/lower"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
)

// Subject is a graph and inputs on which compiled code may be wrong.
type Subject struct {
	Graph  *graph.Graph     // as imported; it is not changed
	Inputs []*tensor.Tensor // which are the example of its scope
	Decide decide.Config
	Passes passes.Config // but for its Decider

	// Execute builds and runs a program whose arena is planned.
	Execute func(ctx context.Context, p *instr.Program, inputs []*tensor.Tensor) ([]*tensor.Tensor, error)
}

// Explain returns what it finds, a sentence each: where the model itself first yields NaN, and if compiled code differs
// from the interpreter, the pass or the kernel where it first does and the decision that this depends on.
// It also returns the interpreter's outputs.
func Explain(ctx context.Context, s Subject) (findings []string, right []*tensor.Tensor, err error) {
	d := &diagnosis{Subject: s}
	if d.reference, err = traceOf(ctx, s.Graph, s.Inputs); err != nil {
		return nil, nil, err
	}
	if n := d.reference.firstNaN(); n != nil {
		d.report("node %q is the first to yield NaN, in the interpreter too", n.Label())
	}
	err = d.locate(ctx)
	return d.findings, d.reference.outputs, err
}

type diagnosis struct {
	Subject
	reference *trace
	findings  []string
}

func (d *diagnosis) report(format string, args ...any) {
	d.findings = append(d.findings, fmt.Sprintf(format, args...))
}

func (d *diagnosis) locate(ctx context.Context) error {
	var snapshots []snapshot
	faulty, err := d.compile(ctx, d.Decide.Advisor, func(r passes.Report) {
		snapshots = append(snapshots, snapshot{r.Pass, r.Graph.Clone()})
	})
	if err != nil {
		return err
	}
	if right, err := d.isRight(ctx, faulty); right || err != nil {
		return err
	}
	optimized, err := traceOf(ctx, faulty.graph, d.Inputs)
	if err != nil {
		return err
	}
	var culprit *graph.Node
	if agree(optimized.outputs, d.reference.outputs) {
		culprit, err = d.findKernel(ctx, faulty)
	} else {
		err = d.findPass(ctx, snapshots)
	}
	if err != nil {
		return err
	}
	return d.findDecision(ctx, faulty, culprit)
}

// compilation is the subject under one advisor.
type compilation struct {
	graph     *graph.Graph // with layouts
	program   *instr.Program
	decisions []decide.Decision
}

func (d *diagnosis) decider(a advisor.Advisor) *decide.Decider {
	config := d.Decide
	config.Advisor = a
	return decide.New(config)
}

func (d *diagnosis) compile(ctx context.Context, a advisor.Advisor, observe func(passes.Report)) (*compilation, error) {
	c, config := &compilation{graph: d.Graph.Clone()}, d.Passes
	config.Decider = d.decider(a)
	config.Observe = func(r passes.Report) (err error) {
		if d.Passes.Observe != nil {
			err = d.Passes.Observe(r)
		}
		observe(r)
		return err
	}
	err := passes.Optimize(ctx, c.graph, config)
	if err == nil {
		c.program, err = lower.Lower(c.graph, config.Decider)
	}
	c.decisions = config.Decider.Decisions()
	return c, err
}

func (d *diagnosis) run(ctx context.Context, p *instr.Program) ([]*tensor.Tensor, error) {
	p.PlanArena()
	return d.Execute(ctx, p, d.Inputs)
}

func (d *diagnosis) isRight(ctx context.Context, c *compilation) (bool, error) {
	got, err := d.run(ctx, c.program)
	return err == nil && agree(got, d.reference.outputs), err
}
