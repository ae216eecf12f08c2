package cgen

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// dialect is a way to spell expressions in C: on scalars, or on vectors.
type dialect struct {
	typeName func(tensor.DType) string
	step     func(e graph.Expr, step graph.Step) string // with $0, $1 and $2 for its arguments, and $t for its table
	// roundNow is a format of the statement that stops a product from being fused.
	roundNow     string
	unpack, pack func(name string, dtype tensor.DType) string // from a parameter, and to the result
}

// function prints e as a function of the operands x0, x1, ..., with one local for each step.
func (d dialect) function(name string, e graph.Expr, operands []tensor.DType, result tensor.DType) string {
	var text strings.Builder
	parameters := make([]string, len(operands))
	for i, dtype := range operands {
		parameters[i] = fmt.Sprintf("%s x%d", d.typeName(dtype), i)
	}
	fmt.Fprintf(&text, "NNC_INLINE %s %s(%s) {\n", d.typeName(result), name, strings.Join(parameters, ", "))

	live := ancestors(e, func(i int) bool { return i == len(e)-1 })
	sensitive := ancestors(e, func(i int) bool { return magnifiesRounding(e[i]) })
	names, isRead := make([]string, len(e)), make([]bool, len(operands))
	for i, step := range e {
		if live[i] && step.Op == graph.Lookup {
			text.WriteString(tableC("table"+strconv.Itoa(i), step.Elements()))
		}
		switch {
		case !live[i]:
		case step.Op == graph.Operand:
			names[i], isRead[step.Args[0]] = d.unpack("x"+strconv.Itoa(step.Args[0]), step.DType), true
		case step.Op == graph.Literal:
			names[i] = d.step(e, step)
		default:
			names[i] = "t" + strconv.Itoa(i)
			args := strings.NewReplacer("$0", names[step.Args[0]], "$1", names[step.Args[1]], "$2", names[step.Args[2]],
				"$t", "table"+strconv.Itoa(i))
			value := args.Replace(d.step(e, step))
			fmt.Fprintf(&text, "  %s %s = %s;\n", d.typeName(step.DType), names[i], value)
			if step.Op == graph.Mul && step.DType.IsFloat() && (sensitive[i] || scalesIntegers(e, step)) &&
				isAdded(e, i) {
				fmt.Fprintf(&text, "  "+d.roundNow+";\n", names[i])
			}
		}
	}
	for i := range operands {
		if !isRead[i] {
			fmt.Fprintf(&text, "  (void)x%d;\n", i)
		}
	}
	return text.String() + "  return " + d.pack(names[len(e)-1], e.DType()) + ";\n}\n"
}

// tableC leaves room after the elements, so that the last can be read as a word.
func tableC(name string, table *tensor.Tensor) string {
	const inALine = 16
	text := fmt.Sprintf(
		"  static const %s %s[%d] = {",
		ElementType(table.DType),
		name,
		table.Count()+4/table.DType.Size()-1,
	)
	for line := range slices.Chunk(table.Ints(), inALine) {
		text += "\n      " + strings.ReplaceAll(strings.Trim(fmt.Sprint(line), "[]"), " ", ", ") + ","
	}
	return text + "\n  };\n"
}

func lastIndex(lookup graph.Step) int { return len(lookup.Table)/lookup.DType.Size() - 1 }

// literal spells a Literal as a scalar of its type.
func literal(step graph.Step) string {
	if step.DType.IsInteger() {
		return fmt.Sprintf("((int32_t)%d)", int(step.Value()))
	}
	return floatLiteral(step.DType, step.Value())
}

// ancestors marks the chosen steps, and all that they depend on.
func ancestors(e graph.Expr, chosen func(index int) bool) []bool {
	marked := make([]bool, len(e))
	for i, step := range slices.Backward(e) {
		if marked[i] = marked[i] || chosen(i); marked[i] {
			for _, arg := range step.Args[:step.Op.Arity()] {
				marked[arg] = true
			}
		}
	}
	return marked
}

// magnifiesRounding reports whether one ulp in an argument can change the result outright. Before such a step, products
// are rounded as the model says: a fused multiply-add could move floor(i*scale - 0.5) to another index.
func magnifiesRounding(step graph.Step) bool {
	switch step.Op {
	case graph.Floor, graph.Ceil, graph.Round, graph.Rem, graph.Sqrt, graph.Bitcast, graph.RoundedProduct:
		return true
	}
	return step.Op.IsComparison() || step.Op == graph.Cast && !step.DType.IsFloat()
}

// scalesIntegers reports whether a product turns integers into floats, as at the end of a quantised model. Rounding
// that too gives such a model's results the same bits on every target.
func scalesIntegers(e graph.Expr, product graph.Step) bool {
	return slices.ContainsFunc(product.Args[:2], func(arg int) bool {
		return e[arg].Op == graph.Cast && argumentType(e, e[arg]) == tensor.Int32
	})
}

// isAdded reports whether a compiler might fuse a product into a step that reads it.
func isAdded(e graph.Expr, product int) bool {
	return slices.ContainsFunc(e, func(s graph.Step) bool {
		return (s.Op == graph.Add || s.Op == graph.Sub || s.Op == graph.Neg) &&
			slices.Contains(s.Args[:s.Op.Arity()], product)
	})
}

// argumentType returns the type that a step works on, which for Select is not that of its first argument.
func argumentType(e graph.Expr, step graph.Step) tensor.DType {
	return e[step.Args[step.Op.Arity()-1]].DType
}

// floatLiteral spells a float32 or float64 so that it reads back exactly.
func floatLiteral(dtype tensor.DType, value float64) string {
	suffix := floatSuffix(dtype)
	if math.IsNaN(value) {
		return "__builtin_nan" + suffix + `("")`
	}
	text := "__builtin_inf" + suffix + "()"
	if !math.IsInf(value, 0) {
		text = strconv.FormatFloat(math.Abs(value), 'g', -1, 8*dtype.Size())
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		text += suffix
	}
	if math.Signbit(value) {
		return "(-" + text + ")"
	}
	return text
}

func floatSuffix(dtype tensor.DType) string {
	if dtype == tensor.Float32 {
		return "f"
	}
	return ""
}
