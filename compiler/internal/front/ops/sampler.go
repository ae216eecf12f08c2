package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Resample resizes x one axis at a time, with tables of places and weights that it computes while importing.
// Those of an open axis are computed in the run.
func (b *Builder) Resample(x value, axes []ResizedAxis, s Sampler) value {
	isUnchanged := func(a ResizedAxis) bool {
		return a.Scale == 1 && sym.Same(a.In, a.Out) && a.From == 0 && a.To == 1
	}
	axes = slices.DeleteFunc(axes, isUnchanged)
	for i, a := range axes {
		// With antialiasing, the number of taps follows from the scale.
		if !a.isOpen() || a.Scale == 0 && s.Antialias && s.Mode != Nearest {
			axes[i] = a.Fixed()
		}
		checkTable(tensor.Shape{a.Out.Example()})
	}
	// The last axis is the dearest to gather along, so it goes where the tensor is smallest.
	slices.SortFunc(axes, func(p, q ResizedAxis) int {
		return cmp.Or(cmp.Compare(p.exampleScale(), q.exampleScale()), q.Axis-p.Axis)
	})
	if s.Mode == Nearest {
		x = s.pickNearest(b, x, axes)
	} else {
		x = s.interpolateAll(b, x, axes)
	}
	if s.Coordinates == Cropped {
		for _, a := range axes {
			x = b.Where(b.Along(s.leavesInput(b, a), a.Axis, x.Rank()), b.Scalar(x, s.Outside), x)
		}
	}
	return x
}

// leavesInput reports which outputs of a crop lie outside the input.
func (s Sampler) leavesInput(b *Builder, a ResizedAxis) value {
	if a.isOpen() {
		return b.Apply(graph.Not, b.Within(s.openSource(b, a, tensor.Float32), 0, sym.Sub(a.In, 1)))
	}
	return b.Table(tensor.Bool, tensor.Shape{a.Out.Fix()}, func(i int) float64 {
		place := source[float32](s.Coordinates, a, i)
		return float64(max(-place, place-float32(a.In.Fix()-1), 0))
	})
}

// source returns the place in the input that output i stands for.
func source[F float32 | float64](coordinates Coordinates, a ResizedAxis, i int) F {
	place, scale, in, out := F(i), F(a.Scale), F(a.In.Fix()), F(a.Out.Fix())
	switch coordinates {
	case Asymmetric:
		return place / scale
	case HalfPixelAhead:
		return (place + 0.5) / scale
	case HalfPixelSymmetric:
		return in/2*(1-out/(scale*in)) + (place+0.5)/scale - 0.5
	case AlignCorners:
		return place * (in - 1) / max(out-1, 1)
	case HalfPixelOrFirst:
		if out == 1 {
			return 0
		}
	case Cropped:
		if out == 1 {
			return F(a.From+a.To) / 2 * (in - 1)
		}
		return F(a.From)*(in-1) + place*F(a.To-a.From)*(in-1)/(out-1)
	}
	return (place+0.5)/scale - 0.5
}

// nearest rounds a place that is computed in float32, so that near-ties fall as in the frameworks that train models.
func (s Sampler) nearest(a ResizedAxis, i int) int {
	place := float64(source[float32](s.Coordinates, a, i))
	switch {
	case s.Rounding == HalfDown:
		place = math.Ceil(place - 0.5)
	case s.Rounding == HalfUp:
		place = math.Floor(place + 0.5)
	case s.Rounding == Up, s.Rounding == ByScale && a.Scale < 1:
		place = math.Ceil(place)
	}
	return min(max(int(math.Floor(place)), 0), a.In.Fix()-1)
}

