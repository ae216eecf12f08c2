package cgen

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// Forest takes row-major operands.
func Forest(op graph.Forest, out Operand, in []Operand) Launch {
	const taskRows = 256 // which share each tree while it is in the cache
	keys, roots, weights := in[0], in[2], in[3]
	return Launch{
		Family: "forest",
		Prelude: typedef("key", keys.DType) + typedef("element", out.DType) +
			macro("NEUTRAL", neutral(op.Kind, out.DType)) + combiner(op.Kind, out.DType),
		Params: []Param{
			param("rows", keys.Shape[0]), param("trees", roots.Shape[0]), fixedParam("features", keys.Shape[1]),
			fixedParam("targets", op.Targets), fixedParam("width", weights.Shape[1]), fixedParam("task_rows", taskRows),
		},
		Tasks: sym.CeilDiv(keys.Shape[0], taskRows),
	}
}
