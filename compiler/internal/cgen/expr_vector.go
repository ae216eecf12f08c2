package cgen

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/graph"
	"github.com/nnc/nnc/compiler/internal/tensor"
)

// vectorFunction prints an expression that IsVector as NNC_INLINE vf name(vf x0, vf x1, ...), after the headers it needs.
func vectorFunction(name string, e graph.Expr, operands int) string {
	text := dialect{vectorType, vectorStep, "%s = vkeep(%[1]s)"}.function(name, e, slices.Repeat([]tensor.DType{tensor.Float32}, operands))
	if slices.ContainsFunc(e, func(s graph.Step) bool { return vectorMaths[s.Op] != "" }) {
		return "#include \"vmath.h\"\n\n" + text
	}
	return text
}

func vectorType(dtype tensor.DType) string {
	if dtype == tensor.Bool {
		return "vi"
	}
	return "vf"
}

var vectorMaths = map[graph.ScalarOp]string{
	graph.Exp: "vexp($0)", graph.Log: "vlog($0)", graph.Tanh: "vtanh($0)",
	graph.Erf: "verf($0)", graph.Sigmoid: "vsigmoid($0)", graph.Gelu: "vgelu($0)",
	graph.Log1p: "vlog1p($0)", graph.Sin: "vsin_shifted($0, 0)", graph.Cos: "vsin_shifted($0, 1)",
}

var onVectors = map[graph.ScalarOp]string{
	graph.Add: "$0 + $1", graph.Sub: "$0 - $1", graph.Mul: "$0 * $1", graph.Div: "$0 / $1",
	graph.Minimum: "vmin($0, $1)", graph.Maximum: "vmax($0, $1)", graph.Neg: "-$0", graph.Abs: "vabs($0)",
	graph.Floor: "vfloor($0)", graph.Ceil: "vceil($0)", graph.Round: "vround($0)", graph.Sqrt: "vsqrt($0)",
	graph.Equal: "$0 == $1", graph.Less: "$0 < $1", graph.LessEqual: "$0 <= $1",
	graph.Select: "vselect($0, $1, $2)", graph.Cast: "$0 != 0",
}

var onMasks = map[graph.ScalarOp]string{
	graph.Equal: "~($0 ^ $1)", graph.Less: "~$0 & $1", graph.LessEqual: "~$0 | $1",
	graph.And: "$0 & $1", graph.Or: "$0 | $1", graph.Xor: "$0 ^ $1", graph.Not: "~$0",
	graph.Select: "($0 & $1) | (~$0 & $2)", graph.Cast: "(vf)($0 & (vi)vsplat(1))",
}

var vectorBounds = map[graph.ScalarOp]string{graph.Maximum: "vat_least", graph.Minimum: "vat_most"}

func vectorStep(e graph.Expr, step graph.Step) string {
	if step.Op == graph.Literal {
		return "vsplat(" + floatLiteral(step.DType, step.Value()) + ")"
	}
	if bound, ok := vectorBounds[step.Op]; ok {
		for side, other := range []string{"$1", "$0"} {
			if arg := e[step.Args[side]]; arg.Op == graph.Literal && !math.IsNaN(arg.Value()) {
				return bound + "(" + other + ", " + floatLiteral(arg.DType, arg.Value()) + ")"
			}
		}
	}
	switch from := argumentType(e, step); {
	case step.Op == graph.Cast && from == step.DType:
		return "$0"
	case from == tensor.Bool:
		return onMasks[step.Op]
	}
	return onVectors[step.Op] + vectorMaths[step.Op]
}

// argumentType returns the type that a step works on, which for Select is not that of its first argument.
func argumentType(e graph.Expr, step graph.Step) tensor.DType {
	return e[step.Args[step.Op.Arity()-1]].DType
}
