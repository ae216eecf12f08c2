package ops

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Modulo returns the remainder that has the divisor's sign.
func (b *Builder) Modulo(x, y value) value {
	rest, zero := b.Apply(graph.Rem, x, y), b.Scalar(x, 0)
	opposed := b.Both(b.Differs(rest, zero), b.Apply(graph.Xor, b.Less(rest, zero), b.Less(y, zero)))
	return b.Where(opposed, b.Add(rest, y), rest)
}

// Sign leaves zero and NaN as they are.
func (b *Builder) Sign(x value) value {
	zero := b.Scalar(x, 0)
	return b.Where(b.Less(zero, x), b.Scalar(x, 1), b.Where(b.Less(x, zero), b.Integer(x.DType, -1), x))
}

// Divisor returns y, and fails the run if an integer would be divided by zero.
func (b *Builder) Divisor(x, y value) value {
	if !y.DType.IsInteger() || x.Shape.IsEmpty() {
		return y
	}
	isValid := b.Differs(y, b.Scalar(y, 0))
	checked := b.Checked(y, isValid, graph.ZeroDivisor)
	if checked == y || x.Shape.IsConst() {
		return checked
	}
	isEmpty := b.Equal(b.Number(x.Count()), b.Number(sym.Int{}))
	return b.Checked(y, b.Apply(graph.Or, isValid, isEmpty), graph.ZeroDivisor)
}

// InFloats computes f on floats, and converts back if x holds integers.
func (b *Builder) InFloats(x value, f func(value) value) value {
	if x.DType.IsFloat() {
		return f(x)
	}
	return b.Cast(f(b.Cast(x, tensor.Float64)), x.DType)
}

// Erf is the error function. It also takes integers.
func (b *Builder) Erf(x value) value {
	return b.InFloats(x, func(x value) value { return b.Apply(graph.Erf, x) })
}

// Reciprocal returns 1/x.
func (b *Builder) Reciprocal(x value) value { return b.Div(b.Scalar(x, 1), x) }

// Divide is Div with a checked Divisor.
func (b *Builder) Divide(x, y value) value { return b.Div(x, b.Divisor(x, y)) }

// Average returns the mean of the terms, element by element.
func (b *Builder) Average(terms []value) value {
	sum := b.Combine(graph.Add, terms)
	return b.Div(sum, b.Scalar(sum, float64(len(terms))))
}

// Power raises x to a fixed power.
func (b *Builder) Power(x value, exponent float64) value { return b.Pow(x, b.Scalar(x, exponent)) }

// Pow has the base's type. The powers that normalisations and GELU use become products, which have vector forms.
func (b *Builder) Pow(x, y value) value {
	if exponent := y.Constant(); exponent != nil && exponent.Count() == 1 {
		x = b.WithRank(x, y.Rank())
		switch power := exponent.Float(0); {
		case power == 1:
			return x
		case power == 2:
			return b.Mul(x, x)
		case power == 3:
			return b.Mul(b.Mul(x, x), x)
		case power == 0.5 && x.DType.IsFloat():
			return b.Apply(graph.Sqrt, x)
		}
	}
	switch {
	case x.DType.IsInteger() && y.DType.IsInteger():
		if x.DType == y.DType {
			return b.Apply(graph.Pow, x, y)
		}
		return b.Cast(b.Apply(graph.Pow, b.Cast(x, tensor.Int64), b.Cast(y, tensor.Int64)), x.DType)
	case x.DType.IsFloat() && holdsExactly(x.DType, y):
		return b.Apply(graph.Pow, x, b.Cast(y, x.DType))
	}
	// A rounded exponent would be even where it was odd, or whole where it was not.
	base := b.Cast(x, tensor.Float64)
	power := b.Apply(graph.Pow, base, b.Cast(y, tensor.Float64))
	if y.DType.IsInteger() && y.DType.Size() == 8 {
		isOdd := b.Cast(b.Apply(graph.And, y, b.Scalar(y, 1)), tensor.Bool)
		isNegative := b.Less(b.Bitcast(base, tensor.Int64), b.Integer(tensor.Int64, 0))
		power = b.Where(b.Both(isOdd, isNegative), b.Apply(graph.Neg, b.Apply(graph.Abs, power)), power)
	}
	return b.Cast(power, x.DType)
}

// holdsExactly reports whether a float type holds whatever y may be.
func holdsExactly(dtype tensor.DType, y value) bool {
	if contents := y.Constant(); contents != nil && contents.Count() == 1 {
		exponent := contents.Float(0)
		return math.Abs(exponent) < 1<<24 && tensor.Scalar(dtype, exponent).Float(0) == exponent
	}
	return y.DType == dtype || y.DType.Size() < dtype.Size()
}