func (s Sampler) pickNearest(b *Builder, x value, axes []ResizedAxis) value {
	factors := sym.Ones(x.Rank())
	for _, a := range axes {
		if a.isOpen() {
			if s.repeatsWhileOpen(a) {
				factors[a.Axis] = sym.Of(int(a.Scale))
			} else {
				x = b.Gather(x, a.Axis, s.openNearest(b, a))
			}
			continue
		}
		in, out := a.In.Fix(), a.Out.Fix()
		factor := out / max(in, 1)
		repeats := factor*in == out
		places := b.Table(tensor.Int64, tensor.Shape{out}, func(i int) float64 {
			place := s.nearest(a, i)
			repeats = repeats && place == i/factor
			return float64(place)
		})
		if repeats {
			factors[a.Axis] = sym.Of(factor)
		} else {
			x = b.Take(x, a.Axis, places)
		}
	}
	return b.RepeatAxes(x, factors, 1)
}

func (s Sampler) interpolateAll(b *Builder, x value, axes []ResizedAxis) value {
	return b.InFloats(x, func(y value) value {
		for _, a := range axes {
			y = s.interpolate(b, y, a)
		}
		if x.DType.IsFloat() {
			return y
		}
		low, high := graph.CodeRange(x.DType)
		return b.Clamp(b.Apply(graph.Round, y), low, high)
	})
}

func (s Sampler) interpolate(b *Builder, x value, a ResizedAxis) value {
	const maxUnrolledTaps = 4
	places, weights := s.taps(b, a, x.DType)
	taps := places.Shape[0].Fix()
	if taps > maxUnrolledTaps {
		shape := slices.Concat(weights.Shape, sym.Ones(x.Rank()-1-a.Axis))
		terms := b.Mul(b.Gather(x, a.Axis, places), b.Reshape(weights, shape))
		return b.Squeeze(b.Reduce(graph.Sum, terms, a.Axis), a.Axis)
	}
	term := func(tap int) value {
		picked := b.Take(x, a.Axis, b.Squeeze(b.Part(places, 0, tap, 1), 0))
		return b.Mul(picked, b.Along(b.Part(weights, 0, tap, 1), a.Axis, x.Rank()))
	}
	sum := term(0)
	for tap := 1; tap < taps; tap++ {
		sum = b.Add(sum, term(tap))
	}
	return sum
}

// taps returns two tables [tap, output]: the places that each output reads, and their weights.
func (s Sampler) taps(b *Builder, a ResizedAxis, dtype tensor.DType) (places, weights value) {
	radius, narrowing := 1.0, 1.0
	if s.Mode == Cubic {
		radius = 2
	}
	if s.Antialias && !a.Out.Is(0) {
		narrowing = min(a.Scale, 1)
	}
	half := int(math.Ceil(radius / narrowing))
	shape := tensor.Shape{2 * half, a.Out.Example()}
	if checkTable(shape); a.isOpen() {
		return s.openTaps(b, a, half, narrowing, dtype)
	}
	in, out := a.In.Fix(), a.Out.Fix()
	placeTable, weightTable := tensor.New(tensor.Int64, shape), tensor.New(dtype, shape)
	at, by := make([]float64, 2*half), make([]float64, 2*half)
	for output := range out {
		centre, total := source[float64](s.Coordinates, a, output), 0.0
		for tap := range at {
			place := math.Floor(centre) + float64(tap+1-half)
			at[tap], by[tap] = min(max(place, 0), float64(in-1)), s.filter(math.Abs(place-centre)*narrowing)
			if s.ExcludeOutside && place != at[tap] {
				by[tap] = 0
			}
			total += by[tap]
		}
		shareOutIdleTaps(at, by)
		for tap := range at {
			placeTable.SetFloat(tap*out+output, at[tap])
			weightTable.SetFloat(tap*out+output, by[tap]/total)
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

func (s Sampler) filter(distance float64) float64 {
	d, a := distance, s.Sharpness
	switch {
	case s.Mode == Linear:
		return max(1-d, 0)
	case d <= 1:
		return ((a+2)*d-(a+3))*d*d + 1
	case d < 2:
		return a * (((d-5)*d+8)*d - 4)
	}
	return 0
}
