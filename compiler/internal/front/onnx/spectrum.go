package onnx

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("DFT", 17, dft)
	define("STFT", 17, stft)
	define("HannWindow", 17, cosineWindow(0.5, 0.5, 0))
	define("HammingWindow", 17, cosineWindow(25.0/46, 21.0/46, 0))
	define("BlackmanWindow", 17, cosineWindow(0.42, 0.5, 0.08))
	define("MelWeightMatrix", 17, melWeightMatrix)
}

// signalParts splits the last axis, which holds a real part or both parts.
func (b *builder) signalParts(x value) phasors {
	last := axisOf(-1, x.Rank())
	switch x.Shape[last] {
	case 1:
		return phasors{b.at(x, last, 0), nil}
	case 2:
		return phasors{b.at(x, last, 0), b.at(x, last, 1)}
	}
	failf("the last axis of %v must have extent 1 for a real signal or 2 for a complex one", x.Type)
	return phasors{}
}

func dft(b *builder, n *node) value {
	x, axis := n.input(0), n.int("axis", 1)
	if n.opset >= 20 {
		if axis = -2; n.has(2) {
			axis = n.knownInt(2)
		}
	}
	last, inverse, oneSided := x.Rank()-2, n.flag("inverse", false), n.flag("onesided", false)
	if axis = axisOf(axis, x.Rank()); axis > last {
		failf("the last axis holds the real and imaginary parts, and cannot be transformed")
	}
	length := x.Shape[axis]
	switch {
	case n.has(1):
		length = n.knownInt(1)
	case inverse && oneSided:
		length = 2 * (length - 1)
	}
	if length < 1 {
		failf("the transform's length is %d", length)
	}
	z := b.signalParts(b.moveAxis(x, axis, last))
	others := z.re.Shape[:last]
	z = z.each(func(x value) value { return b.padEnd(b.flatten(x, last), 1, length) })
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
	return b.moveAxis(b.Reshape(y, slices.Concat(others, y.Shape[1:])), last, axis)
}

// spectrum transforms each row into [bins, 2].
func (b *builder) spectrum(z phasors, oneSided bool) value {
	bins := z.re.Shape[1]
	if oneSided {
		bins = bins/2 + 1
	}
	z = b.fourier(z, bins)
	return b.stackLast(z.re, z.im)
}

// realInverse reads only the first half of each row. A bin there stands for its mirror image too, and so counts twice.
func (b *builder) realInverse(z phasors) value {
	length := z.re.Shape[1]
	counts := b.table(z.re.DType, tensor.Shape{length}, func(bin int) float64 {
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

func stft(b *builder, n *node) value {
	x, hop, window := n.input(0), n.knownInt(1), n.optional(2)
	if x.Rank() == 2 {
		x = b.unsqueeze(x, 2) // as PyTorch exports a real signal
	}
	if x.Rank() != 3 {
		failf("the signal is %v, but needs rank 3", x.Type)
	}
	batch, length := x.Shape[0], x.Shape[1]
	switch {
	case n.has(3):
		length = n.knownInt(3)
	case window != nil:
		length = window.Count()
	}
	if hop < 1 || length < 1 || length > x.Shape[1] || window != nil && window.Count() != length {
		failf("frames of %d samples, %d apart, do not fit the window or the signal %v", length, hop, x.Shape)
	}
	frames := (x.Shape[1]-length)/hop + 1
	samples := b.Add(b.unsqueeze(b.scale(b.iota(frames), float64(hop)), 1), b.iota(length))
	y := b.spectrum(b.signalParts(x).each(func(x value) value {
		if x = b.reshape(b.Gather(x, 1, samples), batch*frames, length); window != nil {
			x = b.Mul(x, b.flat(window))
		}
		return x
	}), n.flag("onesided", true))
	return b.reshape(y, batch, frames, y.Shape[1], 2)
}

// generated converts a float64 table to the type that an attribute names.
func (b *builder) generated(n *node, table value, attribute string, fallback tensor.DType) value {
	dtype := n.dtype(attribute, fallback)
	n.declare(0, dtype)
	return b.convert(table, dtype)
}

func cosineWindow(a0, a1, a2 float64) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		size := n.knownInt(0)
		period := size
		if !n.flag("periodic", true) {
			period = max(size-1, 1)
		}
		return b.generated(n, b.table(tensor.Float64, tensor.Shape{size}, func(i int) float64 {
			angle := 2 * math.Pi * float64(i) / float64(period)
			return a0 - a1*math.Cos(angle) + a2*math.Cos(2*angle)
		}), "output_datatype", tensor.Float32)
	}
}

// melWeightMatrix gives each band a triangle, whose corners are whole bins at equal steps of the mel scale.
func melWeightMatrix(b *builder, n *node) value {
	bands, length, rate := n.knownInt(0), n.knownInt(1), n.knownFloat(2)
	if rate <= 0 {
		failf("the sample rate is %v", rate)
	}
	low, high := math.Log1p(n.knownFloat(3)/700), math.Log1p(n.knownFloat(4)/700)
	corner := func(i int) float64 {
		hertz := 700 * math.Expm1(low+(high-low)*float64(i)/float64(bands+2))
		return math.Floor(float64(length+1) * hertz / rate)
	}
	return b.generated(n, b.table(tensor.Float64, tensor.Shape{length/2 + 1, bands}, func(i int) float64 {
		bin, band := float64(i/bands), i%bands
		switch left, peak, right := corner(band), corner(band+1), corner(band+2); {
		case bin == peak:
			return 1
		case bin > left && bin < peak:
			return (bin - left) / (peak - left)
		case bin > peak && bin < right:
			return (right - bin) / (right - peak)
		}
		return 0
	}), "output_datatype", tensor.Float32)
}
