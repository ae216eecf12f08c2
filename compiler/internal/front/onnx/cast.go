package onnx

import (
	"cmp"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Cast", 1, castByName)
	defineMulti("Cast", 6, func(b *builder, n *node) []value {
		if n.arg(0).isText && n.int("to", 0) == stringCode {
			return n.results(n.arg(0))
		}
		return []value{castTo(b, n, n.dtype("to", 0))}
	})
	define("CastLike", 15, func(b *builder, n *node) value { return castTo(b, n, n.dtypeOf(1)) })
	defineMulti("Identity", 1, func(_ *builder, n *node) []value { return n.results(n.arg(0)) })
	defineMulti("Dropout", 1, dropout)
}

func castTo(b *builder, n *node, dtype tensor.DType) value {
	if n.arg(0).isText {
		failf("strings cannot be read as numbers")
	}
	n.declare(0, dtype)
	if n.dtypeOf(0) == dtype {
		return n.input(0)
	}
	return b.Convert(n.input(0), dtype)
}

// castByName reads the type as the first opsets gave it, though their exporters also wrote numbers.
func castByName(b *builder, n *node) value {
	if a := n.attribute("to"); a == nil || a.S == nil {
		return castTo(b, n, n.dtype("to", 0))
	}
	name := strings.ToLower(n.string("to", ""))
	dtype, ok := tensor.ParseDType(cmp.Or(map[string]string{"float": "float32", "double": "float64"}[name], name))
	if !ok {
		failf("element type %q is not supported", name)
	}
	return castTo(b, n, dtype)
}

func dropout(b *builder, n *node) []value {
	x := n.input(0)
	if !n.flag("is_test", true) && n.float("ratio", 0.5) != 0 {
		failf(`attribute "is_test" is 0, which drops elements at random: export the model for inference`)
	}
	if n.has(2) && n.knownInt(2) != 0 && (!n.has(1) || n.knownFloat(1) != 0) {
		failf("training mode drops elements at random, which is not supported: export the model for inference")
	}
	switch {
	case !n.wants(1):
		return []value{x}
	case n.opset < 10:
		return []value{x, b.Full(x.DType, x.Shape, 1)}
	}
	return []value{x, b.Full(tensor.Bool, x.Shape, 1)}
}
