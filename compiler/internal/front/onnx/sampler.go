package onnx

import (
	"cmp"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// sampler resizes a tensor one axis at a time, with tables of places and weights that it computes while importing.
type sampler struct {
	mode, coordinates string
	rounding          string // empty before opset 11
	sharpness         float64
	excludeOutside    bool
	antialias         bool
	outside           float64 // stands where a crop leaves the input
}

func (s sampler) crops() bool { return s.coordinates == "tf_crop_and_resize" }

func (s sampler) resample(b *builder, x value, axes []resizedAxis) value {
	axes = slices.DeleteFunc(axes, func(a resizedAxis) bool { return a.in == a.out && a.scale == 1 && a.from == 0 && a.to == 1 })
	for _, a := range axes {
		checkTable(tensor.Shape{a.out})
	}
	// The last axis is the dearest to gather along, so it goes where the tensor is smallest.
	slices.SortFunc(axes, func(p, q resizedAxis) int { return cmp.Or(cmp.Compare(p.scale, q.scale), q.axis-p.axis) })
	if s.mode == "nearest" {
		x = s.pickNearest(b, x, axes)
	} else {
		x = s.interpolateAll(b, x, axes)
	}
	if s.crops() {
		for _, a := range axes {
			leaves := b.table(tensor.Bool, tensor.Shape{a.out}, func(i int) float64 {
				place := source[float32](s.coordinates, a, i)
				return float64(max(-place, place-float32(a.in-1), 0))
			})
			x = b.where(b.along(leaves, a.axis, x.Rank()), b.Scalar(x, s.outside), x)
		}
	}
	return x
}

// source returns the place in the input that output i stands for.
func source[F float32 | float64](coordinates string, a resizedAxis, i int) F {
	place, scale, in, out := F(i), F(a.scale), F(a.in), F(a.out)
	switch coordinates {
	case "asymmetric":
		return place / scale
	case "tf_half_pixel_for_nn":
		return (place + 0.5) / scale
	case "half_pixel_symmetric":
		return in/2*(1-out/(scale*in)) + (place+0.5)/scale - 0.5
	case "align_corners":
		return place * (in - 1) / max(out-1, 1)
	case "pytorch_half_pixel":
		if a.out == 1 {
			return 0
		}
	case "tf_crop_and_resize":
		if a.out == 1 {
			return F(a.from+a.to) / 2 * (in - 1)
		}
		return F(a.from)*(in-1) + place*F(a.to-a.from)*(in-1)/(out-1)
	}
	return (place+0.5)/scale - 0.5
}

// nearest rounds a place that is computed in float32, so that near-ties fall as in the frameworks that train models.
func (s sampler) nearest(a resizedAxis, i int) int {
	place := float64(source[float32](s.coordinates, a, i))
	switch {
	case s.rounding == "round_prefer_floor":
		place = math.Ceil(place - 0.5)
	case s.rounding == "round_prefer_ceil":
		place = math.Floor(place + 0.5)
	case s.rounding == "ceil", s.rounding == "" && a.scale < 1:
		place = math.Ceil(place)
	}
	return min(max(int(math.Floor(place)), 0), a.in-1)
}

func (s sampler) pickNearest(b *builder, x value, axes []resizedAxis) value {
	factors := slices.Repeat([]int{1}, x.Rank())
	for _, a := range axes {
		factor := a.out / max(a.in, 1)
		repeats := factor*a.in == a.out
		places := b.table(tensor.Int64, tensor.Shape{a.out}, func(i int) float64 {
			place := s.nearest(a, i)
			repeats = repeats && place == i/factor
			return float64(place)
		})
		if repeats {
			factors[a.axis] = factor
		} else {
			x = b.take(x, a.axis, places)
		}
	}
	return b.repeatAxes(x, factors, 1)
}

func (s sampler) interpolateAll(b *builder, x value, axes []resizedAxis) value {
	return b.inFloats(x, func(y value) value {
		for _, a := range axes {
			y = s.interpolate(b, y, a)
		}
		if x.DType.IsFloat() {
			return y
		}
		low, high := graph.CodeRange(x.DType)
		return b.clamp(b.Apply(graph.Round, y), low, high)
	})
}

func (s sampler) interpolate(b *builder, x value, a resizedAxis) value {
	const maxUnrolledTaps = 4
	places, weights := s.taps(b, a, x.DType)
	taps := places.Shape[0]
	if taps > maxUnrolledTaps {
		shape := slices.Concat(weights.Shape, slices.Repeat(tensor.Shape{1}, x.Rank()-1-a.axis))
		return b.squeeze(b.Reduce(graph.Sum, b.Mul(b.Gather(x, a.axis, places), b.Reshape(weights, shape)), a.axis), a.axis)
	}
	term := func(tap int) value {
		picked := b.take(x, a.axis, b.squeeze(b.Narrow(places, 0, tap, 1), 0))
		return b.Mul(picked, b.along(b.Narrow(weights, 0, tap, 1), a.axis, x.Rank()))
	}
	sum := term(0)
	for tap := 1; tap < taps; tap++ {
		sum = b.Add(sum, term(tap))
	}
	return sum
}

// taps returns two tables [tap, output]: the places that each output reads, and their weights.
func (s sampler) taps(b *builder, a resizedAxis, dtype tensor.DType) (places, weights value) {
	radius, narrowing := 1.0, 1.0
	if s.mode == "cubic" {
		radius = 2
	}
	if s.antialias && a.out > 0 {
		narrowing = min(a.scale, 1)
	}
	half := int(math.Ceil(radius / narrowing))
	shape := tensor.Shape{2 * half, a.out}
	checkTable(shape)
	placeTable, weightTable := tensor.New(tensor.Int64, shape), tensor.New(dtype, shape)
	at, by := make([]float64, 2*half), make([]float64, 2*half)
	for output := range a.out {
		centre, total := source[float64](s.coordinates, a, output), 0.0
		for tap := range at {
			place := math.Floor(centre) + float64(tap+1-half)
			at[tap], by[tap] = min(max(place, 0), float64(a.in-1)), s.filter(math.Abs(place-centre)*narrowing)
			if s.excludeOutside && place != at[tap] {
				by[tap] = 0
			}
			total += by[tap]
		}
		shareOutIdleTaps(at, by)
		for tap := range at {
			placeTable.SetFloat(tap*a.out+output, at[tap])
			weightTable.SetFloat(tap*a.out+output, by[tap]/total)
		}
	}
	return b.Constant(placeTable), b.Constant(weightTable)
}

// shareOutIdleTaps gives each tap that has no weight half of the heaviest one's work.
// Left where it is, it would turn an infinity that the output does not depend on into NaN.
func shareOutIdleTaps(places, weights []float64) {
	for tap, weight := range weights {
		if weight == 0 {
			heaviest := slices.Index(weights, slices.Max(weights))
			if heaviest >= 0 {
				weights[heaviest] /= 2
				places[tap], weights[tap] = places[heaviest], weights[heaviest]
			}
		}
	}
}

func (s sampler) filter(distance float64) float64 {
	d, a := distance, s.sharpness
	switch {
	case s.mode == "linear":
		return max(1-d, 0)
	case d <= 1:
		return ((a+2)*d-(a+3))*d*d + 1
	case d < 2:
		return a * (((d-5)*d+8)*d - 4)
	}
	return 0
}
