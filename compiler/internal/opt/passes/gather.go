package passes

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// A progression is count positions from first, in steps of step.
type progression struct {
	first, count sym.Int
	step         int
}

// gatherAsView leaves indices that are out of range to fail at run time. The guards of the Slice say the same of other
// shapes, so they refuse only runs that would fail.
func gatherAsView(b *graph.Builder, x *graph.Value, axis int, indices *graph.Value) *graph.Value {
	extent := x.Shape[axis]
	p, ok := listedProgression(indices, extent)
	if !ok {
		p, ok = countedProgression(indices)
	}
	first := p.first.Example()
	last := first + (p.count.Example()-1)*p.step
	switch {
	case !ok || p.count.Example() == 0 || min(first, last) < 0 || max(first, last) >= extent.Example():
		return nil
	case p.step == 0:
		return b.Broadcast(b.Narrow(x, axis, p.first, sym.Of(1)), x.Shape.With(axis, p.count))
	}
	return b.SliceAxis(x, axis, p.first, p.step, p.count)
}

// listedProgression matches constant indices into an axis, of which negative ones count from its end.
func listedProgression(v *graph.Value, extent sym.Int) (p progression, ok bool) {
	if !isConstant(v) {
		return p, false
	}
	p.count = v.Count()
	for i, index := range v.Constant().Ints() {
		position := sym.Of(index)
		if index < -extent.Example() || index >= extent.Example() {
			return p, false
		} else if index < 0 {
			position = sym.Add(extent, index)
		}
		switch i {
		case 0:
			p.first = position
		case 1:
			p.step, _ = sym.Sub(position, p.first).Const()
		}
		if !sym.Same(position, sym.Add(p.first, i*p.step)) {
			return p, false
		}
	}
	return p, true
}

// countedProgression matches indices that follow from shapes: one number, or an Iota with numbers added.
func countedProgression(v *graph.Value) (progression, bool) {
	v = unreshaped(v)
	if number, ok := numberOf(v); ok {
		return progression{first: number, count: sym.Of(1)}, true
	}
	if op, ok := graph.ProducedBy[graph.Iota](v); ok {
		return progression{count: op.Count, step: 1}, true
	}
	for _, pair := range eitherOrder(v, graph.Add) {
		if offset, ok := numberOf(pair[1]); ok {
			p, ok := countedProgression(pair[0])
			p.first = sym.Add(p.first, offset)
			return p, ok
		}
	}
	return progression{}, false
}
