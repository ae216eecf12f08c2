package onnx

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Abs", 1, unary(graph.Abs))
	define("Neg", 1, unary(graph.Neg))
	define("Floor", 1, unary(graph.Floor))
	define("Ceil", 1, unary(graph.Ceil))
	define("Round", 11, unary(graph.Round))
	define("Sqrt", 1, unary(graph.Sqrt))
	define("Exp", 1, unary(graph.Exp))
	define("Log", 1, unary(graph.Log))
	define("Sin", 7, unary(graph.Sin))
	define("Cos", 7, unary(graph.Cos))
	define("Not", 1, unary(graph.Not))
	define("Erf", 9, erf)
	define("Reciprocal", 1, reciprocal)

	define("Add", 1, binary(graph.Add))
	define("Sub", 1, binary(graph.Sub))
	define("Mul", 1, binary(graph.Mul))
	define("Div", 1, func(b *builder, n *node) value { return b.Div(n.input(0), b.divisor(n.input(0), secondOperand(b, n))) })
	define("And", 1, binary(graph.And))
	define("Or", 1, binary(graph.Or))
	define("Xor", 1, binary(graph.Xor))
	define("Equal", 1, binary(graph.Equal))
	define("Less", 1, binary(graph.Less))
	define("LessOrEqual", 12, binary(graph.LessEqual))
	define("Greater", 1, swapped(graph.Less))
	define("GreaterOrEqual", 12, swapped(graph.LessEqual))
	define("Pow", 1, pow)

	define("Sum", 1, chained(graph.Add))
	define("Min", 1, chained(graph.Minimum))
	define("Max", 1, chained(graph.Maximum))
	define("Mean", 1, mean)
	define("Where", 9, func(b *builder, n *node) value { return b.where(n.input(0), n.input(1), n.input(2)) })
}

func unary(op graph.ScalarOp) func(*builder, *node) value {
	return func(b *builder, n *node) value { return b.Apply(op, n.input(0)) }
}

func binary(op graph.ScalarOp) func(*builder, *node) value {
	return func(b *builder, n *node) value { return b.Apply(op, n.input(0), secondOperand(b, n)) }
}

func swapped(op graph.ScalarOp) func(*builder, *node) value {
	return func(b *builder, n *node) value { return b.Apply(op, secondOperand(b, n), n.input(0)) }
}

func chained(op graph.ScalarOp) func(*builder, *node) value {
	return func(b *builder, n *node) value { return b.combine(op, n.variadic()) }
}

// secondOperand applies the broadcasting of opsets before 7, where an attribute says at which axis the operand starts.
func secondOperand(b *builder, n *node) value {
	x, y := n.input(0), n.input(1)
	if n.opset >= 7 || !n.flag("broadcast", false) || !n.hasAttribute("axis") || y.Count() == 1 {
		return y
	}
	trailing := x.Rank() - n.axis("axis", 0, x.Rank()) - y.Rank()
	return b.Reshape(y, slices.Concat(y.Shape, slices.Repeat(tensor.Shape{1}, max(trailing, 0))))
}

// divisor returns y, and fails the run if an integer would be divided by zero.
func (b *builder) divisor(x, y value) value {
	if !y.DType.IsInteger() || x.Count() == 0 {
		return y
	}
	return b.Checked(y, b.differs(y, b.Scalar(y, 0)), graph.ZeroDivisor)
}

// inFloats computes f on floats, and converts back if x holds integers.
func (b *builder) inFloats(x value, f func(value) value) value {
	if x.DType.IsFloat() {
		return f(x)
	}
	return b.Cast(f(b.Cast(x, tensor.Float64)), x.DType)
}

func erf(b *builder, n *node) value {
	return b.inFloats(n.input(0), func(x value) value { return b.Apply(graph.Erf, x) })
}

func reciprocal(b *builder, n *node) value { return b.Div(b.Scalar(n.input(0), 1), n.input(0)) }

func mean(b *builder, n *node) value {
	sum := chained(graph.Add)(b, n)
	return b.Div(sum, b.Scalar(sum, float64(len(n.args))))
}

// pow has the base's type. The powers that normalisations and GELU use become products, which have vector forms.
func pow(b *builder, n *node) value {
	x, y := n.input(0), secondOperand(b, n)
	if exponent := y.Constant(); exponent != nil && exponent.Count() == 1 {
		x = b.WithRank(x, y.Rank())
		switch power := exponent.Float(0); {
		case power == 1:
			return x
		case power == 2:
			return b.Mul(x, x)
		case power == 3:
			return b.Mul(b.Mul(x, x), x)
		case power == 0.5 && x.DType.IsFloat():
			return b.Apply(graph.Sqrt, x)
		}
	}
	switch {
	case x.DType.IsInteger() && y.DType.IsInteger():
		if x.DType == y.DType {
			return b.Apply(graph.Pow, x, y)
		}
		return b.Cast(b.Apply(graph.Pow, b.Cast(x, tensor.Int64), b.Cast(y, tensor.Int64)), x.DType)
	case x.DType.IsFloat() && holdsExactly(x.DType, y):
		return b.Apply(graph.Pow, x, b.Cast(y, x.DType))
	}
	// A rounded exponent would be even where it was odd, or whole where it was not.
	base := b.Cast(x, tensor.Float64)
	power := b.Apply(graph.Pow, base, b.Cast(y, tensor.Float64))
	if y.DType.IsInteger() && y.DType.Size() == 8 {
		isOdd := b.Cast(b.Apply(graph.And, y, b.Scalar(y, 1)), tensor.Bool)
		isNegative := b.less(b.Bitcast(base, tensor.Int64), b.integer(tensor.Int64, 0))
		power = b.where(b.both(isOdd, isNegative), b.Apply(graph.Neg, b.Apply(graph.Abs, power)), power)
	}
	return b.Cast(power, x.DType)
}

// holdsExactly reports whether a float type holds whatever y may be.
func holdsExactly(dtype tensor.DType, y value) bool {
	if contents := y.Constant(); contents != nil && contents.Count() == 1 {
		exponent := contents.Float(0)
		return math.Abs(exponent) < 1<<24 && tensor.Scalar(dtype, exponent).Float(0) == exponent
	}
	return y.DType == dtype || y.DType.Size() < dtype.Size()
}
