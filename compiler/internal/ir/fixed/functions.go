package fixed

import (
	"context"
	"math"
	"math/bits"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Tabulated applies a function to 8-bit codes by way of a table. The function is built once, on all the codes.
func (b Builder) Tabulated(x value, function func(b *graph.Builder, codes value) value) value {
	all, lowest := tensor.New(x.DType, tensor.Shape{256}), CodesOf(x.DType, 0).Low
	for i := range all.Count() {
		all.SetInt(i, int64(lowest+i))
	}
	return b.Lookup(Evaluate(all, function), b.Centered(x, lowest))
}

// Evaluate returns what a function gives for a tensor.
func Evaluate(x *tensor.Tensor, function func(b *graph.Builder, x value) value) *tensor.Tensor {
	own := graph.NewBuilder("table", nil)
	g := own.Finish([]value{function(own, own.Input("x", sym.TypeOf(x.Type)))}, nil)
	results, err := interp.Run(context.Background(), g, []*tensor.Tensor{x})
	if err != nil {
		graph.Failf("%w", err)
	}
	return results[0]
}

func tableOf(dtype tensor.DType, count int, element func(i int) float64) *tensor.Tensor {
	table := tensor.New(dtype, tensor.Shape{count})
	low, high := graph.CodeRange(dtype)
	for i := range count {
		if x := math.Round(element(i)); !math.IsNaN(x) {
			table.SetFloat(i, min(max(x, low), high))
		}
	}
	return table
}

// Softmax takes 8-bit codes that are a step apart, and gives codes of a scale.
func (b Builder) Softmax(x value, axis int, step, scale float64, to Codes) value {
	const one, reciprocalBits = 1 << 31, 30
	powers := tableOf(tensor.Int32, 256, func(i int) float64 { return one * math.Exp(-step*float64(i)) })
	peak := b.Cast(b.Reduce(graph.Max, x, axis), tensor.Int32)
	each := b.Lookup(powers, b.Sub(peak, b.Cast(x, tensor.Int32)))
	// The sum has room for every term to be 1.
	room := max(12, bits.Len(uint(x.Shape[axis].Fix())))
	sum := b.Cast(b.Reduce(graph.Sum, b.Halved(each, room), axis), tensor.Int64)
	reciprocal := b.Div(b.Scalar(sum, math.Ldexp(1, 31-room+reciprocalBits)), sum)
	shares := b.Apply(graph.MulHigh, each, b.Cast(reciprocal, tensor.Int32), b.Scalar(each, 0))
	return b.ToCodes(shares, Factor(math.Ldexp(1/scale, 1-reciprocalBits)), to)
}

// Interpolated applies a function to 16-bit codes, held as int32, along straight lines between 513 samples. The
// function is given the place of a code from 0 for the lowest to 1 for the highest, and returns a code.
func (b Builder) Interpolated(x value, function func(place float64) float64) value {
	const pieces, pieceBits = 512, 7
	table := tableOf(tensor.Int16, pieces+1, func(i int) float64 {
		at := func(offset float64) float64 { return function((float64(i) + offset) / pieces) }
		if i == pieces {
			return at(0)
		}
		// Each line is moved by half of its error in the middle.
		start := math.Round(at(0))
		return start - math.Round((math.Round((at(1)+start)/2)-math.Round(at(0.5)))/2)
	})
	base, rise := b.between(table, b.With(graph.Add, x, 1<<15), pieceBits)
	return b.Add(base, b.With(graph.ShiftRight, b.With(graph.Add, rise, 1<<(pieceBits-1)), pieceBits))
}

// between returns the element of a table before a position with so many fractional bits, and the way from there to the
// position, in units of that fraction.
func (b Builder) between(table *tensor.Tensor, position value, fractionBits int) (base, rise value) {
	index := b.With(graph.ShiftRight, position, fractionBits)
	base = b.Cast(b.Lookup(table, index), tensor.Int32)
	slope := b.Sub(b.Cast(b.Lookup(table, b.With(graph.Add, index, 1)), tensor.Int32), base)
	return base, b.Mul(slope, b.With(graph.And, position, 1<<fractionBits-1))
}

// Softmax16 takes 16-bit codes that are a step apart, and gives int32 in which 2^15 stands for 1.
func (b Builder) Softmax16(x value, axis int, step float64) value {
	const one, span = 1 << 15, 10.0
	codes := CodesOf(tensor.Int16, 0)
	narrowed := func(x value) value { return b.Cast(b.Narrow(x, codes), tensor.Int32) }
	below := b.Sub(b.Cast(x, tensor.Int32), b.Cast(b.Reduce(graph.Max, x, axis), tensor.Int32))
	places := narrowed(b.With(graph.Add, b.Scale(below, Factor(step*(2*one-1)/span)), one-1))
	each := b.Interpolated(places, func(place float64) float64 { return one * math.Exp(span*(place-1)) })
	sum := b.Reduce(graph.Sum, each, axis)
	top := b.Scalar(sum, 14) // its highest bit
	for bit := 15; bit < 31; bit++ {
		top = b.Add(top, b.Cast(b.Apply(graph.LessEqual, b.Scalar(sum, math.Ldexp(1, bit)), sum), tensor.Int32))
	}
	normal := b.With(graph.ShiftRight, b.Apply(graph.ShiftLeft, sum, b.Sub(b.Scalar(sum, 30), top)), 13)
	normal = narrowed(b.fromHalves(normal, -3*one))
	reciprocal := b.Interpolated(normal, func(place float64) float64 { return one / (1 + place) })
	halves := b.Apply(graph.ShiftRight, b.Mul(each, reciprocal), b.With(graph.Sub, top, 1))
	return b.With(graph.Minimum, b.fromHalves(halves, 0), one-1)
}

// Sigmoid16 takes 16-bit codes, held as int32, that are a step apart. It gives int32 in which 2^15 stands for 1.
func (b Builder) Sigmoid16(x value, step float64) value {
	isNegative, share := b.sigmoidOfSize(x, step, 9, (1<<15-1)<<10)
	rest := b.Sub(b.Scalar(share, 1<<25-1), share)
	return b.With(graph.ShiftRight, b.With(graph.Add, b.Apply(graph.Select, isNegative, rest, share), 1<<9), 10)
}

// Tanh16 is like Sigmoid16.
func (b Builder) Tanh16(x value, step float64) value {
	isNegative, share := b.sigmoidOfSize(x, step, 8, (1<<16-1)<<8)
	share = b.With(graph.Sub, share, 1<<23)
	signed := b.Apply(graph.Select, isNegative, b.Apply(graph.Not, share), share)
	return b.With(graph.ShiftRight, b.With(graph.Add, signed, 1<<7), 8)
}

// sigmoidOfSize reads a table of the sigmoid at each 24th, at 3 * 4096 times the size of the input. With one fractional
// bit less, that is the sigmoid of twice the input.
func (b Builder) sigmoidOfSize(x value, step float64, fractionBits, most int) (isNegative, share value) {
	const samples = 256
	table := tableOf(tensor.Uint16, samples, func(i int) float64 { return 65536 / (1 + math.Exp(-float64(i)/24)) })
	factor, shift := step*3*4096, 0
	for ; factor <= 32767.0/2 && shift <= 30; shift++ {
		factor *= 2
	}
	x = b.With(graph.ShiftRight, b.With(graph.Add, b.With(graph.Mul, x, int(factor)), 1<<shift>>1), shift)
	size := b.Apply(graph.Abs, x)
	base, rise := b.between(table, size, fractionBits)
	share = b.Add(b.With(graph.ShiftLeft, base, fractionBits), rise)
	isWithin := b.With(graph.Less, size, (samples-1)<<fractionBits)
	return b.With(graph.Less, x, 0), b.Apply(graph.Select, isWithin, share, b.Scalar(share, float64(most)))
}
