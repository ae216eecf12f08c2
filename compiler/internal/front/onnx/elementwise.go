package onnx

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Tan", 7, unary(graph.Tan))
	define("Asin", 7, unary(graph.Asin))
	define("Acos", 7, unary(graph.Acos))
	define("Atan", 7, unary(graph.Atan))
	define("Sinh", 9, unary(graph.Sinh))
	define("Cosh", 9, unary(graph.Cosh))
	define("Asinh", 9, unary(graph.Asinh))
	define("Acosh", 9, unary(graph.Acosh))
	define("Atanh", 9, unary(graph.Atanh))

	define("BitwiseAnd", 18, binary(graph.And))
	define("BitwiseOr", 18, binary(graph.Or))
	define("BitwiseXor", 18, binary(graph.Xor))
	define("BitwiseNot", 18, unary(graph.Not))
	define("BitShift", 11, bitShift)
	define("BitCast", 26, bitCast)

	define("Mod", 10, mod)
	define("Sign", 9, sign)
	define("Shrink", 9, shrink)
	define("IsNaN", 9, func(b *builder, n *node) value { return b.differs(n.input(0), n.input(0)) })
	define("IsInf", 10, isInf)
}

func (b *builder) differs(x, y value) value { return b.Apply(graph.Not, b.equal(x, y)) }
func (b *builder) atMost(x, y value) value  { return b.Apply(graph.LessEqual, x, y) }
func (b *builder) both(x, y value) value    { return b.Apply(graph.And, x, y) }
func (b *builder) larger(x, y value) value  { return b.Apply(graph.Maximum, x, y) }
func (b *builder) smaller(x, y value) value { return b.Apply(graph.Minimum, x, y) }

// keepWhere returns x where the condition holds, and one number elsewhere.
func (b *builder) keepWhere(condition, x value, elsewhere float64) value {
	return b.where(condition, x, b.Scalar(x, elsewhere))
}

// between reports where x lies from low to high, both included.
func (b *builder) between(x value, low, high float64) value {
	return b.both(b.atMost(b.Scalar(x, low), x), b.atMost(x, b.Scalar(x, high)))
}

// plus adds y unless it is nil.
func (b *builder) plus(x, y value) value {
	if y == nil {
		return x
	}
	return b.Add(x, y)
}

func bitShift(b *builder, n *node) value {
	n.require("direction")
	if n.choice("direction", "LEFT", "RIGHT") == "LEFT" {
		return b.Apply(graph.ShiftLeft, n.input(0), n.input(1))
	}
	return b.Apply(graph.ShiftRight, n.input(0), n.input(1))
}

func bitCast(b *builder, n *node) value {
	x, to := b.Cast(n.input(0), n.dtypeOf(0)), n.dtype("to", 0)
	if to == tensor.Bool {
		return b.Cast(b.Bitcast(x, tensor.Uint8), to)
	}
	n.declare(0, to)
	return b.Cast(b.Bitcast(x, to), computed(to))
}

func mod(b *builder, n *node) value {
	x, y := n.input(0), b.divisor(n.input(0), n.input(1))
	if n.flag("fmod", false) {
		return b.Apply(graph.Rem, x, y)
	}
	return b.modulo(x, y)
}

// modulo returns the remainder that has the divisor's sign.
func (b *builder) modulo(x, y value) value {
	rest, zero := b.Apply(graph.Rem, x, y), b.Scalar(x, 0)
	opposed := b.both(b.differs(rest, zero), b.Apply(graph.Xor, b.less(rest, zero), b.less(y, zero)))
	return b.where(opposed, b.Add(rest, y), rest)
}

// sign leaves zero and NaN as they are.
func sign(b *builder, n *node) value {
	x := n.input(0)
	zero := b.Scalar(x, 0)
	return b.where(b.less(zero, x), b.Scalar(x, 1), b.where(b.less(x, zero), b.integer(x.DType, -1), x))
}

func shrink(b *builder, n *node) value {
	limit, bias := n.float("lambd", 0.5), n.float("bias", 0)
	return b.inFloats(n.input(0), func(x value) value {
		above := b.keepWhere(b.less(b.Scalar(x, limit), x), b.shift(x, -bias), 0)
		return b.where(b.less(x, b.Scalar(x, -limit)), b.shift(x, bias), above)
	})
}

func isInf(b *builder, n *node) value {
	x := n.input(0)
	found := b.full(tensor.Bool, x.Shape, 0)
	if n.flag("detect_positive", true) {
		found = b.equal(x, b.Scalar(x, math.Inf(1)))
	}
	if n.flag("detect_negative", true) {
		found = b.Apply(graph.Or, found, b.equal(x, b.Scalar(x, math.Inf(-1))))
	}
	return found
}
