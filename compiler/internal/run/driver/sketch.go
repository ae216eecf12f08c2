package driver

import (
	"cmp"
	"context"
	"errors"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/cpu/lower"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
)

// A Sketcher finds what one graph's plan would cost under any advisor. It needs no C compiler, and is safe for
// concurrent use.
type Sketcher struct {
	config decide.Config
	folder graph.Folder
	graph  *graph.Graph // it has been through the passes that come before its first decision
	after  string       // the last of those
}

// A Sketch is what a plan would cost.
type Sketch struct {
	*Lowered             // its calls have no kernels, if the objective's cost is planned
	Threads, Scratch int // the most threads that a call uses, and the most scratch that one of them needs
	Trades           []decide.Trade
}

// WorkingBytes returns the arena with every thread's scratch.
func (s *Sketch) WorkingBytes() int { return s.ArenaSize.Usual() + s.Threads*s.Scratch }

// NewSketcher leaves the graph as it is.
func (c *Compiler) NewSketcher(ctx context.Context, l Lowering) (_ *Sketcher, err error) {
	defer reportBug(&err)
	s := &Sketcher{folder: l.Folder, graph: l.Graph, config: decide.Config{
		Model: cmp.Or(l.Context, l.Graph.Name), Target: c.Machine, Threads: c.Threads, Compiler: c.CC,
		Traits: decide.TraitsOf(l.Graph), SkipKernels: c.Objective.Aim().Cost.IsPlanned(),
	}}
	decider, decided := decide.New(s.config), errors.New("a decision was taken")
	err = passes.Optimize(ctx, l.Graph.Clone(), passes.Config{
		Folder: s.folder, Decider: decider, Hurry: true,
		Observe: func(r passes.Report) error {
			if len(decider.Decisions()) > 0 {
				return decided
			}
			s.graph, s.after = r.Graph.Clone(), r.Pass
			return nil
		},
	})
	if err != nil && !errors.Is(err, decided) {
		return nil, err
	}
	return s, nil
}

// Sketch asks the advisor what Lower would. A nil one follows the heuristics.
func (s *Sketcher) Sketch(ctx context.Context, objective decide.Objective, a advisor.Advisor) (_ *Sketch, err error) {
	defer reportBug(&err)
	config := s.config
	config.Objective, config.Advisor = objective, a
	g, decider := s.graph.Clone(), decide.New(config)
	err = passes.Optimize(ctx, g, passes.Config{Folder: s.folder, Decider: decider, Hurry: true, After: s.after})
	if err != nil {
		return nil, err
	}
	program, err := lower.Lower(g, decider)
	if err != nil {
		return nil, err
	}
	program.PlanArena()
	threads, scratch := 1, 0
	for _, call := range program.Calls() {
		threads = max(threads, min(call.Threads.Usual(), call.Tasks.Usual()))
		scratch = max(scratch, instr.Align(call.Scratch.Usual()))
	}
	return &Sketch{&Lowered{program, decider.Decisions()}, threads, scratch, decider.Trades()}, nil
}
