package onnx

import (
	"cmp"
	"math"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Constant", 1, constant)
	define("ConstantOfShape", 9, constantOfShape)
	define("Range", 11, arithmeticRange)
	define("Shape", 1, shapeOf)
	define("Size", 1, func(b *builder, n *node) value { return b.Number(n.input(0).Count()) })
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
		return b.Full(tensor.Float32, n.sizes(0), 0)
	}
	n.declare(0, w.DType)
	return b.Broadcast(b.Single(b.Constant(w.Tensor())), n.sizes(0))
}

func arithmeticRange(b *builder, n *node) value {
	start, limit, delta := b.Single(n.input(0)), b.Single(n.input(1)), b.Single(n.input(2))
	if step := delta.Constant(); step != nil && step.Float(0) == 0 {
		failf("delta is zero")
	}
	var count sym.Int
	if start.DType.IsInteger() {
		count = countOfIntegers(b, start, limit, delta)
	} else {
		count = countOfFloats(b, start, limit, delta)
	}
	if count.Example() > ops.MaxTable {
		failf("a range of %v elements is past the limit of %d", count, ops.MaxTable)
	}
	return b.Add(b.Mul(b.Cast(b.Iota(sym.Max(count, 0)), start.DType), delta), start)
}

func countOfIntegers(b *builder, start, limit, delta value) sym.Int {
	sizes := b.SizesOfEach(b.Sub(b.Cast(limit, tensor.Int64), b.Cast(start, tensor.Int64)), delta)
	span, step := sizes[0][0], sizes[1][0]
	if sym.AtMost(step, 0) {
		if sym.Equal(step, 0) {
			failf("delta is zero")
		}
		span, step = sym.Mul(span, -1), sym.Mul(step, -1)
	}
	return sym.Add(sym.Div(sym.Sub(span, 1), step), 1) // CeilDiv could overflow
}

func countOfFloats(b *builder, start, limit, delta value) sym.Int {
	count := b.Apply(graph.Ceil, b.Div(b.Cast(b.Sub(limit, start), tensor.Float64), b.Cast(delta, tensor.Float64)))
	if _, isArithmetic := graph.Unknowns(count); !isArithmetic { // every count that is not finite becomes the largest
		count = b.KeepWhere(b.Less(b.Apply(graph.Abs, count), b.Scalar(count, math.Inf(1))), count, math.Inf(1))
	}
	size := b.Size(count)
	if size.Is(math.MaxInt64) {
		failf("delta is zero, or a bound is not finite")
	}
	return size
}

func shapeOf(b *builder, n *node) value {
	shape := n.input(0).Shape
	start, count := ops.SliceRange(sym.Of(n.int("start", 0)), sym.Of(n.int("end", len(shape))), 1, sym.Of(len(shape)))
	return b.Extents(shape[start.Fix():][:count.Fix()]...)
}
