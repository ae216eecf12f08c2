package cgen

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// vectorFunction prints an expression that FitsLanes as NNC_INLINE vf name(vf x0, vf x1, ...), after the headers it
// needs. Operands and results other than float32 travel as the bits of a vf, as elements.h reads and writes them.
func vectorFunction(name string, e graph.Expr, operands int) string {
	vectors := dialect{
		typeName: vectorType, step: vectorStep, roundNow: "%s = vkeep(%[1]s)", unpack: unpackLanes, pack: packLanes,
	}
	text := "\n" + vectors.function(name, e, slices.Repeat([]tensor.DType{tensor.Float32}, operands), tensor.Float32)
	if slices.ContainsFunc(e, func(s graph.Step) bool { return vectorMaths[s.Op] != "" }) {
		text = "#include \"vmath.h\"\n" + text
	}
	needsWords := func(s graph.Step) bool { return s.DType.IsInteger() || s.DType.IsHalf() }
	if slices.ContainsFunc(e, needsWords) {
		text = "#include \"words.h\"\n" + text
	}
	return text
}

func vectorType(dtype tensor.DType) string {
	if dtype == tensor.Float32 {
		return "vf"
	}
	return "vi"
}

// unpackLanes turns an operand into its vectorType, in which a bool is a mask.
func unpackLanes(name string, dtype tensor.DType) string {
	switch dtype {
	case tensor.Float32:
		return name
	case tensor.Bool:
		return "(-(vi)" + name + ")"
	}
	return "((vi)" + name + ")"
}

func packLanes(name string, dtype tensor.DType) string {
	switch dtype {
	case tensor.Float32:
		return name
	case tensor.Bool:
		return "(vf)-" + name
	}
	return "(vf)" + name
}

var vectorMaths = map[graph.ScalarOp]string{
	graph.Exp: "vexp($0)", graph.Log: "vlog($0)", graph.Log1p: "vlog1p($0)",
	graph.Sin: "vsin_shifted($0, 0)", graph.Cos: "vsin_shifted($0, 1)",
	graph.Tanh: "vtanh($0)", graph.Erf: "verf($0)", graph.Sigmoid: "vsigmoid($0)", graph.Gelu: "vgelu($0)",
}

var onFloatLanes = map[graph.ScalarOp]string{
	graph.Add: "$0 + $1", graph.Sub: "$0 - $1", graph.Mul: "$0 * $1", graph.Div: "$0 / $1",
	graph.Minimum: "vmin($0, $1)", graph.Maximum: "vmax($0, $1)", graph.Neg: "-$0", graph.Abs: "vabs($0)",
	graph.Floor: "vfloor($0)", graph.Ceil: "vceil($0)", graph.Round: "vround($0)", graph.Sqrt: "vsqrt($0)",
	graph.Equal: "$0 == $1", graph.Less: "$0 < $1", graph.LessEqual: "$0 <= $1", graph.Select: "vselect($0, $1, $2)",
	graph.RoundedProduct: "vrounded_product($0, $1)",
}

var onMasks = map[graph.ScalarOp]string{
	graph.Equal: "~($0 ^ $1)", graph.Less: "~$0 & $1", graph.LessEqual: "~$0 | $1",
	graph.And: "$0 & $1", graph.Or: "$0 | $1", graph.Xor: "$0 ^ $1", graph.Not: "~$0",
	graph.Select: "($0 & $1) | (~$0 & $2)",
}

// $w wraps to the step's type.
var onIntegerLanes = map[graph.ScalarOp]string{
	graph.Add: "$w((vu)$0 + (vu)$1)", graph.Sub: "$w((vu)$0 - (vu)$1)", graph.Mul: "$w((vu)$0 * (vu)$1)",
	graph.Neg: "$w(-(vu)$0)", graph.Abs: "vchoose($0 < 0, $w(-(vu)$0), $0)", graph.Not: "$w(~(vu)$0)",
	graph.Minimum: "vmin_words($0, $1)", graph.Maximum: "vmax_words($0, $1)", graph.MulHigh: "vmul_high($0, $1, $2)",
	graph.ShiftLeft: "vshift_left($0, $1)", graph.ShiftRight: "vshift_right($0, $1)",
	graph.Equal: "$0 == $1", graph.Less: "$0 < $1", graph.LessEqual: "$0 <= $1",
	graph.And: "$0 & $1", graph.Or: "$0 | $1", graph.Xor: "$0 ^ $1", graph.Select: "vchoose($0, $1, $2)",
}

var vectorBounds = map[graph.ScalarOp]string{graph.Maximum: "vat_least", graph.Minimum: "vat_most"}

func vectorStep(e graph.Expr, step graph.Step) string {
	if step.Op == graph.Literal && step.DType.IsInteger() {
		return "((vi){0} + " + literal(step) + ")"
	} else if step.Op == graph.Literal {
		return "vsplat(" + floatLiteral(step.DType, step.Value()) + ")"
	}
	if bound, ok := vectorBounds[step.Op]; ok && step.DType.IsFloat() {
		for side, other := range []string{"$1", "$0"} {
			if arg := e[step.Args[side]]; arg.Op == graph.Literal && !math.IsNaN(arg.Value()) {
				return bound + "(" + other + ", " + floatLiteral(arg.DType, arg.Value()) + ")"
			}
		}
	}
	switch from := argumentType(e, step); {
	case step.Op == graph.Cast:
		return vectorCast(from, step.DType)
	case step.Op == graph.Lookup:
		return fmt.Sprintf("vwrap_%v(vlookup($t, sizeof *$t, $0, %d))", step.DType, lastIndex(step))
	case step.Op == graph.Saturate && from.IsInteger():
		return "vclamp_words($0, " + codeBounds(step.DType) + ")"
	case step.Op == graph.Saturate:
		return "vsaturate($0, " + codeBounds(step.DType) + ")"
	case from == tensor.Float32:
		return onFloatLanes[step.Op] + vectorMaths[step.Op]
	case from == tensor.Bool:
		return onMasks[step.Op]
	}
	return strings.ReplaceAll(onIntegerLanes[step.Op], "$w", "vwrap_"+step.DType.String())
}

func vectorCast(from, to tensor.DType) string {
	value := "$0"
	switch {
	case from == to:
		return value
	case from.IsHalf():
		value = fmt.Sprintf("vfrom_%v($0)", from)
	case from == tensor.Bool && to.IsFloat():
		value = "(vf)($0 & (vi)vsplat(1))"
	case from == tensor.Bool:
		return "-$0"
	case from.IsInteger() && to.IsFloat():
		value = "__builtin_convertvector($0, vf)"
	}
	switch {
	case to == tensor.Bool:
		return value + " != 0"
	case to.IsHalf():
		return fmt.Sprintf("vto_%v(%s)", to, value)
	case to.IsInteger() && from.IsFloat():
		return fmt.Sprintf("vwrap_%v(vtruncate(%s))", to, value)
	case to.IsInteger():
		return fmt.Sprintf("vwrap_%v((vu)%s)", to, value)
	}
	return value
}
