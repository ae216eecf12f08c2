// Package fixed spells quantised arithmetic in integers alone, so that it gives the same bits on every target and needs
// no floating point. It rounds as TensorFlow Lite's reference kernels do.
package fixed

import (
	"math"
	"math/bits"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// A Multiplier stands for Fraction / 2^31 * 2^Exponent.
type Multiplier struct {
	Fraction int32
	Exponent int
}

// MultiplierOf returns the nearest multiplier. Its fraction is at least a half in size.
func MultiplierOf(factor float64) Multiplier {
	const half, leastExponent, mostExponent = 1 << 30, -31, 30
	fraction, exponent := math.Frexp(factor)
	rounded := math.Round(fraction * 2 * half)
	if math.Abs(rounded) == 2*half {
		rounded, exponent = rounded/2, exponent+1
	}
	switch {
	case math.IsNaN(factor) || math.IsInf(factor, 0) || exponent > mostExponent:
		graph.Failf("its scales ask for a factor of %g", factor)
	case factor == 0 || exponent < leastExponent:
		return Multiplier{half, leastExponent} // which takes every int32 to 0
	}
	return Multiplier{int32(rounded), exponent}
}

// Factors is multipliers in a shape that broadcasts. If there are several, they are positive.
type Factors struct {
	List  []Multiplier
	Shape tensor.Shape
	Rounding
}

// Rounding says how a product becomes a whole number.
type Rounding int

// The roundings.
const (
	Twice      Rounding = iota // the product with the fraction upwards, and then the shift away from zero
	TiesAway                   // once, from zero
	TiesToEven                 // once
)

// Factor returns the one multiplier for all elements.
func Factor(factor float64) Factors { return Factors{List: []Multiplier{MultiplierOf(factor)}} }

// Codes describes the integers that a result is stored as.
type Codes struct {
	DType     tensor.DType
	Zero      int
	Low, High int
}

// CodesOf returns all the codes of a type.
func CodesOf(dtype tensor.DType, zero int) Codes {
	low, high := graph.CodeRange(dtype)
	return Codes{dtype, zero, int(low), int(high)}
}

type value = *graph.Value

// Builder adds fixed-point arithmetic to a graph's builder.
type Builder struct{ *graph.Builder }

// With applies a binary operator to x and a number.
func (b Builder) With(op graph.ScalarOp, x value, number int) value {
	return b.Apply(op, x, b.Scalar(x, float64(number)))
}

// Centered returns codes as int32, less their zero point.
func (b Builder) Centered(codes value, zero int) value {
	return b.With(graph.Sub, b.Cast(codes, tensor.Int32), zero)
}

func (b Builder) each(f Factors, dtype tensor.DType, of func(Multiplier) int) value {
	t := tensor.New(dtype, f.Shape)
	for i, m := range f.List {
		t.SetInt(i, int64(of(m)))
	}
	return b.Constant(t)
}

func (f Factors) any(holds func(Multiplier) bool) bool { return slices.ContainsFunc(f.List, holds) }

// Scale multiplies an int32 or an int64, and gives an int32.
func (b Builder) Scale(x value, f Factors) value { return b.scale(x, f, 0, true) }

// ToCodes is Scale that adds a zero point, and gives the nearest code.
func (b Builder) ToCodes(x value, f Factors, to Codes) value {
	return b.Narrow(b.scale(x, f, to.Zero, to.Low < to.Zero), to)
}

// Narrow returns the code that is nearest to an int32.
func (b Builder) Narrow(x value, to Codes) value {
	all := CodesOf(to.DType, 0)
	if to.Low > all.Low {
		x = b.With(graph.Maximum, x, to.Low)
	}
	if to.High < all.High {
		x = b.With(graph.Minimum, x, to.High)
	}
	if to.DType == tensor.Int32 {
		return x
	}
	return b.Saturate(x, to.DType)
}

// scale adds an offset too. It is a few steps shorter where no negative result is kept.
func (b Builder) scale(x value, f Factors, offset int, keepsNegatives bool) value {
	switch {
	case x.DType == tensor.Int64:
		return b.With(graph.Add, b.scaleLong(x, f), offset)
	case f.Rounding != Twice:
		return b.scaleOnce(x, f, offset)
	}
	x = b.Apply(graph.ShiftLeft, x, b.each(f, x.DType, func(m Multiplier) int { return max(m.Exponent, 0) }))
	product, _ := b.timesFraction(x, f)
	if !f.any(func(m Multiplier) bool { return m.Exponent < 0 }) {
		return b.With(graph.Add, product, offset)
	}
	shifts, nudged := b.each(f, x.DType, func(m Multiplier) int { return -m.Exponent - 1 }), product
	if keepsNegatives {
		nudged = b.Add(product, b.With(graph.ShiftRight, product, 31))
	}
	rounded := b.fromHalves(b.Apply(graph.ShiftRight, nudged, shifts), offset)
	if !f.any(func(m Multiplier) bool { return m.Exponent >= 0 }) {
		return rounded
	}
	return b.Apply(graph.Select, b.With(graph.Less, shifts, 0), b.With(graph.Add, product, offset), rounded)
}

// timesFraction rounds ties up. It also returns the product's 32 fractional bits.
func (b Builder) timesFraction(x value, f Factors) (product, rest value) {
	// Twice the fraction wraps in 32 bits, and the addend makes up for that.
	doubled, addend := b.each(f, x.DType, func(m Multiplier) int { return int(2 * m.Fraction) }), b.Scalar(x, 0)
	if wraps := (int(f.List[0].Fraction) + 1<<30) >> 31; wraps != 0 {
		addend = b.With(graph.Mul, x, wraps)
	}
	return b.Apply(graph.MulHigh, x, doubled, addend), b.Mul(x, doubled)
}

// fromHalves rounds ties up, and adds an offset.
func (b Builder) fromHalves(halves value, offset int) value {
	return b.With(graph.ShiftRight, b.With(graph.Add, halves, 2*offset+1), 1)
}

func (b Builder) scaleOnce(x value, f Factors, offset int) value {
	if f.any(func(m Multiplier) bool { return m.Exponent >= 0 }) {
		// What would overflow is far past any code.
		lefts := b.each(f, x.DType, func(m Multiplier) int { return min(max(m.Exponent+1, 0), 30) })
		most := b.Apply(graph.ShiftRight, b.Scalar(x, math.MaxInt32-1), lefts)
		x = b.Apply(
			graph.ShiftLeft,
			b.Apply(graph.Maximum, b.Apply(graph.Minimum, x, most), b.Apply(graph.Neg, most)),
			lefts,
		)
	}
	product, rest := b.timesFraction(x, f)
	floor := b.Add(product, b.With(graph.ShiftRight, rest, 31))
	shifts := b.each(f, x.DType, func(m Multiplier) int { return max(-m.Exponent-1, 0) })
	halves := b.Apply(graph.ShiftRight, floor, shifts)
	// A fraction with more significant bits gives a tie only in results of 2^16 and more.
	canTie := func(m Multiplier) bool { return bits.TrailingZeros32(uint32(m.Fraction)) > 31-17 }
	if !f.any(canTie) {
		return b.fromHalves(halves, offset)
	}
	isExact := b.Apply(
		graph.And,
		b.With(graph.Equal, rest, 0),
		b.Apply(graph.Equal, b.Apply(graph.ShiftLeft, halves, shifts), floor),
	)
	goesDown := b.With(graph.Less, halves, 0)
	if f.Rounding == TiesToEven {
		goesDown = b.With(graph.Equal, b.With(graph.And, halves, 2), 0)
	}
	return b.fromHalves(b.Sub(halves, b.Cast(b.Apply(graph.And, isExact, goesDown), tensor.Int32)), offset)
}

// scaleLong takes sums of up to 48 bits. It rounds ties up, and to round twice it rounds the fraction to 15 bits first.
func (b Builder) scaleLong(x value, f Factors) value {
	const most = 1<<15 - 1
	product := b.Mul(x, b.each(f, x.DType, func(m Multiplier) int { return min((int(m.Fraction)+1<<15)>>16, most) }))
	if f.Rounding != Twice {
		fractions := b.each(f, x.DType, func(m Multiplier) int { return int(m.Fraction) })
		low := b.With(graph.ShiftRight, b.Mul(b.With(graph.And, x, 1<<16-1), fractions), 16)
		product = b.Add(b.Mul(b.With(graph.ShiftRight, x, 16), fractions), low)
	}
	halves := b.Apply(graph.ShiftRight, product, b.each(f, x.DType, func(m Multiplier) int {
		if m.Exponent > 14 {
			graph.Failf("its scales ask for a factor of 2^%d", m.Exponent)
		}
		return 14 - m.Exponent
	}))
	return b.Cast(b.fromHalves(halves, 0), tensor.Int32)
}

// Divided divides by positive numbers, and rounds ties away from zero.
func (b Builder) Divided(x, divisor value) value {
	half := b.With(graph.ShiftRight, divisor, 1)
	return b.Div(b.Apply(graph.Select, b.With(graph.Less, x, 0), b.Sub(x, half), b.Add(x, half)), divisor)
}

// Halved divides by 2 so many times, and rounds ties away from zero.
func (b Builder) Halved(x value, times int) value {
	if times <= 0 {
		return b.With(graph.ShiftLeft, x, -times)
	}
	nudged := b.Add(x, b.With(graph.ShiftRight, x, 8*x.DType.Size()-1))
	return b.fromHalves(b.With(graph.ShiftRight, nudged, times-1), 0)
}
