package randgraph

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

var dtypes = []tensor.DType{
	tensor.Float32, tensor.Float32, tensor.Float32, tensor.Float64, tensor.Float16, tensor.BFloat16, tensor.Bool,
	tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64, tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64,
}

func (g *generator) clip(x *graph.Value, low, high float64) *graph.Value {
	return g.Apply(graph.Minimum, g.Apply(graph.Maximum, x, g.Scalar(x, low)), g.Scalar(x, high))
}

func (g *generator) atLeast(x *graph.Value, low float64) *graph.Value {
	return g.Add(g.Apply(graph.Abs, x), g.Scalar(x, low))
}

func activation(g *generator, x *graph.Value) *graph.Value {
	if !isFloat(x) {
		return nil
	}
	zero := g.Scalar(x, 0)
	switch g.random.IntN(9) {
	case 0:
		return g.clip(x, 0, 1.5)
	case 1:
		return g.Mul(x, g.Apply(graph.Sigmoid, x))
	case 2:
		return g.Mul(x, g.clip(g.Add(g.Div(x, g.Scalar(x, 6)), g.Scalar(x, 0.5)), 0, 1))
	case 3: // both sides meet at 0, so rounding may pick either
		return g.Apply(graph.Select, g.Apply(graph.Less, x, zero), g.Mul(x, g.partner(x)), x)
	case 4:
		return g.Apply(pick(g, graph.Tanh, graph.Sigmoid, graph.Gelu, graph.Erf), x)
	case 5:
		cdf := g.Add(g.Apply(graph.Erf, g.Div(x, g.Scalar(x, math.Sqrt2))), g.Scalar(x, 1))
		return g.Mul(g.Mul(x, cdf), g.Scalar(x, 0.5))
	}
	return g.Apply(graph.Maximum, x, zero)
}

// perChannel is a bias or a batch norm, along axis 1 or the last.
func perChannel(g *generator, x *graph.Value) *graph.Value {
	if !isFloat(x) || x.Rank() < 2 {
		return nil
	}
	axis := pick(g, 1, 1, x.Rank()-1)
	shape := sym.Ones(x.Rank()).With(axis, x.Shape[axis])
	for range pick(g, 1, 1, 2, 4) {
		switch vector := g.weight(x.DType, shape, 1); g.random.IntN(6) {
		case 0:
			x = g.Mul(vector, x)
		case 1:
			x = g.Div(x, g.atLeast(vector, 0.7))
		case 2:
			x = g.Sub(x, vector)
		case 3:
			x = g.Sub(vector, x)
		default:
			x = g.Add(x, vector)
		}
	}
	return x
}

func arithmetic(g *generator, x *graph.Value) *graph.Value {
	if !isNumeric(x) {
		return nil
	}
	op, y := pick(g, graph.Add, graph.Add, graph.Sub, graph.Mul, graph.Minimum, graph.Maximum), g.partner(x)
	if g.oneIn(6) {
		y = g.Broadcast(y, x.Shape)
	}
	if g.oneIn(2) {
		x, y = y, x
	}
	return g.Apply(op, x, y)
}

// function applies any smooth function, well inside its domain.
func function(g *generator, x *graph.Value) *graph.Value {
	if !isFloat(x) {
		return nil
	}
	switch g.random.IntN(7) {
	case 0:
		return g.Apply(pick(g, graph.Sqrt, graph.Log, graph.Log1p, graph.Acosh), g.atLeast(x, 1.25))
	case 1:
		return g.Apply(pick(g, graph.Asin, graph.Acos, graph.Atanh, graph.Tan), g.clip(x, -0.75, 0.75))
	case 2:
		return g.Apply(pick(g, graph.Exp, graph.Expm1, graph.Sinh, graph.Cosh), g.clip(x, -2, 1.5))
	case 3:
		return g.Div(g.partner(x), g.atLeast(x, 0.7))
	case 4:
		base := g.clip(x, 0.5, 2)
		exponent := pick(g, g.clip(g.partner(x), -2, 2), g.Scalar(x, pick(g, -1, -0.5, 0.5, 1, 2, 3)))
		return g.Apply(graph.Pow, base, exponent)
	}
	return g.Apply(pick(g, graph.Neg, graph.Abs, graph.Sin, graph.Cos, graph.Atan, graph.Asinh, graph.Tanh), x)
}

