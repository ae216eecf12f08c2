package onnx

import (
	"cmp"
	"math"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Constant", 1, constant)
	define("ConstantOfShape", 9, constantOfShape)
	define("Range", 11, arithmeticRange)
	define("Shape", 1, shapeOf)
	define("Size", 1, func(b *builder, n *node) value { return b.Integer(tensor.Int64, n.input(0).Count()) })
}

func constant(b *builder, n *node) value {
	switch w := cmp.Or(n.weight("value"), n.weight("sparse_value")); {
	case w != nil:
		n.declare(0, w.DType)
		return b.Constant(w.Tensor())
	case n.hasAttribute("value_int"):
		return b.Integer(tensor.Int64, n.int("value_int", 0))
	case n.hasAttribute("value_ints"):
		return b.Ints(n.ints("value_ints")...)
	case n.hasAttribute("value_float"):
		return b.Constant(tensor.Scalar(tensor.Float32, n.float("value_float", 0)))
	case n.hasAttribute("value_floats"):
		return b.Constant(vector(convertAll[float32](n.floats("value_floats"))))
	}
	failf("it has no numeric value, and strings are not supported")
	return nil
}

func constantOfShape(b *builder, n *node) value {
	w := n.weight("value")
	if w == nil {
		return b.Full(tensor.Float32, n.knownInts(0), 0)
	}
	n.declare(0, w.DType)
	return b.Broadcast(b.Single(b.Constant(w.Tensor())), n.knownInts(0))
}

func arithmeticRange(b *builder, n *node) value {
	start, limit, delta := b.Single(n.input(0)), b.Single(n.input(1)), b.Single(n.input(2))
	if step := delta.Constant(); step != nil && step.Float(0) == 0 {
		failf("delta is zero")
	}
	// Only the count need be known, so that positions which advance from run to run share one plan.
	span := b.Sub(limit, start)
	if start.DType.IsInteger() {
		span = b.Sub(b.Cast(limit, tensor.Int64), b.Cast(start, tensor.Int64))
	}
	count := b.Known(b.Apply(graph.Ceil, b.Div(b.Cast(span, tensor.Float64), b.Cast(delta, tensor.Float64)))).Float(0)
	if math.IsNaN(count) || math.IsInf(count, 0) {
		failf("delta is zero, or a bound is not finite")
	}
	if count > ops.MaxTable {
		failf("a range of %v elements is past the limit of %d", count, ops.MaxTable)
	}
	return b.Add(b.Mul(b.Cast(b.Iota(int(max(count, 0))), start.DType), delta), start)
}

func shapeOf(b *builder, n *node) value {
	shape := n.input(0).Shape
	start, count := ops.SliceRange(n.int("start", 0), n.int("end", len(shape)), 1, len(shape))
	return b.Ints(shape[start:][:count]...)
}
