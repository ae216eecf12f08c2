package lower

import (
	"cmp"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/cpu/schedule"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// scheduled is the option that was picked for a node.
type scheduled struct {
	*schedule.Option
	node   *graph.Node
	loops  decide.Loops
	sites  []string
	launch cgen.Launch // if the node is not tuned
}

// scheduleKey identifies calls that are one site, as a layer is for the parts of a batch.
type scheduleKey struct {
	name  string
	loops decide.Loops
}

// tileKey tells apart the shared kernels that schedules lead to.
type tileKey struct {
	family    kind.Family
	isInteger bool
	epilogue  string
	tiling    cgen.Tiling
}

// schedule picks an option for n, which is all of a step's work or one of its turns.
func (l *lowerer) schedule(w band.Work, n *graph.Node) scheduled {
	s := scheduled{node: n}
	if !kind.IsTuned(n) {
		s.launch, s.loops = cgen.Untuned(l.decider.Target, n), untunedLoops(n)
		l.choose(w, &s, l.planner.Untuned(kind.RoughCycles(l.decider.Target, n), s.launch.Tasks.Usual()))
		return s
	}
	offer, epilogue := l.planner.Offer(n, l.setting.tripBytes), graph.AsFused(n).Epilogue.String()
	s.loops = offer.Loops
	keyOf := func(o *schedule.Option) tileKey {
		key := tileKey{s.loops.Family, s.loops.IsInteger, cmp.Or(o.KernelKey, epilogue), o.Tiling}
		key.tiling.BlockRows, key.tiling.BlockPanels, key.tiling.FarResult, key.tiling.FarInput = 0, 0, false, false
		return key
	}
	for _, o := range offer.Options {
		o.KernelUsers = l.tiles[keyOf(o)]
	}
	l.choose(w, &s, offer.Options)
	l.tiles[keyOf(s.Option)]++
	return s
}

func untunedLoops(n *graph.Node) decide.Loops {
	result, inner := n.Output().Usual(), 1
	if order := n.Output().Place.Order(); len(order) > 0 {
		inner = result.Shape[order[len(order)-1]]
	}
	return decide.Loops{
		Family: kind.Of(n), Batches: 1, Rows: result.Count() / inner, Columns: inner,
		Depth:      max(kind.Flops(n)/result.Count(), 1),
		InputBytes: kind.Traffic(n) - result.Bytes(), OutputBytes: result.Bytes(),
	}
}

func (l *lowerer) choose(w band.Work, s *scheduled, options []*schedule.Option) {
	if s.Option = options[0]; len(options) == 1 {
		return
	}
	if l.setting.goal > 0 {
		s.loops.Goal, s.loops.Room = l.setting.goal, max(l.setting.goal-l.setting.alive, 0)
	}
	key := scheduleKey{w.Name, s.loops}
	decision := l.scheduled[key]
	chosen := slices.IndexFunc(options, func(o *schedule.Option) bool { return o.Name == decision.Choice })
	if chosen < 0 {
		cycles := l.repeats * kind.RoughCycles(l.decider.Target, w.Node) * float64(max(l.layers.copies[w.Name], 1))
		s.loops.Share = min(cycles/max(l.roughTotal, 1), 1)
		l.layers.place(w.Node, &s.loops)
		described := make([]*decide.Schedule, len(options))
		for i, o := range options {
			described[i] = &o.Schedule
		}
		var err error
		if decision, err = l.decider.Schedule(w.Name, &s.loops, described); err != nil {
			graph.Failf("%w", err)
		}
		l.scheduled[key], chosen = decision, decision.Index
	}
	s.Option, s.sites = options[chosen], []string{decision.ID()}
}
