package randgraph

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

const maxDepth = 2

// nested starts a body whose inputs stand for args. None counts as exact, since a loop's later steps read other values.
func (g *generator) nested(name string, args ...*graph.Value) (*generator, []*graph.Value) {
	body := newGenerator(g.random, g.Nested(name))
	body.depth = g.depth + 1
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
		y = g.SliceAxis(y, 0, y.Shape[0]-1, -1, y.Shape[0])
	}
	return g.Apply(graph.Tanh, y)
}

// matrixFor returns nil if x suits no region.
func (g *generator) matrixFor(x *graph.Value) *graph.Value {
	if g.depth == maxDepth || !isFloat(x) || x.Rank() < 2 || x.Count() > 5000 || x.Shape[x.Rank()-1] > 100 {
		return nil
	}
	width := x.Shape[x.Rank()-1]
	return g.weight(x.DType, tensor.Shape{width, width}, 1/float64(1+width/8))
}

// scalarArgument is an input or a constant.
func (g *generator) scalarArgument(dtype tensor.DType, value int) *graph.Value {
	if g.depth == 0 && !g.oneIn(3) {
		return g.inputOf(tensor.Scalar(dtype, float64(value)))
	}
	return g.Constant(tensor.Scalar(dtype, float64(value)))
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
	op := graph.Loop{Body: body.Finish(outputs, nil), Carried: 2, Capacity: g.between(2, 5)}
	results := g.Node(op, slices.Insert(args, 1, g.scalarArgument(tensor.Bool, oneIf(!g.oneIn(8))))...)
	y := g.join(results)
	if len(results) == 2 {
		return y
	}
	g.made = append(g.made, results[2])
	return g.Add(y, g.Reshape(g.Reduce(graph.Mean, results[2], 0), x.Shape))
}

func convInPlace(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() < 3 {
		return nil
	}
	return g.sameConv(x, pick(g, 1, 3), pick(g, 1, x.Shape[1]), x.Shape[1])
}
