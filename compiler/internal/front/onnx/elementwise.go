package onnx

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/front/ops"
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
	define("Expm1", 29, unary(graph.Expm1))
	define("Log1p", 29, unary(graph.Log1p))
	define("Atanh", 9, unary(graph.Atanh))

	define("BitwiseAnd", 18, binary(graph.And))
	define("BitwiseOr", 18, binary(graph.Or))
	define("BitwiseXor", 18, binary(graph.Xor))
	define("BitwiseNot", 18, unary(graph.Not))
	define("BitShift", 11, bitShift)
	define("BitCast", 26, bitCast)

	define("Mod", 10, mod)
	define("Sign", 9, onInput((*builder).Sign))
	define("Shrink", 9, shrink)
	define("IsNaN", 9, func(b *builder, n *node) value { return b.Differs(n.input(0), n.input(0)) })
	define("IsInf", 10, isInf)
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
	return b.Cast(b.Bitcast(x, to), ops.Computed(to))
}

func mod(b *builder, n *node) value {
	x, y := n.input(0), b.Divisor(n.input(0), n.input(1))
	if n.flag("fmod", false) {
		return b.Apply(graph.Rem, x, y)
	}
	rest := b.Modulo(x, y)
	if x.DType.IsFloat() { // even a zero has the divisor's sign
		return b.Where(b.Equal(rest, b.Scalar(x, 0)), b.Scale(b.Sign(y), 0), rest)
	}
	return rest
}

func shrink(b *builder, n *node) value {
	limit, bias := n.float("lambd", 0.5), n.float("bias", 0)
	return b.InFloats(n.input(0), func(x value) value {
		above := b.KeepWhere(b.Less(b.Scalar(x, limit), x), b.Shift(x, -bias), 0)
		return b.Where(b.Less(x, b.Scalar(x, -limit)), b.Shift(x, bias), above)
	})
}

func isInf(b *builder, n *node) value {
	x := n.input(0)
	found := b.Full(tensor.Bool, x.Shape, 0)
	if n.flag("detect_positive", true) {
		found = b.Equal(x, b.Scalar(x, math.Inf(1)))
	}
	if n.flag("detect_negative", true) {
		found = b.Apply(graph.Or, found, b.Equal(x, b.Scalar(x, math.Inf(-1))))
	}
	return found
}
