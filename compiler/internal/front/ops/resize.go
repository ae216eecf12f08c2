package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Sampler says how Resample finds each output.
type Sampler struct {
	Mode           Interpolation
	Coordinates    Coordinates
	Rounding       Rounding // for Nearest
	Sharpness      float64  // for Cubic: the parameter of Keys' kernel
	ExcludeOutside bool     // taps outside the input get no weight, where they would repeat its edge
	Antialias      bool     // the filter widens as the image shrinks
	Outside        float64  // stands where a crop leaves the input
}

// The samplers that most frameworks offer.
var (
	// Repeating repeats pixels where the scale is whole.
	Repeating = Sampler{Mode: Nearest, Coordinates: Asymmetric, Rounding: Down}
	// Bilinear keeps the corners.
	Bilinear = Sampler{Mode: Linear, Coordinates: AlignCorners}
)

// Interpolation is a way to read between pixels.
type Interpolation string

// The interpolations.
const (
	Nearest Interpolation = "nearest"
	Linear  Interpolation = "linear"
	Cubic   Interpolation = "cubic"
)

// Coordinates says which place in the input an output stands for.
type Coordinates string

// The kinds of coordinates, with the place of output i.
const (
	HalfPixel          Coordinates = "half_pixel"           // (i+0.5)/scale - 0.5
	HalfPixelSymmetric Coordinates = "half_pixel_symmetric" // the same, centred where the extent was rounded
	HalfPixelOrFirst   Coordinates = "pytorch_half_pixel"   // the same, but 0 for a lone output
	HalfPixelAhead     Coordinates = "tf_half_pixel_for_nn" // (i+0.5)/scale
	Asymmetric         Coordinates = "asymmetric"           // i/scale
	AlignCorners       Coordinates = "align_corners"        // evenly from the first pixel to the last
	Cropped            Coordinates = "tf_crop_and_resize"   // evenly from the axis' From to its To
)

// Rounding turns a place into a pixel.
type Rounding string

// The roundings.
const (
	ByScale  Rounding = "" // up where the axis shrinks, and otherwise down
	Down     Rounding = "floor"
	Up       Rounding = "ceil"
	HalfDown Rounding = "round_prefer_floor"
	HalfUp   Rounding = "round_prefer_ceil"
)

// ResizedAxis describes one axis that Resample changes.
type ResizedAxis struct {
	Axis     int
	In, Out  sym.Int
	Scale    float64 // 0 if it is Out over In, and differs from run to run
	From, To float64 // the part that is cropped, as fractions
}

// ScaledAxes resizes each of the axes by a factor.
// For an open extent, a factor that is no short binary fraction, such as 0.7, ends the stage.
func (b *Builder) ScaledAxes(x value, axes []int, scales []float64) []ResizedAxis {
	isBad := func(scale float64) bool { return !(scale > 0 && scale <= MaxTable) }
	if len(scales) != len(axes) || slices.ContainsFunc(scales, isBad) {
		failf("scales %v do not fit axes %v of %v", scales, axes, x.Type)
	}
	resized, products := make([]ResizedAxis, len(axes)), make([]value, len(axes))
	for i, axis := range axes {
		in := x.Shape[axis]
		resized[i] = ResizedAxis{axis, in, in, scales[i], 0, 1}
		fraction, exponent := math.Frexp(scales[i])
		switch fixed, isConst := in.Const(); {
		case scales[i] == math.Trunc(scales[i]):
			resized[i].Out = sym.Mul(in, int(scales[i]))
		case fraction == 0.5 && exponent > -30:
			resized[i].Out = sym.Div(in, 1<<(1-exponent))
		case isConst: // in float32, as exporters assume: 0.7 times 10 is then 7
			resized[i].Out = sym.Of(int(float32(scales[i]) * float32(fixed)))
		default:
			products[i] = b.Scale(b.Cast(b.Number(in), tensor.Float32), scales[i])
		}
	}
	for i, out := range b.SizesOfEach(products...) {
		if out != nil {
			resized[i].Out = sym.Max(out[0], 0)
		}
	}
	return resized
}

// SizedAxes resizes each of the axes to an extent.
func SizedAxes(x value, axes []int, sizes []sym.Int) []ResizedAxis {
	if len(sizes) != len(axes) {
		failf("sizes %v do not fit axes %v of %v", sizes, axes, x.Type)
	}
	resized := make([]ResizedAxis, len(axes))
	for i, axis := range axes {
		a := ResizedAxis{axis, x.Shape[axis], sizes[i], 0, 0, 1}
		in, out := a.In.Example(), a.Out.Example()
		// Extents that are in proportion are empty together.
		isProportional := min(in, out) > 0 && sym.Same(sym.Mul(a.In, out), sym.Mul(a.Out, in))
		if !isProportional && sym.Equal(a.In, 0) && !a.Out.Is(0) {
			failf("cannot resize the empty %v to %v", x.Type, sizes)
		}
		if resized[i] = a; isProportional || a.In.IsConst() && a.Out.IsConst() {
			resized[i].Scale = a.exampleScale()
		}
	}
	return resized
}

func (a ResizedAxis) exampleScale() float64 {
	return cmp.Or(a.Scale, float64(max(a.Out.Example(), 1))/float64(max(a.In.Example(), 1)))
}

// Fixed returns the axis with constant extents and scale, and guards those.
func (a ResizedAxis) Fixed() ResizedAxis {
	a.In, a.Out, a.Scale = sym.Of(a.In.Fix()), sym.Of(a.Out.Fix()), a.exampleScale()
	return a
}

func (a ResizedAxis) isOpen() bool { return a.Scale == 0 || !a.In.IsConst() || !a.Out.IsConst() }
