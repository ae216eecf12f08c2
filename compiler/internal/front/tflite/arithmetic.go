package tflite

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/fixed"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

func init() {
	define("ADD", asStored, func(o *op) value { return o.sum(graph.Add) })
	define("SUB", asStored, func(o *op) value { return o.sum(graph.Sub) })
	define("MUL", asStored, multiply)
	define("SQUARED_DIFFERENCE", asStored, squaredDifference)
	define("PRELU", asStored, prelu)
	define("ADD_N", reals, func(o *op) value { return o.Combine(graph.Add, o.args) })
	define("DIV", reals, func(o *op) value { return o.activated(o.Divide(o.args[0], o.args[1]), o.activationAt(0)) })
	define("FLOOR_DIV", reals, floorDivide)
	define("ATAN2", reals, atan2)
	define("CAST", asStored, func(o *op) value { return o.Convert(o.args[0], o.outputs[0].dtype) })
	define("BITCAST", asStored, func(o *op) value { return o.Bitcast(o.args[0], o.outputs[0].dtype) })
	define("SELECT_V2", moved, func(o *op) value { return o.Where(o.args[0], o.args[1], o.args[2]) })
	define("SELECT", moved, func(o *op) value {
		return o.Where(o.AlignedAt(o.args[0], o.args[1], 0), o.args[1], o.args[2])
	})
	for name, f := range map[string]func(*ops.Builder, value, value) value{
		"POW": (*ops.Builder).Pow, "FLOOR_MOD": (*ops.Builder).Modulo,
	} {
		define(name, reals, func(o *op) value { return f(o.Builder, o.args[0], o.args[1]) })
	}
	for name, scalarOp := range map[string]graph.ScalarOp{
		"MAXIMUM": graph.Maximum, "MINIMUM": graph.Minimum, "LOGICAL_AND": graph.And, "LOGICAL_OR": graph.Or,
		"BITWISE_XOR": graph.Xor, "RIGHT_SHIFT": graph.ShiftRight, "LOGICAL_NOT": graph.Not,
	} {
		define(name, moved, func(o *op) value { return o.Apply(scalarOp, o.args[:scalarOp.Arity()]...) })
	}
	for name, compare := range map[string]func(b *ops.Builder, x, y value) value{
		"EQUAL": (*ops.Builder).Equal, "NOT_EQUAL": (*ops.Builder).Differs,
		"LESS": (*ops.Builder).Less, "LESS_EQUAL": (*ops.Builder).AtMost,
		"GREATER":       func(b *ops.Builder, x, y value) value { return b.Less(y, x) },
		"GREATER_EQUAL": func(b *ops.Builder, x, y value) value { return b.AtMost(y, x) },
	} {
		define(name, asStored, func(o *op) value {
			if !o.inputs[0].isQuantized() {
				return compare(o.Builder, o.args[0], o.args[1])
			}
			const spareBits = 8
			return compare(o.Builder, o.inSteps(0, spareBits, 1), o.inSteps(1, spareBits, 1))
		})
	}
}

// inSteps returns input i in steps of a scale, with so many fractional bits.
func (o *op) inSteps(i, spareBits int, scale float64) value {
	return o.fixed.Scale(
		o.fixed.With(graph.ShiftLeft, o.centered(i), spareBits),
		fixed.Factor(o.inputs[i].scale()/scale),
	)
}

// aligned returns both inputs in steps of one scale, which are far finer than those of either.
func (o *op) aligned(spareBits int) (x, y value, scale float64) {
	scale = 2 * max(o.inputs[0].scale(), o.inputs[1].scale())
	return o.inSteps(0, spareBits, scale), o.inSteps(1, spareBits, scale), math.Ldexp(scale, -spareBits)
}

// result gives the node's codes for an int32 in steps of a scale.
func (o *op) result(x value, scale float64, a activation) value {
	return o.fixed.ToCodes(x, fixed.Factor(scale/o.outputs[0].scale()), o.codesWithin(a.bounds()))
}

func (o *op) sum(combine graph.ScalarOp) value {
	if !o.outputs[0].isQuantized() {
		return o.activated(o.Apply(combine, o.args[0], o.args[1]), o.activationAt(0))
	}
	x, y, scale := o.aligned([]int{1: 20, 2: 15}[o.args[0].DType.Size()])
	return o.result(o.Apply(combine, x, y), scale, o.activationAt(0))
}

func multiply(o *op) value {
	if !o.outputs[0].isQuantized() {
		return o.activated(o.Mul(o.args[0], o.args[1]), o.activationAt(0))
	}
	factor := single(single(o.inputs[0].scale()*o.inputs[1].scale()) / o.outputs[0].scale())
	return o.result(o.Mul(o.centered(0), o.centered(1)), factor*o.outputs[0].scale(), o.activationAt(0))
}

func squaredDifference(o *op) value {
	if !o.outputs[0].isQuantized() {
		difference := o.Sub(o.args[0], o.args[1])
		return o.Mul(difference, difference)
	}
	x, y, scale := o.aligned([]int{1: 7, 2: 0}[o.args[0].DType.Size()])
	difference := o.Sub(x, y)
	return o.result(o.Mul(difference, difference), scale*scale, linear)
}

func prelu(o *op) value {
	if !o.outputs[0].isQuantized() {
		return o.PRelu(o.args[0], o.args[1])
	}
	return o.bent(o.Mul(o.centered(0), o.centered(1)), o.inputs[1].scale())
}

// bent gives codes for the first input where that is not negative. Elsewhere it takes another int32 times a factor.
func (o *op) bent(otherwise value, factor float64) value {
	x, from, to := o.centered(0), o.inputs[0].scale(), o.outputs[0].scale()
	below := o.fixed.Scale(otherwise, fixed.Factor(single(single(from*factor)/to)))
	y := o.Where(o.fixed.With(graph.Less, x, 0), below, o.fixed.Scale(x, fixed.Factor(single(from/to))))
	return o.fixed.Narrow(o.fixed.With(graph.Add, y, o.outputs[0].zero()), codesOf(o.outputs[0]))
}

func floorDivide(o *op) value {
	x, y := o.args[0], o.args[1]
	if x.DType.IsFloat() {
		return o.Apply(graph.Floor, o.Div(x, y))
	}
	return o.Divide(o.Sub(x, o.Modulo(x, y)), y)
}

func atan2(o *op) value {
	y, x := o.args[0], o.args[1]
	origin := o.Scalar(x, 0)
	// A reciprocal tells the sign of a zero too.
	isNegative := func(v value) value { return o.Less(o.Add(v, o.Reciprocal(v)), origin) }
	angle := o.Apply(graph.Atan, o.Where(o.Equal(y, origin), y, o.Div(y, x)))
	halfTurn := o.Where(isNegative(y), o.Scalar(x, -math.Pi), o.Scalar(x, math.Pi))
	return o.Where(isNegative(x), o.Add(angle, halfTurn), angle)
}
