package onnx

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("DFT", 17, dft)
	define("STFT", 17, stft)
	define("HannWindow", 17, cosineWindow(0.5, 0.5, 0))
	define("HammingWindow", 17, cosineWindow(25.0/46, 21.0/46, 0))
	define("HammingWindow", 29, func(b *builder, n *node) value {
		return cosineWindow(n.float("alpha", 0.54), n.float("beta", 0.46), 0)(b, n)
	})
	define("BlackmanWindow", 17, cosineWindow(0.42, 0.5, 0.08))
	define("MelWeightMatrix", 17, melWeightMatrix)
}

func dft(b *builder, n *node) value {
	x, axis := n.input(0), n.int("axis", 1)
	if n.opset >= 20 {
		if axis = -2; n.has(2) {
			axis = n.knownInt(2)
		}
	}
	last, inverse, oneSided := x.Rank()-2, n.flag("inverse", false), n.flag("onesided", false)
	if axis = ops.AxisOf(axis, x.Rank()); axis > last {
		failf("the last axis holds the real and imaginary parts, and cannot be transformed")
	}
	var length int
	if n.has(1) {
		length = n.knownInt(1)
	} else if length = x.Shape[axis].Fix(); inverse && oneSided {
		length = 2 * (length - 1)
	}
	if length < 1 {
		failf("the transform's length is %d", length)
	}
	return b.DFT(x, axis, length, inverse, oneSided)
}

func stft(b *builder, n *node) value {
	x, hop, window := n.input(0), n.knownInt(1), n.optional(2)
	if x.Rank() == 2 {
		x = b.Unsqueeze(x, 2) // as PyTorch exports a real signal
	}
	if x.Rank() != 3 {
		failf("the signal is %v, but needs rank 3", x.Type)
	}
	length := x.Shape[1]
	switch {
	case n.has(3):
		length = sym.Of(n.knownInt(3))
	case window != nil:
		length = window.Count()
	}
	return b.STFT(x, window, length.Fix(), hop, n.flag("onesided", true))
}

// generated converts a float64 table to the type that an attribute names.
func generated(b *builder, n *node, table value, attribute string, fallback tensor.DType) value {
	dtype := n.dtype(attribute, fallback)
	n.declare(0, dtype)
	return b.Convert(table, dtype)
}

func cosineWindow(a0, a1, a2 float64) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		size := n.knownInt(0)
		period := size
		if !n.flag("periodic", true) {
			period = max(size-1, 1)
		}
		return generated(b, n, b.Table(tensor.Float64, tensor.Shape{size}, func(i int) float64 {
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
	return generated(b, n, b.Table(tensor.Float64, tensor.Shape{length/2 + 1, bands}, func(i int) float64 {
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
