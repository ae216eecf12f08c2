package randgraph

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// The choices of extents that may be open. Without a scope, all of them give constants.

// usualExtent is what most real plans are tuned for. Those for a batch assume 1.
const usualExtent = 128

// symbol returns a new open extent. As in a real plan, 0 and 1 are no examples, and costs may assume another value.
func (g *generator) symbol(example int) sym.Int {
	if g.scope == nil || example < 2 {
		return sym.Of(example)
	}
	name := string(rune('a' + len(g.symbols)))
	extent := g.scope.Symbol(name, sym.AnyExtent, example, pick(g, example, usualExtent, usualExtent, 1))
	g.symbols = append(g.symbols, extent)
	return extent
}

// open leaves most extents of an input open, and always the first that it can.
func (g *generator) open(examples ...int) sym.Shape {
	shape := sym.Shape(sym.Ints(examples...))
	for _, axis := range g.random.Perm(len(examples)) {
		if len(g.symbols) == 0 || !g.oneIn(3) {
			shape[axis] = g.symbol(examples[axis])
		}
	}
	return shape
}

func (g *generator) seldomOpen(example int) sym.Int {
	if g.oneIn(4) {
		return g.symbol(example)
	}
	return sym.Of(example)
}

func (g *generator) openBatch(example int) sym.Int {
	if g.scope != nil && g.oneIn(3) {
		return g.symbol(max(example, 2))
	}
	return sym.Of(example)
}

// small returns limit, or at times an extent that follows from a symbol and is no larger.
func (g *generator) small(limit int) sym.Int {
	if len(g.symbols) > 0 && g.oneIn(3) {
		return sym.Min(pick(g, g.symbols...), limit)
	}
	return sym.Of(limit)
}

// upTo returns a count from 0 to extent.
func (g *generator) upTo(extent sym.Int) sym.Int {
	if limit, isConst := extent.Const(); isConst {
		return sym.Of(g.between(0, limit))
	}
	return pick(g, sym.Div(extent, 2), sym.CeilDiv(extent, 3), sym.Min(extent, g.between(0, 9)))
}

// factor returns what divides an extent: in every run, or now and then only in the example.
func (g *generator) factor(extent sym.Int) sym.Int {
	if value, isConst := extent.Const(); isConst {
		return sym.Of(g.divisor(value))
	}
	factors := []sym.Int{one}
	for _, candidate := range append(sym.Ints(2, 3, 4, 5), g.symbols...) {
		isLucky := sym.Same(candidate, 2) && extent.Example()%2 == 0 && g.oneIn(2)
		if isLucky || sym.Same(sym.Mod(extent, candidate), 0) {
			factors = append(factors, candidate)
		}
	}
	return pick(g, factors...)
}

// openSlice leaves out a few elements, or a share of them, at either end of an open axis.
func (g *generator) openSlice(x *graph.Value, axis, step int) *graph.Value {
	extent := x.Shape[axis]
	margin := func() sym.Int {
		return pick(g, sym.Of(0), sym.Of(0), one, sym.Div(extent, 3), sym.Max(sym.Sub(extent, 7), 0))
	}
	start := margin()
	length := sym.Sub(sym.Sub(extent, start), margin())
	if length.Example() < 1 {
		return nil
	}
	if step < 0 {
		start = sym.Sub(sym.Sub(extent, 1), start)
	}
	return g.SliceAxis(x, axis, start, step, sym.CeilDiv(length, max(step, -step)))
}

// countedIndices follow from shapes: the last position, or a run of positions that may count from the end.
func (g *generator) countedIndices(extent sym.Int) *graph.Value {
	run := sym.CeilDiv(extent, 2)
	switch g.random.IntN(4) {
	case 0:
		return g.Numbers(tensor.Shape{1}, sym.Sub(extent, 1))
	case 1:
		return g.Iota(sym.Min(extent, pick(g, append([]sym.Int{run}, g.symbols...)...)))
	}
	return g.Add(g.Iota(run), g.Number(pick(g, sym.Div(extent, 2), sym.Mul(run, -1), sym.Sub(1, run))))
}
