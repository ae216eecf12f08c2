package randgraph

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func transpose(g *generator, x *graph.Value) *graph.Value {
	return g.Transpose(x, g.random.Perm(x.Rank())...)
}

// reshape splits, joins, adds or drops axes.
func reshape(g *generator, x *graph.Value) *graph.Value {
	shape := slices.Clone(x.Shape)
	for range g.between(1, 2) {
		axis := g.between(0, len(shape))
		switch {
		case axis+1 < len(shape) && g.oneIn(2):
			shape = slices.Replace(shape, axis, axis+2, sym.Mul(shape[axis], shape[axis+1]))
		case axis < len(shape) && sym.Same(shape[axis], 1):
			shape = slices.Delete(shape, axis, axis+1)
		case len(shape) >= 5:
		case axis < len(shape):
			factor := g.factor(shape[axis])
			shape = slices.Replace(shape, axis, axis+1, factor, sym.Div(shape[axis], factor))
		default:
			shape = append(shape, one)
		}
	}
	return g.Node(graph.Reshape{Shape: shape}, x)[0]
}

func (g *generator) divisor(n int) int {
	divisors := []int{1}
	for d := 2; d <= n; d++ {
		if n%d == 0 {
			divisors = append(divisors, d)
		}
	}
	return pick(g, divisors...)
}

func slice(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() == 0 || count(x) == 0 {
		return nil
	}
	axis, step := g.random.IntN(x.Rank()), pick(g, 1, 1, 1, 2, 3, -1, -2)
	extent, isConst := x.Shape[axis].Const()
	if !isConst {
		return g.openSlice(x, axis, step)
	}
	stride := max(step, -step)
	most := (extent + stride - 1) / stride
	count := g.between((most+1)/2, most)
	start := g.between(0, extent-1-(count-1)*stride)
	if step < 0 {
		start = extent - 1 - start
	}
	return g.SliceAxis(x, axis, sym.Of(start), step, sym.Of(count))
}

func broadcast(g *generator, x *graph.Value) *graph.Value {
	if axis := slices.IndexFunc(x.Shape, func(extent sym.Int) bool { return sym.Same(extent, 1) }); axis >= 0 {
		return g.Broadcast(x, x.Shape.With(axis, g.small(g.between(2, 9))))
	}
	return nil
}

func concat(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() == 0 {
		return nil
	}
	axis := g.random.IntN(x.Rank())
	parts := []*graph.Value{x}
	for range g.between(1, 3) {
		part := g.Broadcast(g.partner(x), x.Shape)
		if g.oneIn(2) {
			part = g.Narrow(part, axis, sym.Of(0), g.upTo(x.Shape[axis]))
		}
		if g.oneIn(2) && isNumeric(x) {
			part = g.Apply(graph.Abs, part)
		}
		parts = slices.Insert(parts, g.between(0, len(parts)), part)
	}
	return g.Concat(axis, parts...)
}

func pad(g *generator, x *graph.Value) *graph.Value {
	op := graph.Pad{Before: make([]sym.Int, x.Rank()), After: make([]sym.Int, x.Rank())}
	for axis := range x.Shape {
		op.Before[axis], op.After[axis] = sym.Of(pick(g, 0, 0, 1, 2)), sym.Of(pick(g, 0, 0, 1, 3))
		if extent := x.Shape[axis]; !extent.IsConst() && g.oneIn(3) {
			op.After[axis] = sym.Sub(sym.RoundUp(extent, 4), extent)
		}
	}
	return g.Node(op, x, g.weight(x.DType, nil, 1))[0]
}

// indices are in range for the extent, and some count from the end.
func (g *generator) indices(count, extent sym.Int) *graph.Value {
	inRange := func(shape tensor.Shape, at func(sym.Int) int) *tensor.Tensor {
		t, extent := tensor.New(tensor.Int64, shape), max(at(extent), 1)
		first, step, evenly := g.random.IntN(extent), g.between(0, 2), g.oneIn(3)
		for i := range t.Count() {
			t.SetInt(i, int64(g.between(-extent, extent-1)))
			if evenly {
				t.SetInt(i, int64((first+i*step)%extent))
			}
		}
		return t
	}
	if g.depth == 0 && g.oneIn(2) {
		return g.inputOf(sym.Shape{count}, inRange)
	}
	if !extent.IsConst() {
		extent = sym.Min(extent, 2) // so that they stay in range on most other shapes
	}
	return g.constantOf(sym.Shape{count}, inRange)
}

func gather(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() == 0 || count(x) == 0 {
		return nil
	}
	axis := g.random.IntN(x.Rank())
	extent := x.Shape[axis]
	if g.scope != nil && g.oneIn(3) {
		return g.Gather(x, axis, g.countedIndices(extent))
	}
	return g.Gather(x, axis, g.indices(g.small(g.extent(min(extent.Example()+3, 40))), extent))
}

func scatter(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() == 0 || count(x) == 0 || x.DType.IsHalf() {
		return nil
	}
	kind := pick(g, graph.Overwrite, graph.Max, graph.Min)
	if isNumeric(x) && g.oneIn(2) {
		kind = pick(g, graph.Sum, graph.Product)
	}
	rows, count := x.Shape[0], g.small(g.between(0, 5))
	data := g.Reshape(x, sym.Shape{rows, x.Shape[1:].Count()})
	updates := g.weight(x.DType, data.Shape.With(0, count), 1)
	return g.Reshape(g.Node(graph.Scatter{Kind: kind}, data, g.indices(count, rows), updates)[0], x.Shape)
}
