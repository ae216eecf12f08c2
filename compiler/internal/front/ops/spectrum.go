package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// signalParts splits the last axis, which holds a real part or both parts.
func (b *Builder) signalParts(x value) phasors {
	last := AxisOf(-1, x.Rank())
	switch x.Shape[last].Fix() {
	case 1:
		return phasors{b.At(x, last, 0), nil}
	case 2:
		return phasors{b.At(x, last, 0), b.At(x, last, 1)}
	}
	failf("the last axis of %v must have extent 1 for a real signal or 2 for a complex one", x.Type)
	return phasors{}
}

// DFT is the discrete Fourier transform along an axis, which is cut or padded to a length. The last axis holds a real
// part or both parts. A one-sided transform gives, and its inverse takes, only the first half of the bins.
func (b *Builder) DFT(x value, axis, length int, inverse, oneSided bool) value {
	last := x.Rank() - 2
	z := b.signalParts(b.MoveAxis(x, axis, last))
	others := z.re.Shape[:last]
	z = z.each(func(x value) value { return b.PadEnd(b.Flatten(x, last), 1, sym.Of(length)) })
	var y value
	switch {
	case !inverse:
		y = b.spectrum(z, oneSided)
	case oneSided:
		y = b.stackLast(b.realInverse(z))
	default:
		z = b.inverseFourier(z)
		y = b.stackLast(z.re, z.im)
	}
	if inverse {
		y = b.Div(y, b.Scalar(y, float64(length)))
	}
	return b.MoveAxis(b.Reshape(y, slices.Concat(others, y.Shape[1:])), last, axis)
}

// spectrum transforms each row into [bins, 2].
func (b *Builder) spectrum(z phasors, oneSided bool) value {
	bins := z.re.Shape[1].Fix()
	if oneSided {
		bins = bins/2 + 1
	}
	z = b.fourier(z, bins)
	return b.stackLast(z.re, z.im)
}

// realInverse reads only the first half of each row. A bin there stands for its mirror image too, and so counts twice.
func (b *Builder) realInverse(z phasors) value {
	length := z.re.Shape[1].Fix()
	counts := b.Table(z.re.DType, tensor.Shape{length}, func(bin int) float64 {
		switch {
		case bin == 0 || 2*bin == length:
			return 1
		case 2*bin < length:
			return 2
		}
		return 0
	})
	return b.inverseFourier(z.each(func(x value) value { return b.Mul(x, counts) })).re
}

// STFT is the DFT of each frame of signals [batch, samples, parts], times a window that may be nil.
func (b *Builder) STFT(x, window value, length, hop int, oneSided bool) value {
	if hop < 1 || length < 1 || sym.Less(x.Shape[1], length) || window != nil && !sym.Equal(window.Count(), length) {
		failf("frames of %d samples, %d apart, do not fit the window or the signal %v", length, hop, x.Shape)
	}
	batch, frames := x.Shape[0], sym.Add(sym.Div(sym.Sub(x.Shape[1], length), hop), 1)
	samples := b.Add(b.Unsqueeze(b.Scale(b.Iota(frames), float64(hop)), 1), b.Iota(sym.Of(length)))
	y := b.spectrum(b.signalParts(x).each(func(x value) value {
		if x = b.Shaped(b.Gather(x, 1, samples), sym.Mul(batch, frames), length); window != nil {
			x = b.Mul(x, b.Flat(window))
		}
		return x
	}), oneSided)
	return b.Shaped(y, batch, frames, y.Shape[1], 2)
}
