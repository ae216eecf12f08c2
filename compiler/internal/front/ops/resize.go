package ops

import "slices"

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
	Axis, In, Out int
	Scale         float64
	From, To      float64 // the part that is cropped, as fractions
}

// ScaledAxes resizes each of the axes by a factor.
func ScaledAxes(x value, axes []int, scales []float64) []ResizedAxis {
	isBad := func(scale float64) bool { return !(scale > 0 && scale <= MaxTable) }
	if len(scales) != len(axes) || slices.ContainsFunc(scales, isBad) {
		failf("scales %v do not fit axes %v of %v", scales, axes, x.Type)
	}
	resized := make([]ResizedAxis, len(axes))
	for i, axis := range axes {
		// In float32, as exporters assume: 0.7 times 10 is then 7.
		resized[i] = ResizedAxis{axis, x.Shape[axis], int(float32(scales[i]) * float32(x.Shape[axis])), scales[i], 0, 1}
	}
	return resized
}

// SizedAxes resizes each of the axes to an extent.
func SizedAxes(x value, axes, sizes []int) []ResizedAxis {
	if len(sizes) != len(axes) {
		failf("sizes %v do not fit axes %v of %v", sizes, axes, x.Type)
	}
	resized := make([]ResizedAxis, len(axes))
	for i, axis := range axes {
		if x.Shape[axis] == 0 && sizes[i] != 0 {
			failf("cannot resize the empty %v to %v", x.Type, sizes)
		}
		scale := float64(max(sizes[i], 1)) / float64(max(x.Shape[axis], 1))
		resized[i] = ResizedAxis{axis, x.Shape[axis], sizes[i], scale, 0, 1}
	}
	return resized
}
