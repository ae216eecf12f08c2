package randgraph

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

const maxDepth = 2

// nested starts a body whose inputs stand for args. None counts as exact, since a loop's later steps read other values.
func (g *generator) nested(name string, args ...*graph.Value) (*generator, []*graph.Value) {
	body := newGenerator(g.random, g.Nested(name))
	body.depth, body.scope, body.symbols = g.depth+1, g.scope, g.symbols
	inputs := make([]*graph.Value, len(args))
	for i, arg := range args {
		inputs[i] = body.Input("", arg.Type)
		body.known[inputs[i]] = contents{g.evaluate(arg).Tensor, float32Tolerance}
	}
	return body, inputs
}

// transform returns a bounded value of x's type that depends on x and on the square matrix.
func (g *generator) transform(x, matrix *graph.Value) *graph.Value {
	if g.oneIn(6) {
		return x
	}
	y := x
	if g.oneIn(2) {
		y = g.MatMul(y, matrix)
	}
	y = g.chain(y, g.between(0, 2),
		activation, arithmetic, perChannel, softmax, normalize, convInPlace, branch, loop, call)
	if g.oneIn(3) {
		y = g.SliceAxis(y, 0, sym.Sub(y.Shape[0], 1), -1, y.Shape[0])
	}
	return g.Apply(graph.Tanh, y)
}

// matrixFor returns nil if x suits no region.
func (g *generator) matrixFor(x *graph.Value) *graph.Value {
	if g.depth == maxDepth || !isFloat(x) || x.Rank() < 2 || count(x) > 5000 || x.Shape[x.Rank()-1].Example() > 100 {
		return nil
	}
	width := x.Shape[x.Rank()-1]
	return g.weight(x.DType, sym.Shape{width, width}, 1/float64(1+width.Example()/8))
}

// scalarArgument is an input or a constant of that value, or a number that follows from shapes and is no larger.
func (g *generator) scalarArgument(dtype tensor.DType, value int) *graph.Value {
	t := tensor.Scalar(dtype, float64(value))
	switch {
	case len(g.symbols) > 0 && g.oneIn(3):
		return g.Cast(g.Number(sym.Min(sym.Div(pick(g, g.symbols...), 2), value)), dtype)
	case g.depth == 0 && !g.oneIn(3):
		return g.inputOf(nil, func(tensor.Shape, func(sym.Int) int) *tensor.Tensor { return t })
	}
	return g.Constant(t)
}

func (g *generator) function(name string, args ...*graph.Value) *graph.Graph {
	body, in := g.nested(name, args...)
	return body.Finish([]*graph.Value{body.transform(in[0], in[1]), pick(g, in[0], body.transform(in[0], in[1]))}, nil)
}

func branch(g *generator, x *graph.Value) *graph.Value {
	matrix := g.matrixFor(x)
	if matrix == nil {
		return nil
	}
	op := graph.If{Then: g.function("then", x, matrix), Else: g.function("else", x, matrix)}
	return g.join(g.Node(op, g.scalarArgument(tensor.Bool, g.between(0, 1)), x, matrix))
}

func call(g *generator, x *graph.Value) *graph.Value {
	matrix := g.matrixFor(x)
	if matrix == nil {
		return nil
	}
	return g.join(g.Node(graph.Call{Body: g.function("function", x, matrix)}, x, matrix))
}

// join reads one of two results, or both.
func (g *generator) join(results []*graph.Value) *graph.Value {
	return pick(g, results[0], results[1], g.Sub(results[0], g.Mul(results[1], g.Scalar(results[1], 0.5))))
}

// loop carries two values, which at times change places, and may stack a third.
func loop(g *generator, x *graph.Value) *graph.Value {
	matrix := g.matrixFor(x)
	if matrix == nil {
		return nil
	}
	limit := g.scalarArgument(tensor.Int64, pick(g, 0, 1, 2, 3, 3, 4))
	args := []*graph.Value{limit, x, g.Broadcast(g.partner(x), x.Shape), matrix}
	body, in := g.nested("body", args...)
	counter, first, second := in[0], in[1], in[2]
	next := body.Add(body.transform(first, in[3]), body.Mul(body.Cast(counter, x.DType), body.Scalar(x, 0.25)))
	carried := pick(g, [][]*graph.Value{{next, second}, {second, first}, {second, next}, {next, next}}...)
	goOn := body.Apply(graph.Less, counter, body.Scalar(counter, float64(g.between(1, 5))))
	outputs := slices.Concat([]*graph.Value{goOn}, carried)
	if g.oneIn(2) {
		outputs = append(outputs, pick(g, next, first))
	}
	op := graph.Loop{Body: body.Finish(outputs, nil), Carried: 2, Capacity: sym.Add(g.small(g.between(1, 4)), 1)}
	results := g.Node(op, slices.Insert(args, 1, g.scalarArgument(tensor.Bool, oneIf(!g.oneIn(8))))...)
	y := g.join(results)
	if len(results) == 2 {
		return y
	}
	g.made = append(g.made, results[2])
	return g.Add(y, g.Reshape(g.Reduce(graph.Mean, results[2], 0), x.Shape))
}

// recurrence takes a step for each index of x's first axis, and stacks the states.
func recurrence(g *generator, x *graph.Value) *graph.Value {
	if g.depth == maxDepth || !isFloat(x) || x.Rank() < 2 || count(x) == 0 || x.Shape[0].Example() > 50 {
		return nil
	}
	start := g.weight(x.DType, x.Shape[1:], 1)
	body, in := g.nested("step", g.Number(sym.Of(0)), start, x)
	state := body.Apply(graph.Tanh, body.Sub(body.Gather(in[2], 0, in[0]), body.Mul(in[1], body.Scalar(x, 0.5))))
	always := tensor.Scalar(tensor.Bool, 1)
	op := graph.Loop{
		Body: body.Finish([]*graph.Value{body.Constant(always), state, state}, nil), Carried: 1, Capacity: x.Shape[0],
	}
	results := g.Node(op, g.Number(x.Shape[0]), g.Constant(always), start, x)
	g.made = append(g.made, results[0])
	return results[1]
}

func convInPlace(g *generator, x *graph.Value) *graph.Value {
	if !hasChannels(x) {
		return nil
	}
	return g.sameConv(x, pick(g, 1, 3), pick(g, 1, channelsOf(x)), channelsOf(x))
}
