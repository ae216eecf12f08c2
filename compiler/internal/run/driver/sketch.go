package driver

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/cpu/lower"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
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
	memos  sync.Map     // by objective
}

type sketchMemo struct {
	sync.Mutex
	lower.Memo
}

// NewSketcher leaves the graph as it is.
func (c *Compiler) NewSketcher(ctx context.Context, l Lowering) (_ *Sketcher, err error) {
	defer reportBug(&err)
	s := &Sketcher{folder: l.Folder, graph: l.Graph, config: decide.Config{
		Model: cmp.Or(l.Context, l.Graph.Name), Target: c.Machine, Threads: c.Threads, Compiler: c.CC,
		Traits: decide.TraitsOf(l.Graph), SkipKernels: c.Objective.Aim().Cost.IsPlanned() && c.Machine.Device == nil,
	}}
	if err := c.findAllowance(ctx, l, &s.config); err != nil {
		return nil, err
	}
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

// Sketch asks the advisor what Lower would. A nil one follows the heuristics. The calls have no kernels, if the
// objective's cost is planned.
func (s *Sketcher) Sketch(ctx context.Context, objective decide.Objective, a advisor.Advisor) (*Lowered, error) {
	config := s.config
	config.Objective, config.Advisor = objective, a
	return s.sketch(ctx, config)
}

func (s *Sketcher) sketch(ctx context.Context, config decide.Config) (_ *Lowered, err error) {
	defer reportBug(&err)
	g, decider := s.graph.Clone(), decide.New(config)
	err = passes.Optimize(ctx, g, passes.Config{Folder: s.folder, Decider: decider, Hurry: true, After: s.after})
	if err != nil {
		return nil, err
	}
	// An advisor may wait for another episode, so this one must not wait for it.
	known, _ := s.memos.LoadOrStore(config.Objective, new(sketchMemo))
	memo := new(lower.Memo)
	if shared := known.(*sketchMemo); shared.TryLock() {
		defer shared.Unlock()
		memo = &shared.Memo
	}
	program, err := memo.Program(g, decider)
	if err != nil {
		return nil, err
	}
	program.PlanArena()
	return &Lowered{program, decider.Decisions()}, nil
}
