package passes

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// simplerMap computes a Map on its operands before they are repeated, and applies the scalar identities.
func simplerMap(b *graph.Builder, op graph.Map, v *graph.Value) *graph.Value {
	in := make([]*graph.Value, len(v.Node.Inputs))
	for i, operand := range v.Node.Inputs {
		in[i] = unrepeated(b, operand)
	}
	var result *graph.Value
	if single, ok := scalarOpOf(v); ok {
		result = applyIdentity(b, single, v.DType, in)
	}
	if result == nil {
		if slices.Equal(in, v.Node.Inputs) {
			return nil
		}
		result = b.Node(op, in...)[0]
	}
	return b.Broadcast(result, v.Shape)
}

func unrepeated(b *graph.Builder, v *graph.Value) *graph.Value {
	if _, repeated := graph.ProducedBy[graph.Broadcast](v); repeated {
		return unrepeated(b, v.Node.Inputs[0])
	}
	if _, ok := uniform(v); ok && !isSingle(v) {
		return b.Constant(sym.RowMajor(sym.Ones(v.Rank())).Select(v.Constant()))
	}
	return v
}

// applyIdentity returns a value that broadcasts to op(in...), or nil.
func applyIdentity(b *graph.Builder, op graph.ScalarOp, dtype tensor.DType, in []*graph.Value) *graph.Value {
	x, y := in[0], in[len(in)-1]
	if unit, commutes, ok := neutralElement(op, dtype); ok {
		if isExactly(y, unit) {
			return x
		}
		if commutes && isExactly(x, unit) {
			return y
		}
	}
	switch op {
	case graph.Neg, graph.Not:
		return unary(x, op)
	case graph.Div:
		return divideByPowerOfTwo(b, x, y)
	case graph.Pow:
		return smallPower(b, x, y)
	case graph.Cast:
		if source := unary(x, graph.Cast); source != nil && isRedundantCast(source.DType, x.DType, dtype) {
			return b.Cast(source, dtype)
		}
	case graph.Select:
		if isExactly(x, 1) || in[1] == in[2] {
			return in[1]
		}
		if isExactly(x, 0) {
			return in[2]
		}
		if condition := unary(x, graph.Not); condition != nil {
			return b.Apply(graph.Select, condition, in[2], in[1])
		}
	}
	return nil
}

// neutralElement returns the y for which op(x, y) is x. In a float sum that is -0, since -0 + 0 is 0.
func neutralElement(op graph.ScalarOp, dtype tensor.DType) (unit float64, commutes, ok bool) {
	switch op {
	case graph.Add:
		if dtype.IsFloat() {
			return math.Copysign(0, -1), true, true
		}
		return 0, true, true
	case graph.Or, graph.Xor:
		return 0, true, true
	case graph.Sub, graph.ShiftLeft, graph.ShiftRight:
		return 0, false, true
	case graph.Mul:
		return 1, true, true
	case graph.Div, graph.Pow:
		return 1, false, true
	case graph.And:
		return 1, true, dtype == tensor.Bool
	case graph.Maximum:
		return math.Inf(-1), true, true
	case graph.Minimum:
		return math.Inf(1), true, true
	}
	return 0, false, false
}

func divideByPowerOfTwo(b *graph.Builder, x, y *graph.Value) *graph.Value {
	divisor, ok := uniform(y)
	fraction, exponent := math.Frexp(divisor)
	if !ok || !x.DType.IsFloat() || math.Abs(fraction) != 0.5 || max(exponent, -exponent) > 120 {
		return nil
	}
	return b.Mul(x, b.Scalar(x, 1/divisor))
}

func smallPower(b *graph.Builder, x, y *graph.Value) *graph.Value {
	exponent, ok := uniform(y)
	switch {
	case !ok:
	case exponent == 2:
		return b.Mul(x, x)
	case exponent == 3:
		return b.Mul(b.Mul(x, x), x)
	case exponent == 4:
		square := b.Mul(x, x)
		return b.Mul(square, square)
	case exponent == -1 && x.DType.IsFloat():
		return b.Div(b.Scalar(x, 1), x)
	case exponent == 0.5:
		return halfPower(b, x)
	case exponent == -0.5:
		return b.Div(b.Scalar(x, 1), halfPower(b, x))
	}
	return nil
}

// halfPower mends the two places where a square root is no power: -0 and -inf.
func halfPower(b *graph.Builder, x *graph.Value) *graph.Value {
	root := b.Apply(graph.Sqrt, x)
	if isNotNegative(x) {
		return root
	}
	isLowest := b.Apply(graph.Equal, x, b.Scalar(x, math.Inf(-1)))
	return b.Apply(graph.Select, isLowest, b.Scalar(x, math.Inf(1)), b.Apply(graph.Abs, root))
}

// isRedundantCast reports whether casting by way of another type gives what a direct cast does.
func isRedundantCast(from, via, to tensor.DType) bool {
	switch {
	case from == tensor.Bool:
		return true
	case from.IsFloat():
		return via.IsFloat() && via.Size() > from.Size()
	case via.IsInteger():
		return via.Size() > from.Size() && (from.IsUnsigned() || !via.IsUnsigned())
	}
	// An integer by way of a float: a negative one saturates in a cast to uint64, and wraps in a direct one.
	return via.IsFloat() && !via.IsHalf() && via.Size() > from.Size() && to != tensor.Uint64
}
