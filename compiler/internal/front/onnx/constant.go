package onnx

import (
	"cmp"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	defineMulti("Constant", 1, func(b *builder, n *node) []value {
		if text := textConstant(n); text != nil {
			return n.results(labelled(b.Constant(text), true))
		}
		return []value{constant(b, n)}
	})
	define("ConstantOfShape", 9, constantOfShape)
	define("Range", 11, func(b *builder, n *node) value { return b.Range(n.input(0), n.input(1), n.input(2)) })
	define("Shape", 1, shapeOf)
	define("Size", 1, func(b *builder, n *node) value { return b.Number(n.input(0).Count()) })
}

func textConstant(n *node) *tensor.Tensor {
	switch w := n.weight("value"); {
	case n.words.weights[w]:
		return w.Tensor()
	case n.hasAttribute("value_string"):
		return n.words.encode(n.string("value_string", "")).Reshaped(nil)
	case n.hasAttribute("value_strings"):
		return n.words.encode(n.strings("value_strings")...)
	}
	return nil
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
	failf("it has no value")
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

func shapeOf(b *builder, n *node) value {
	shape := n.input(0).Shape
	start, count := ops.SliceRange(sym.Of(n.int("start", 0)), sym.Of(n.int("end", len(shape))), 1, sym.Of(len(shape)))
	return b.Extents(shape[start.Fix():][:count.Fix()]...)
}
