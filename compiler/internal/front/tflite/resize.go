package tflite

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("RESIZE_NEAREST_NEIGHBOR", moved, func(o *op) value {
		x := o.args[0]
		for _, r := range o.resizings(0) {
			x = r.nearest(o, x)
		}
		return x
	})
	define("RESIZE_BILINEAR", moved, resizeBilinear)
}

// A resizing is that of one axis of an image.
type resizing struct {
	axis, in, out              int
	alignsCorners, isHalfPixel bool
}

func (o *op) resizings(cornersField int) (axes []resizing) {
	for i, size := range o.Sizes(o.Flat(o.args[1]))[:2] {
		r := resizing{
			1 + i,
			o.args[0].Shape[1+i].Fix(),
			size.Fix(),
			o.options.flag(cornersField),
			o.options.flag(cornersField + 1),
		}
		if r.in < 1 || r.out < 1 {
			graph.Failf("cannot resize %d pixels to %d", r.in, r.out)
		}
		axes = append(axes, r)
	}
	return axes
}

// spans returns the lengths whose ratio is the scale.
func (r resizing) spans() (in, out int) {
	if r.alignsCorners && r.out > 1 {
		return r.in - 1, r.out - 1
	}
	return r.in, r.out
}

func (r resizing) each(o *op, dtype tensor.DType, element func(i int) int) value {
	return o.Table(dtype, tensor.Shape{r.out}, func(i int) float64 { return float64(element(i)) })
}

// nearest finds its pixels in float32, as TensorFlow Lite does.
func (r resizing) nearest(o *op, x value) value {
	in, out := r.spans()
	scale, repeats := single(float64(in)/float64(out)), r.out%r.in == 0
	pixels := r.each(o, tensor.Int64, func(i int) int {
		place := float64(i)
		if r.isHalfPixel {
			place += 0.5
		}
		if place = single(place * scale); r.alignsCorners {
			place = math.Round(place)
		}
		pixel := min(int(place), r.in-1)
		repeats = repeats && pixel == i/(r.out/r.in)
		return pixel
	})
	if repeats {
		return o.Resample(x, ops.SizedAxes(x, []int{r.axis}, sym.Ints(r.out)), ops.Repeating)
	}
	return o.Take(x, r.axis, pixels)
}

func resizeBilinear(o *op) value {
	const cornersField = 2
	x := o.args[0]
	if !x.DType.IsFloat() {
		y := o.Cast(x, []tensor.DType{1: tensor.Int32, 2: tensor.Int64}[x.DType.Size()])
		for _, r := range o.resizings(cornersField) {
			y = r.blended(o, y)
		}
		return o.Cast(o.fixed.Halved(y, 2*placeBits), x.DType)
	}
	sampler := ops.Sampler{Mode: ops.Linear, Coordinates: ops.Asymmetric}
	if o.options.flag(cornersField) {
		sampler.Coordinates = ops.AlignCorners
	} else if o.options.flag(cornersField + 1) {
		sampler.Coordinates = ops.HalfPixel
	}
	return o.Resample(x, ops.SizedAxes(x, []int{1, 2}, o.Sizes(o.Flat(o.args[1]))), sampler)
}

// placeBits are the fractional bits of a place between the pixels of codes.
const placeBits = 10

// blended interpolates integers, and gives them with placeBits more.
func (r resizing) blended(o *op, x value) value {
	const one = 1 << placeBits
	in, out := r.spans()
	step := (one*in + out/2) / out
	place := func(i int) int {
		if r.isHalfPixel {
			return i*step + step/2 - one/2
		}
		return i * step
	}
	before := func(i int) int { return min(max(place(i)/one, 0), r.in-1) }
	first := o.Take(x, r.axis, r.each(o, tensor.Int64, before))
	second := o.Take(x, r.axis, r.each(o, tensor.Int64, func(i int) int { return min((place(i)+one-1)/one, r.in-1) }))
	shares := o.Along(r.each(o, x.DType, func(i int) int { return place(i) - one*before(i) }), r.axis, x.Rank())
	return o.Add(o.fixed.With(graph.Mul, first, one), o.Mul(o.Sub(second, first), shares))
}
