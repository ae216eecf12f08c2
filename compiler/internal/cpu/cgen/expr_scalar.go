package cgen

import (
	"fmt"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// scalarFunction prints any expression as a function of one element of each operand, after the headers it needs.
func scalarFunction(name string, e graph.Expr, operands []tensor.DType) string {
	return scalarHeader + scalarDialect.function(name, e, operands, e.DType())
}

const scalarHeader = "#include \"scalar.h\"\n\n"

var scalarDialect = dialect{
	typeName: ElementType, step: scalarStep, roundNow: "NNC_ROUND_NOW(%s)", unpack: asItIs, pack: asItIs,
}

func asItIs(name string, _ tensor.DType) string { return name }

// ElementType returns the C type that holds an element.
func ElementType(dtype tensor.DType) string {
	switch {
	case dtype == tensor.Float32:
		return "float"
	case dtype == tensor.Float64:
		return "double"
	case dtype.IsInteger():
		return dtype.String() + "_t"
	}
	return fmt.Sprintf("uint%d_t", 8*dtype.Size())
}

var onAnyScalars = map[graph.ScalarOp]string{
	graph.Equal: "$0 == $1", graph.Less: "$0 < $1", graph.LessEqual: "$0 <= $1",
	graph.And: "$0 & $1", graph.Or: "$0 | $1", graph.Xor: "$0 ^ $1", graph.Select: "$0 ? $1 : $2",
}

// $f is the suffix of libm's names. The operators that are not listed have libm's name.
var onFloats = map[graph.ScalarOp]string{
	graph.Add: "$0 + $1", graph.Sub: "$0 - $1", graph.Mul: "$0 * $1", graph.Div: "$0 / $1", graph.Neg: "-$0",
	graph.Rem: "__builtin_fmod$f($0, $1)", graph.Pow: "__builtin_pow$f($0, $1)",
	graph.Abs: "__builtin_fabs$f($0)", graph.Round: "__builtin_rint$f($0)",
	graph.Minimum: "$0 < $1 || $0 != $0 ? $0 : $1", graph.Maximum: "$0 > $1 || $0 != $0 ? $0 : $1",
	graph.RoundedProduct: "(int32_t)__builtin_rint((double)$0 * $1)",
	graph.Sigmoid:        "1 / (1 + __builtin_exp$f(-$0))",
	graph.Gelu:           "$0 < -100 ? 0 : 0.5$f * $0 * __builtin_erfc$f($0 * -0.70710678118654752$f)",
}

// $u is an unsigned type that C does not promote, so that it wraps. $s is "signed" or "unsigned".
var onIntegers = map[graph.ScalarOp]string{
	graph.Add: "($u)$0 + ($u)$1", graph.Sub: "($u)$0 - ($u)$1", graph.Mul: "($u)$0 * ($u)$1", graph.Neg: "0 - ($u)$0",
	graph.Div: "div_$s($0, $1)", graph.Rem: "rem_$s($0, $1)", graph.Pow: "pow_$s($0, $1)",
	graph.Minimum: "$0 < $1 ? $0 : $1", graph.Maximum: "$0 > $1 ? $0 : $1", graph.Abs: "$0 < 0 ? 0 - ($u)$0 : ($u)$0",
	graph.MulHigh: "mul_high($0, $1, $2)",
	graph.Not:     "~$0", graph.ShiftLeft: "shift_left($0, $1)", graph.ShiftRight: "shift_right_$s($0, $1)",
}

func scalarStep(e graph.Expr, step graph.Step) string {
	if step.Op == graph.Literal {
		return literal(step)
	}
	from := argumentType(e, step)
	switch {
	case step.Op == graph.Cast:
		return scalarCast(from, step.DType)
	case step.Op == graph.Lookup:
		return fmt.Sprintf("$t[(uint32_t)$0 < %d ? $0 : %[1]d]", lastIndex(step))
	case step.Op == graph.Saturate && from.IsInteger():
		return fmt.Sprintf("(%s)clamp_word($0, %s)", ElementType(step.DType), codeBounds(step.DType))
	case step.Op == graph.ShiftRight && from == tensor.Int32:
		return "shift_word_right($0, $1)"
	case step.Op == graph.Div && from == tensor.Int32:
		return "div_word($0, $1)"
	case step.Op == graph.ShiftLeft && from == tensor.Int32:
		return "shift_word_left($0, $1)"
	case step.Op == graph.Saturate:
		return fmt.Sprintf("(%s)saturate($0, %s)", ElementType(step.DType), codeBounds(step.DType))
	case step.Op == graph.Bitcast:
		return fmt.Sprintf("NNC_BITCAST(%s, %s, $0)", ElementType(from), ElementType(step.DType))
	case step.Op.IsComparison() && !from.IsFloat() && step.Args[0] == step.Args[1]: // which compilers warn of
		return fmt.Sprintf("((void)$0, %d)", flag(step.Op != graph.Less))
	case onAnyScalars[step.Op] != "":
		return onAnyScalars[step.Op]
	case from == tensor.Bool:
		return "!$0"
	case from.IsFloat() && onFloats[step.Op] == "":
		return "__builtin_" + step.Op.String() + floatSuffix(from) + "($0)"
	case from.IsFloat():
		return strings.ReplaceAll(onFloats[step.Op], "$f", floatSuffix(from))
	case step.Op == graph.Abs && from.IsUnsigned(),
		(step.Op == graph.Minimum || step.Op == graph.Maximum) && step.Args[0] == step.Args[1]:
		return "$0"
	}
	types := strings.NewReplacer("$u", wrappingType(from), "$s", signedness(from.IsUnsigned()))
	return types.Replace(onIntegers[step.Op])
}

func codeBounds(dtype tensor.DType) string {
	low, high := graph.CodeRange(dtype)
	return fmt.Sprint(low, ", ", high)
}

func wrappingType(dtype tensor.DType) string { return fmt.Sprintf("uint%d_t", max(32, 8*dtype.Size())) }

func signedness(unsigned bool) string {
	if unsigned {
		return "unsigned"
	}
	return "signed"
}

func scalarCast(from, to tensor.DType) string {
	value := "$0"
	if from == to {
		return value
	}
	if from.IsHalf() {
		value = "from_" + from.String() + "($0)"
	}
	switch {
	case to == tensor.Bool:
		return value + " != 0"
	case to.IsHalf():
		return "to_" + to.String() + "((float)" + value + ")"
	case to.IsInteger() && from.IsFloat():
		value = "truncate_" + signedness(to == tensor.Uint64) + "(" + value + ")"
	}
	return "(" + ElementType(to) + ")" + value
}