// neutral applies what simplification should remove, or what only looks like that.
func neutral(g *generator, x *graph.Value) *graph.Value {
	if !isNumeric(x) {
		return nil
	}
	if g.oneIn(5) {
		return g.Apply(graph.Neg, g.Apply(graph.Neg, x))
	}
	op, constant := pick(g, graph.Add, graph.Sub, graph.Mul, graph.Div), g.Scalar(x, pick(g, 1.0, 1, 2, 0))
	if op == graph.Div && isFloat(x) {
		constant = g.Scalar(x, pick(g, 1.0, -2, 4))
	} else if g.oneIn(3) {
		x, constant = constant, x
	}
	return g.Apply(op, x, constant)
}

func integer(g *generator, x *graph.Value) *graph.Value {
	switch {
	case x.DType.IsFloat():
		return nil
	case g.oneIn(5):
		return g.Apply(graph.Not, x)
	case x.DType == tensor.Bool:
		return g.Apply(pick(g, graph.And, graph.Or, graph.Xor), x, g.partner(x))
	case g.oneIn(6):
		return g.Apply(pick(g, graph.Neg, graph.Abs), x)
	}
	op := pick(g, graph.Div, graph.Rem, graph.Pow, graph.And, graph.Or, graph.Xor, graph.ShiftLeft, graph.ShiftRight)
	return g.Apply(op, x, g.partner(x))
}

func rounded(g *generator, x *graph.Value) *graph.Value {
	if !isFloat(x) || !g.isExact(x) {
		return nil
	}
	if g.oneIn(4) {
		return g.Apply(graph.Rem, x, g.Scalar(x, pick(g, 0.75, -0.3)))
	}
	return g.Apply(pick(g, graph.Floor, graph.Ceil, graph.Round), x)
}

func comparison(g *generator, x *graph.Value) *graph.Value {
	y := g.partner(x)
	if x.DType.IsHalf() || !g.isExact(x) || !g.isExact(y) {
		return nil
	}
	return g.Apply(pick(g, graph.Equal, graph.Less, graph.LessEqual), x, y)
}

func selection(g *generator, x *graph.Value) *graph.Value {
	if x.DType == tensor.Bool && g.oneIn(2) {
		y := g.weight(pick(g, dtypes...), x.Shape, 2)
		return g.Apply(graph.Select, x, y, g.partner(y))
	}
	y := g.partner(x)
	return g.Apply(graph.Select, g.weight(tensor.Bool, y.Shape, 1), y, x)
}

func cast(g *generator, x *graph.Value) *graph.Value {
	dtype := pick(g, dtypes...)
	switch {
	case !g.isExact(x):
		return g.Cast(x, pick(g, tensor.Float32, tensor.Float64))
	case dtype.IsHalf() && !x.DType.IsFloat():
		return g.Cast(g.Cast(x, tensor.Int8), dtype) // a wider integer could overflow
	case dtype.IsInteger() && x.DType.IsInteger() && dtype.Size() == x.DType.Size() && g.oneIn(2):
		return g.Bitcast(x, dtype)
	}
	return g.Cast(x, dtype)
}

// positional adds each element's index along an axis, or the extent of that axis.
func positional(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() == 0 || !isNumeric(x) {
		return nil
	}
	axis := g.random.IntN(x.Rank())
	extent := x.Shape[axis]
	numbers := pick(g, g.Number(extent), g.Reshape(g.Iota(extent), sym.Ones(x.Rank()).With(axis, extent)))
	if isFloat(x) {
		return g.Add(x, g.Div(g.Cast(numbers, x.DType), g.Cast(g.Number(sym.Add(extent, 1)), x.DType)))
	}
	return g.Add(x, g.Cast(numbers, x.DType))
}
