package cgen

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// Gather takes operands of any strides.
func Gather(op graph.Gather, out, data, indices Operand) Launch {
	still := sym.Layout{Shape: out.Shape, Strides: slices.Clone(data.Strides)}
	picks := sym.Layout{Shape: out.Shape, Strides: make([]sym.Int, len(out.Shape))}
	still.Strides[op.Axis], picks.Strides[op.Axis] = sym.Int{}, indices.Strides[0]
	walk := inMemoryOrder(loopsOver([]sym.Layout{out.Layout, still, picks}, out.Order()))
	launch := walk.launch("gather", typedef("element", bitsType(out.DType)), "walk.")
	launch.Params = append(launch.Params, param("extent", data.Shape[op.Axis]), param("stride", data.Strides[op.Axis]))
	return launch
}

// Scatter takes row-major operands.
func Scatter(op graph.Scatter, out, _, _, updates Operand) Launch {
	const taskColumns = 256
	rows, columns := out.Shape[0], out.Shape[1]
	return Launch{
		Family:  "scatter",
		Prelude: typedef("element", out.DType) + combiner(op.Kind, out.DType),
		Params: []Param{
			param("rows", rows), param("columns", columns),
			param("updates", updates.Shape[0]), fixedParam("task_columns", taskColumns),
		},
		Tasks: sym.CeilDiv(columns, taskColumns),
	}
}

// Sort takes row-major operands.
func Sort(op graph.Sort, _, x Operand) Launch {
	const entryBytes = 16
	length := x.Shape[len(x.Shape)-1]
	return Launch{
		Family: "sort",
		Prelude: typedef("element", x.DType) + typedef("key", bitsType(x.DType)) +
			macro("SORT_FLOAT", x.DType.IsFloat()) +
			macro("SORT_SIGNED", x.DType.IsInteger() && !x.DType.IsUnsigned()) +
			macro("SORT_DESCENDING", op.Descending),
		Params:  []Param{param("length", length)},
		Tasks:   x.Shape[:len(x.Shape)-1].Count(),
		Scratch: sym.Mul(2*entryBytes, length),
	}
}
