package cgen

import (
	"math"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Scan takes operands of any strides.
func Scan(op graph.Scan, out, x Operand) Launch {
	return newGroupWalk([]int{op.Axis}, out, x).launch("scan", accumulation(op.Kind, out.DType), "within")
}

// PlainMatMul multiplies row-major operands of any type.
func PlainMatMul(out, a, b Operand) Launch {
	last := len(out.Shape) - 1
	b.Shape = b.Shape.With(last-1, sym.Of(1)) // every row of the result reads all of b
	rows := loopsOver(broadcastLayouts(out.Shape, out, a, b), tensor.Axes(last))
	rank := max(len(rows), 3)
	return Launch{
		Family:  "plain_matmul",
		Prelude: nestPrelude(rank, 3) + sumOfProducts(out.DType),
		Params: append(nestParams("rows", rows, rank, 3),
			param("depth", a.Shape[last]), param("columns", out.Shape[last])),
		Tasks:   iterations(rows),
		Scratch: sym.Mul(out.Shape[last], accumulatorType(out.DType).Size()),
	}
}

// PlainConv convolves row-major operands of any type and rank.
func PlainConv(op graph.Conv, out, x, _ Operand) Launch {
	return plainWindow(op.Window, sym.Of(op.Groups), macro("WINDOW_WEIGHTED", true)+sumOfProducts(out.DType), out, x)
}

// PlainPool pools a row-major operand of any type and rank.
func PlainPool(op graph.Pool, out, x Operand) Launch {
	return plainWindow(op.Window, x.Shape[1], macro("WINDOW_WEIGHTED", false)+accumulation(op.Kind, out.DType), out, x)
}

func plainWindow(w graph.Window, groups sym.Int, prelude string, out, x Operand) Launch {
	strides := arrayParam("strides", sym.Ints(w.Strides...))
	strides.Fixed = true
	width := out.Shape[len(out.Shape)-1]
	return Launch{
		Family:  "plain_window",
		Prelude: macro("WINDOW_RANK", len(w.Size)) + prelude,
		Params: []Param{
			param("groups", groups),
			param("group_inputs", sym.Div(x.Shape[1], groups)), param("group_outputs", sym.Div(out.Shape[1], groups)),
			arrayParam("input", x.Shape[2:]), arrayParam("output", out.Shape[2:]),
			arrayParam("size", sym.Ints(w.Size...)), strides,
			arrayParam("dilations", sym.Ints(w.Dilations...)), arrayParam("before", sym.Ints(w.Before...)),
		},
		Tasks:   out.Shape[:len(out.Shape)-1].Count(),
		Scratch: sym.Mul(width, accumulatorType(out.DType).Size()),
	}
}

// accumulatorType is wide enough that rounding does not build up over a long axis.
func accumulatorType(dtype tensor.DType) tensor.DType {
	if dtype.IsFloat() {
		return tensor.Float64
	}
	return dtype
}

// accumulation defines element, accumulator, NEUTRAL and combine(a, b).
func accumulation(kind graph.Reduction, dtype tensor.DType) string {
	wide := accumulatorType(dtype)
	return typedef("element", dtype) + typedef("accumulator", wide) +
		macro("NEUTRAL", neutral(kind, wide)) + combiner(kind, wide)
}

// sumOfProducts adds multiply(a, b) to the accumulation of a sum.
func sumOfProducts(dtype tensor.DType) string {
	return accumulation(graph.Sum, dtype) + binaryFunction("multiply", graph.Mul, accumulatorType(dtype))
}

// combiner defines combine(a, b).
func combiner(kind graph.Reduction, dtype tensor.DType) string {
	if kind == graph.Overwrite {
		return scalarFunction("combine", graph.Expr{graph.OperandStep(dtype, 1)}, []tensor.DType{dtype, dtype})
	}
	if dtype == tensor.Bool {
		dtype = tensor.Uint8
	}
	ops := map[graph.Reduction]graph.ScalarOp{
		graph.Sum: graph.Add, graph.Product: graph.Mul, graph.Max: graph.Maximum, graph.Min: graph.Minimum,
	}
	return binaryFunction("combine", ops[kind], dtype)
}

func binaryFunction(name string, op graph.ScalarOp, dtype tensor.DType) string {
	e := graph.Expr{
		graph.OperandStep(dtype, 0), graph.OperandStep(dtype, 1), {Op: op, DType: dtype, Args: [3]int{0, 1}},
	}
	return scalarFunction(name, e, slices.Repeat([]tensor.DType{dtype}, 2))
}

// neutral spells the result of a reduction over no elements.
func neutral(kind graph.Reduction, dtype tensor.DType) string {
	switch {
	case kind == graph.Product, kind == graph.Min && dtype == tensor.Bool:
		return "1"
	case kind == graph.Min && dtype.IsFloat():
		return floatLiteral(dtype, math.Inf(1))
	case kind == graph.Max && dtype.IsFloat():
		return floatLiteral(dtype, math.Inf(-1))
	case kind == graph.Min:
		return strings.ToUpper(dtype.String()) + "_MAX"
	case kind == graph.Max && dtype.IsInteger() && !dtype.IsUnsigned():
		return strings.ToUpper(dtype.String()) + "_MIN"
	}
	return "0"
}
