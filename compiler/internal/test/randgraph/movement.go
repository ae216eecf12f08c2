package randgraph

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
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
			shape = slices.Replace(shape, axis, axis+2, shape[axis]*shape[axis+1])
		case axis < len(shape) && shape[axis] == 1:
			shape = slices.Delete(shape, axis, axis+1)
		case len(shape) >= 5:
		case axis < len(shape):
			factor := g.divisor(shape[axis])
			shape = slices.Replace(shape, axis, axis+1, factor, shape[axis]/factor)
		default:
			shape = append(shape, 1)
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
	if x.Rank() == 0 || x.Count() == 0 {
		return nil
	}
	axis, step := g.random.IntN(x.Rank()), pick(g, 1, 1, 1, 2, 3, -1, -2)
	extent, stride := x.Shape[axis], max(step, -step)
	most := (extent + stride - 1) / stride
	count := g.between((most+1)/2, most)
	start := g.between(0, extent-1-(count-1)*stride)
	if step < 0 {
		start = extent - 1 - start
	}
	return g.SliceAxis(x, axis, start, step, count)
}

func broadcast(g *generator, x *graph.Value) *graph.Value {
	if axis := slices.Index(x.Shape, 1); axis >= 0 {
		return g.Broadcast(x, x.Shape.With(axis, g.between(2, 9)))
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
			part = g.Narrow(part, axis, 0, g.between(0, x.Shape[axis]))
		}
		if g.oneIn(2) && isNumeric(x) {
			part = g.Apply(graph.Abs, part)
		}
		parts = slices.Insert(parts, g.between(0, len(parts)), part)
	}
	return g.Concat(axis, parts...)
}

func pad(g *generator, x *graph.Value) *graph.Value {
	op := graph.Pad{Before: make([]int, x.Rank()), After: make([]int, x.Rank())}
	for axis := range x.Shape {
		op.Before[axis], op.After[axis] = pick(g, 0, 0, 1, 2), pick(g, 0, 0, 1, 3)
	}
	return g.Node(op, x, g.weight(x.DType, nil, 1))[0]
}

// indices are in range for the extent, and some count from the end.
func (g *generator) indices(count, extent int) *graph.Value {
	t := tensor.New(tensor.Int64, tensor.Shape{count})
	first, step, evenly := g.random.IntN(extent), g.between(0, 2), g.oneIn(3)
	for i := range count {
		t.SetInt(i, int64(g.between(-extent, extent-1)))
		if evenly {
			t.SetInt(i, int64((first+i*step)%extent))
		}
	}
	if g.depth == 0 && g.oneIn(2) {
		return g.inputOf(t)
	}
	return g.Constant(t)
}

func gather(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() == 0 || x.Count() == 0 {
		return nil
	}
	axis := g.random.IntN(x.Rank())
	return g.Gather(x, axis, g.indices(g.extent(min(x.Shape[axis]+3, 40)), x.Shape[axis]))
}

func scatter(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() == 0 || x.Count() == 0 || x.DType.IsHalf() {
		return nil
	}
	kind := pick(g, graph.Overwrite, graph.Max, graph.Min)
	if isNumeric(x) && g.oneIn(2) {
		kind = pick(g, graph.Sum, graph.Product)
	}
	rows, count := x.Shape[0], g.between(0, 5)
	data := g.Reshape(x, tensor.Shape{rows, x.Count() / rows})
	updates := g.weight(x.DType, data.Shape.With(0, count), 1)
	return g.Reshape(g.Node(graph.Scatter{Kind: kind}, data, g.indices(count, rows), updates)[0], x.Shape)
}
