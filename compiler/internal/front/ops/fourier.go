package ops

import (
	"math"
	"math/bits"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// directLength is the longest transform that is one product with a table. Longer ones are split.
const directLength = 512

// phasors is a complex tensor. A nil imaginary part is zero.
type phasors struct{ re, im value }

func (z phasors) each(f func(value) value) phasors {
	if z.im == nil {
		return phasors{f(z.re), nil}
	}
	return phasors{f(z.re), f(z.im)}
}

func (b *Builder) conjugate(z phasors) phasors {
	if z.im == nil {
		return z
	}
	return phasors{z.re, b.Apply(graph.Neg, z.im)}
}

// complexProduct extends a real product to z and w, where w has both parts.
func (b *Builder) complexProduct(multiply func(x, y value) value, z, w phasors) phasors {
	re, im := multiply(z.re, w.re), multiply(z.re, w.im)
	if z.im == nil {
		return phasors{re, im}
	}
	return phasors{b.Sub(re, multiply(z.im, w.im)), b.Add(im, multiply(z.im, w.re))}
}

// roots adds a table whose element i is exp(-2 pi j power(i) / order). Those on the axes are exact.
func (b *Builder) roots(dtype tensor.DType, shape tensor.Shape, order int, power func(i int) int) phasors {
	cosine := func(quarters int) float64 {
		quarters %= 4 * order
		return math.Sin(math.Pi / 2 * float64(order-min(quarters, 4*order-quarters)) / float64(order))
	}
	return phasors{
		b.Table(dtype, shape, func(i int) float64 { return cosine(4 * power(i)) }),
		b.Table(dtype, shape, func(i int) float64 { return cosine(4*power(i) + order) }),
	}
}

func (b *Builder) rootMatrix(dtype tensor.DType, rows, columns, order int) phasors {
	return b.roots(dtype, tensor.Shape{rows, columns}, order, func(i int) int { return i / columns * (i % columns) })
}

// fourier returns the first bins of the discrete Fourier transform of each row of a matrix.
func (b *Builder) fourier(z phasors, bins int) phasors {
	length := z.re.Shape[1].Fix()
	if length <= directLength {
		return b.complexProduct(b.MatMul, z, b.rootMatrix(z.re.DType, length, bins, length))
	}
	factor := int(math.Sqrt(float64(length)))
	for length%factor != 0 {
		factor--
	}
	if factor == 1 {
		z = b.bluestein(z)
	} else {
		z = b.cooleyTukey(z, factor, length/factor)
	}
	return z.each(func(x value) value { return b.Part(x, 1, 0, bins) })
}

// inverseFourier is not divided by the length.
func (b *Builder) inverseFourier(z phasors) phasors {
	return b.conjugate(b.fourier(b.conjugate(z), z.re.Shape[1].Fix()))
}

// cooleyTukey transforms rows of length p*q by transforms of length p, a rotation, and transforms of length q.
func (b *Builder) cooleyTukey(z phasors, p, q int) phasors {
	count := z.re.Shape[0]
	transposed := func(z phasors, rows, columns int, shape ...any) phasors {
		return z.each(func(x value) value {
			return b.Shaped(b.Transpose(b.Shaped(x, count, rows, columns), 0, 2, 1), shape...)
		})
	}
	z = b.fourier(transposed(z, p, q, sym.Mul(count, q), p), p)
	z = z.each(func(x value) value { return b.Shaped(x, count, q, p) })
	z = b.complexProduct(b.Mul, z, b.rootMatrix(z.re.DType, q, p, p*q))
	return transposed(b.fourier(transposed(z, q, p, sym.Mul(count, p), q), q), p, q, count, p*q)
}

// bluestein transforms rows of any length, as a convolution with a chirp whose length is a power of two.
func (b *Builder) bluestein(z phasors) phasors {
	dtype, length := z.re.DType, z.re.Shape[1].Fix()
	padded := 1 << bits.Len(uint(2*length-2))
	chirp := b.roots(dtype, tensor.Shape{1, length}, 2*length, func(i int) int { return i * i })
	// Only the distances under length meet the signal, so what lies between them does not matter.
	square := func(i int) int { return min(i, padded-i) * min(i, padded-i) }
	kernel := b.conjugate(b.roots(dtype, tensor.Shape{1, padded}, 2*length, square))
	z = b.complexProduct(b.Mul, z, chirp).each(func(x value) value { return b.PadEnd(x, 1, sym.Of(padded)) })
	z = b.inverseFourier(b.complexProduct(b.Mul, b.fourier(z, padded), b.fourier(kernel, padded)))
	z = z.each(func(x value) value { return b.Scale(b.Part(x, 1, 0, length), 1/float64(padded)) })
	return b.complexProduct(b.Mul, z, chirp)
}
