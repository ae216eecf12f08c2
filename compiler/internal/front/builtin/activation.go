package builtin

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// An activation is a scalar function, both as nodes and in Go.
type activation struct {
	name  string
	build func(b *graph.Builder, x *graph.Value) *graph.Value
	eval  func(x float64) float64
}

func unary(name string, op graph.ScalarOp, eval func(float64) float64) activation {
	return activation{name, func(b *graph.Builder, x *graph.Value) *graph.Value { return b.Apply(op, x) }, eval}
}

// gatedBy returns x * gate(x).
func gatedBy(name string, gate activation) activation {
	return activation{name,
		func(b *graph.Builder, x *graph.Value) *graph.Value { return b.Mul(x, gate.build(b, x)) },
		func(x float64) float64 { return x * gate.eval(x) }}
}

func clip(b *graph.Builder, x *graph.Value, high float64) *graph.Value {
	return b.Apply(graph.Minimum, b.Apply(graph.Maximum, x, b.Scalar(x, 0)), b.Scalar(x, high))
}

var (
	identity = activation{}
	sigmoid  = unary("sigmoid", graph.Sigmoid, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) })
	tanh     = unary("tanh", graph.Tanh, math.Tanh)
	gelu     = unary("gelu", graph.Gelu, func(x float64) float64 { return x * (1 + math.Erf(x/math.Sqrt2)) / 2 })
	relu     = activation{"relu",
		func(b *graph.Builder, x *graph.Value) *graph.Value { return b.Apply(graph.Maximum, x, b.Scalar(x, 0)) },
		func(x float64) float64 { return max(x, 0) }}
	relu6 = activation{"relu6",
		func(b *graph.Builder, x *graph.Value) *graph.Value { return clip(b, x, 6) },
		func(x float64) float64 { return min(max(x, 0), 6) }}
	leakyRelu = activation{"leaky_relu",
		func(b *graph.Builder, x *graph.Value) *graph.Value {
			return b.Apply(graph.Maximum, x, b.Mul(x, b.Scalar(x, 0.1)))
		},
		func(x float64) float64 { return max(x, 0.1*x) }}
	hardSigmoid = activation{"hard_sigmoid",
		func(b *graph.Builder, x *graph.Value) *graph.Value {
			return clip(b, b.Add(b.Mul(x, b.Scalar(x, 1.0/6)), b.Scalar(x, 0.5)), 1)
		},
		func(x float64) float64 { return min(max(x/6+0.5, 0), 1) }}
	silu      = gatedBy("silu", sigmoid)
	hardSwish = gatedBy("hard_swish", hardSigmoid)
)

func (n *net) activate(x signal, f activation) signal {
	if f.build == nil {
		return x
	}
	n.layer(f.name)
	// The moments of f over a normal distribution, by quadrature.
	var total, sum, squares float64
	for z := -4.0; z <= 4; z += 0.25 {
		density, y := math.Exp(-z*z/2), f.eval(x.mean+z*math.Sqrt(x.variance))
		total, sum, squares = total+density, sum+density*y, squares+density*y*y
	}
	mean := sum / total
	return signal{f.build(n.b, x.Value), mean, squares/total - mean*mean}
}
