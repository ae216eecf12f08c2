package fixed

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// A Term is integers times constants, which broadcast.
type Term struct {
	Value  value
	Most   float64 // that an element's size can be
	Factor *tensor.Tensor
}

// Linear is a sum of terms and an offset, in steps of some 8-bit codes.
type Linear struct {
	Terms  []Term // the first should be the largest
	Offset *tensor.Tensor
}

const (
	// From this unit up, a whole number that float32 cannot hold is past every code.
	finestUnit = 1.0 / (1 << 15)
	// An offset that a term's own unit gives this well needs no finer one. A bias of int32 is no better.
	closeEnough = 1.0 / 32
	mostSteps   = 1 << 21 // for the first term
	mostOfRest  = 1 << 13 // steps, for all but the first term
	mostOfFirst = 1 << 30 // units
	mostOfACode = 255
)

// Nearest returns the whole number of steps that is nearest to a sum, with ties to even, or nil if its constants are
// out of all proportion. Beyond the reach of 8 bits, only the sign is right.
//
// It adds the terms up as int32, in a unit that is the first's factor over a power of two. One exact product then turns
// units into steps. With usesFloats that is a RoundedProduct, which gives the same.
func (b Builder) Nearest(l Linear, usesFloats bool) value {
	shapes := []sym.Shape{sym.Ints(l.Offset.Shape...)}
	for _, t := range l.Terms {
		shapes = append(shapes, sym.Ints(t.Factor.Shape...))
	}
	common, _ := sym.Broadcast(shapes...) // they all broadcast to the sum
	c := channels{b, common.Fix()}
	offsets, first := c.spread(l.Offset), c.spread(l.Terms[0].Factor)
	factors, rests := [][]float64{first}, slices.Clone(offsets)
	for _, t := range l.Terms[1:] {
		factors = append(factors, c.spread(t.Factor))
	}
	isCoarse, tolerance := len(l.Terms) == 1, closeEnough
	if l.Terms[0].Most <= mostOfACode { // codes have few values, so an error would not average out
		tolerance = finestUnit
	}
	for i, factor := range first {
		rests[i] = math.Abs(rests[i])
		for t := 1; t < len(factors); t++ {
			rests[i] += math.Abs(factors[t][i]) * min(l.Terms[t].Most, mostOfACode)
		}
		if !(rests[i] < mostOfRest && math.Abs(factor) < mostOfRest) {
			return nil
		}
		isCoarse = isCoarse &&
			(math.Abs(factor) < finestUnit || math.Abs(math.Remainder(offsets[i], factor)) < tolerance)
	}
	units, shifts := make([]float64, len(first)), make([]float64, len(first))
	for i, factor := range first {
		const mostShift = 31
		_, exponent := math.Frexp(max(math.Abs(factor)/finestUnit, math.Ldexp(1, -mostShift)))
		if shifts[i] = float64(exponent - 1); isCoarse {
			shifts[i] = min(shifts[i], 0)
		}
		units[i] = max(math.Abs(factor)/math.Exp2(shifts[i]), finestUnit)
	}
	inUnits := func(steps []float64) value {
		return c.each(func(i int) float64 { return math.Round(steps[i] / units[i]) })
	}
	perUnit := c.constant(tensor.Float32, func(i int) float64 { return units[i] })
	lead, most := c.shifted(l.Terms[0], shifts, first)
	const exactInFloats = 1 << 24
	if usesFloats && len(l.Terms) == 1 && most+slices.Max(rests)/slices.Min(units) < exactInFloats {
		// Some kernels have their sums in floats already.
		return b.RoundedProduct(b.Add(b.Cast(lead, tensor.Float32), b.Cast(inUnits(offsets), tensor.Float32)), perUnit)
	}
	sum := b.Add(lead, inUnits(offsets))
	for t := 1; t < len(factors); t++ {
		x := b.Cast(l.Terms[t].Value, tensor.Int32)
		if l.Terms[t].Most <= mostOfACode {
			sum = b.Add(sum, b.Mul(x, inUnits(factors[t])))
			continue
		}
		scaled := b.Scale(
			c.signed(x, factors[t]),
			c.factors(TiesAway, func(i int) float64 { return factors[t][i] / units[i] }),
		)
		sum = b.Add(sum, c.within(scaled, c.each(func(int) float64 { return mostOfFirst / float64(2*len(factors)) })))
	}
	if !usesFloats {
		return b.Scale(sum, c.factors(TiesToEven, func(i int) float64 { return units[i] }))
	}
	return b.RoundedProduct(b.Cast(sum, tensor.Float32), perUnit)
}

// channels makes constants in the shape that all those of a sum have together.
type channels struct {
	Builder
	shape tensor.Shape
}

func (c channels) spread(t *tensor.Tensor) []float64 {
	own := append(slices.Repeat(tensor.Shape{1}, len(c.shape)-t.Rank()), t.Shape...)
	t = sym.RowMajor(sym.Ints(own...)).Broadcast(sym.Ints(c.shape...)).Select(t.Reshaped(own))
	numbers := make([]float64, t.Count())
	for i := range numbers {
		numbers[i] = t.Float(i)
	}
	return numbers
}

func (c channels) each(of func(i int) float64) value { return c.constant(tensor.Int32, of) }

// constant is a scalar if that will do.
func (c channels) constant(dtype tensor.DType, of func(i int) float64) value {
	t, isUniform := tensor.New(dtype, c.shape), true
	for i := range t.Count() {
		t.SetFloat(i, of(i))
		isUniform = isUniform && of(i) == of(0)
	}
	if isUniform {
		t = tensor.Scalar(dtype, of(0))
	}
	return c.Constant(t)
}

func (c channels) factors(rounding Rounding, of func(i int) float64) Factors {
	f := Factors{Shape: c.shape, Rounding: rounding}
	for i := range c.shape.Count() {
		f.List = append(f.List, MultiplierOf(math.Abs(of(i))))
	}
	if !f.any(func(m Multiplier) bool { return m != f.List[0] }) {
		f.List, f.Shape = f.List[:1], nil
	}
	return f
}

func (c channels) signed(x value, factors []float64) value {
	if slices.Min(factors) >= 0 {
		return x
	}
	return c.Mul(x, c.each(func(i int) float64 { return math.Copysign(1, factors[i]) }))
}

func (c channels) within(x, most value) value {
	return c.Apply(graph.Maximum, c.Apply(graph.Minimum, x, most), c.Apply(graph.Neg, most))
}

// shifted multiplies a term by powers of two, with the signs of its factors. It returns a bound for the result too.
func (c channels) shifted(t Term, shifts, factors []float64) (x value, most float64) {
	x = c.Cast(t.Value, tensor.Int32)
	limit := func(i int) float64 {
		return math.Floor(min(mostOfFirst/math.Exp2(max(shifts[i], 0)), mostSteps/math.Abs(factors[i])))
	}
	isWithin := true
	for i := range shifts {
		isWithin = isWithin && t.Most <= limit(i)
	}
	if !isWithin {
		x = c.within(x, c.each(limit))
	}
	if x = c.signed(x, factors); slices.Max(shifts) > 0 {
		x = c.Apply(graph.ShiftLeft, x, c.each(func(i int) float64 { return max(shifts[i], 0) }))
	}
	if slices.Min(shifts) < 0 {
		x = c.Apply(graph.ShiftRight, x, c.each(func(i int) float64 { return max(-shifts[i], 0) }))
	}
	return x, t.Most * math.Exp2(slices.Max(shifts))
}
