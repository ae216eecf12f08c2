package randgraph

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func reduce(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() == 0 || x.DType.IsHalf() {
		return nil
	}
	kind := pick(g,
		graph.Sum, graph.Sum, graph.Mean, graph.Mean, graph.Product, graph.Max, graph.Min, graph.ArgMax, graph.ArgMin)
	axes := g.someAxes(x)
	length := tensor.Permute(x.Shape, axes).Example().Count()
	switch {
	case kind == graph.ArgMax || kind == graph.ArgMin:
		if axes = axes[:1]; !g.isExact(x) {
			return nil
		}
	case kind == graph.Mean && !isFloat(x), (kind == graph.Sum || kind == graph.Product) && !isNumeric(x):
		return nil
	case kind == graph.Product && isFloat(x):
		if length > 200 {
			return nil
		}
		x = g.clip(x, 0.98, 1.02)
	case kind == graph.Sum && isFloat(x):
		return g.Mul(g.Reduce(kind, x, axes...), g.Scalar(x, 1/math.Sqrt(float64(length))))
	}
	return g.Reduce(kind, x, axes...)
}

// reduceAndCombine puts a reduction back beside the elements that it came from.
func reduceAndCombine(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() == 0 || !isFloat(x) {
		return nil
	}
	statistic := g.Reduce(pick(g, graph.Mean, graph.Mean, graph.Max, graph.Min), x, g.someAxes(x)...)
	if g.oneIn(2) {
		flat := g.Reshape(statistic, sym.Shape{statistic.Count()})
		statistic = g.Reshape(g.chain(flat, g.between(1, 2), activation, arithmetic), statistic.Shape)
	}
	return g.Apply(pick(g, graph.Sub, graph.Mul), x, statistic)
}

func scan(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() == 0 || !isNumeric(x) {
		return nil
	}
	op := graph.Scan{Kind: pick(g, graph.Sum, graph.Product), Axis: g.random.IntN(x.Rank())}
	if isFloat(x) && x.Shape[op.Axis].Example() > 200 {
		return nil
	}
	if isFloat(x) && op.Kind == graph.Product {
		x = g.clip(x, 0.98, 1.02)
	}
	return g.Node(op, x)[0]
}

func argsort(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() == 0 || x.DType.IsHalf() || !g.isExact(x) {
		return nil
	}
	return g.Node(graph.Sort{Descending: g.oneIn(2)}, x)[0]
}

func softmax(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() == 0 || !isFloat(x) {
		return nil
	}
	axis := pick(g, x.Rank()-1, g.random.IntN(x.Rank()))
	// Probabilities are small, and would hide an error.
	return g.Mul(g.softmaxAlong(x, axis), g.Scalar(x, float64(x.Shape[axis].Example())/2))
}

func (g *generator) softmaxAlong(x *graph.Value, axis int) *graph.Value {
	return g.wholeOrExpanded(graph.Softmax{Axis: axis}, x)
}

func (g *generator) wholeOrExpanded(op graph.Composite, x *graph.Value) *graph.Value {
	if g.oneIn(3) {
		return op.Expand(g.Builder, []*graph.Value{x})[0]
	}
	return g.Node(op, x)[0]
}

// normalize has a large epsilon, since a row with no spread multiplies rounding errors by its inverse root.
func normalize(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() == 0 || !isFloat(x) {
		return nil
	}
	op := graph.Normalize{Axes: g.someAxes(x), Epsilon: pick(g, 0.05, 0.25), Centered: !g.oneIn(3)}
	y := g.wholeOrExpanded(op, x)
	if g.oneIn(6) { // a sum over a count, which is not always that of its terms
		terms := tensor.Permute(x.Shape, op.Axes).Count()
		divisor := g.Cast(g.Number(pick(g, terms, terms, sym.Of(terms.Example()))), x.DType)
		meanSquare := g.Div(g.Reduce(graph.Sum, g.Mul(x, x), op.Axes...), divisor)
		y = g.Div(x, g.Apply(graph.Sqrt, g.Add(meanSquare, g.Scalar(x, op.Epsilon))))
	}
	if g.oneIn(2) {
		y = g.Add(g.Mul(y, g.partner(y)), g.partner(y))
	}
	return y
}
