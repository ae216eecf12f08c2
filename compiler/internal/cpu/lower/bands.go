package lower

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/cpu/schedule"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// bands emits a group's loop. It calls enter before each step.
func (l *lowerer) bands(g *band.Group, enter func(step int)) {
	loop := g.Loop()
	bands := &instr.Bands{Trips: loop.Trips}
	bands.Body = l.block(1, func() {
		for calls := loop.Calls; len(calls) > 0; {
			step := calls[0].Step
			count := slices.IndexFunc(calls, func(c *band.Call) bool { return c.Step != step })
			if count < 0 {
				count = len(calls)
			}
			enter(step)
			l.turns(g.Steps[step], g.Heights[step-g.From], calls[:count])
			calls = calls[count:]
		}
	})
	for _, storage := range loop.Kept {
		bands.Kept = append(bands.Kept, l.start(storage))
	}
	if g.Overwrites {
		l.start(g.Output.Value).Buffer.Replaces = l.start(g.Input.Value).Buffer
	}
	l.body = append(l.body, bands)
}

// turns emits the calls of one step. They are one site: they take the schedule of a typical turn, and share a
// kernel that has baked in all that they agree on.
func (l *lowerer) turns(step *band.Step, height int, calls []*band.Call) {
	height = min(height, step.Rows)
	typical := l.schedule(step.Work, step.Typical(height))
	launches, described, warmUp := make([]*launch, len(calls)), []*cgen.Launch(nil), typical.WarmUp
	for i, c := range calls {
		work := band.Work{Node: c.Node, Name: step.Name}
		if c.IsCopy() {
			launches[i] = l.move(work)
		} else {
			launches[i] = l.kernel(work, l.adapt(typical, c.Node))
			launches[i].cycles = typical.Cycles*kind.TurnShare(
				c.To-c.From,
				height,
				typical.PatchRows,
			) + warmUp/float64(
				c.Count,
			)
			described, warmUp = append(described, &launches[i].Launch), 0
		}
		call := launches[i].call
		call.Turns, call.Flops, call.Bytes = c.Turns, c.Count*call.Flops, c.Count*call.Bytes
	}
	cgen.Generalize(described)
	for _, pending := range launches {
		l.emit(pending)
	}
}

// adapt returns the schedule for one turn. A tiling serves any number of rows, but for attention that streams.
// And a padded pointwise convolution is a matrix product in the turns that meet no padding.
func (l *lowerer) adapt(typical scheduled, n *graph.Node) scheduled {
	isShort := typical.Tiling.Streams && !n.Output().Shape.Same(typical.node.Output().Shape)
	if isShort || kind.Of(n) != kind.Of(typical.node) {
		offer := l.planner.Offer(n, l.setting.tripBytes)
		typical.loops = offer.Loops
		typical.Option = slices.MinFunc(offer.Options, func(a, b *schedule.Option) int {
			return a.AllScratch() - b.AllScratch()
		})
	}
	return typical
}

func (l *lowerer) move(w band.Work) *launch {
	t, bytes := l.decider.Target, w.Output().Bytes().Fix()
	call := &instr.Call{
		Args: []instr.Ref{l.ref(w.Output()), l.ref(w.Inputs[0])}, Threads: sym.Of(1), Sources: w.Sources,
		Sites: slices.Concat(w.Sites, l.setting.sites), Summary: "move", Bytes: 2 * bytes, IsCopy: true,
	}
	return &launch{Launch: cgen.Move(t, bytes), name: w.Name, call: call, cycles: kind.MoveCycles(t, 1, bytes)}
}
