package onnx

import (
	"math"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Upsample", 1, upsample)
	define("Resize", 10, upsample)
	define("Resize", 11, resize)
}

// upsample is also the first Resize. Neither has a choice of coordinates.
func upsample(b *builder, n *node) value {
	x, scales := n.input(0), n.floats("scales")
	switch {
	case n.has(1):
		scales = n.knownFloats(1)
	case scales == nil:
		n.require("height_scale", "width_scale")
		scales = []float64{1, 1, n.float("height_scale", 1), n.float("width_scale", 1)}
	}
	s := sampler{mode: strings.TrimPrefix(n.choice("mode", "nearest", "linear", "bilinear"), "bi"), coordinates: "asymmetric"}
	return s.resample(b, x, scaledAxes(x, tensor.Axes(x.Rank()), scales))
}

func resize(b *builder, n *node) value {
	x := n.input(0)
	s := sampler{
		mode: n.choice("mode", "nearest", "linear", "cubic"),
		coordinates: n.choice("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
			"align_corners", "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"),
		rounding:       n.choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
		sharpness:      n.float("cubic_coeff_a", -0.75),
		excludeOutside: n.flag("exclude_outside", false),
		antialias:      n.flag("antialias", false),
		outside:        n.float("extrapolation_value", 0),
	}
	axes := axesOf(n.ints("axes", tensor.Axes(x.Rank())...), x.Rank())
	var resized []resizedAxis
	if n.has(3) && n.input(3).Count() > 0 {
		resized = sizedAxes(x, axes, n.knownInts(3), n.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller"))
	} else {
		resized = scaledAxes(x, axes, n.knownFloats(2))
	}
	if s.crops() && n.has(1) && n.input(1).Count() > 0 {
		roi := n.knownFloats(1)
		if len(roi) != 2*len(axes) {
			failf("roi %v does not fit axes %v", roi, axes)
		}
		for i := range resized {
			resized[i].from, resized[i].to = roi[i], roi[len(axes)+i]
		}
	}
	return s.resample(b, x, resized)
}

func (n *node) knownFloats(i int) []float64 {
	contents := n.knownList(i)
	floats := make([]float64, contents.Count())
	for i := range floats {
		floats[i] = contents.Float(i)
	}
	return floats
}

// resizedAxis describes one axis of a Resize.
type resizedAxis struct {
	axis, in, out int
	scale         float64
	from, to      float64 // the part that is cropped, as fractions
}

func scaledAxes(x value, axes []int, scales []float64) []resizedAxis {
	if len(scales) != len(axes) || slices.ContainsFunc(scales, func(scale float64) bool { return !(scale > 0 && scale <= maxTable) }) {
		failf("scales %v do not fit axes %v of %v", scales, axes, x.Type)
	}
	resized := make([]resizedAxis, len(axes))
	for i, axis := range axes {
		// In float32, as exporters assume: 0.7 times 10 is then 7.
		resized[i] = resizedAxis{axis, x.Shape[axis], int(float32(scales[i]) * float32(x.Shape[axis])), scales[i], 0, 1}
	}
	return resized
}

func sizedAxes(x value, axes, sizes []int, policy string) []resizedAxis {
	if len(sizes) != len(axes) {
		failf("sizes %v do not fit axes %v of %v", sizes, axes, x.Type)
	}
	resized, scales := make([]resizedAxis, len(axes)), make([]float64, len(axes))
	for i, axis := range axes {
		if x.Shape[axis] == 0 && sizes[i] != 0 {
			failf("cannot resize the empty %v to %v", x.Type, sizes)
		}
		scales[i] = float64(max(sizes[i], 1)) / float64(max(x.Shape[axis], 1))
		resized[i] = resizedAxis{axis, x.Shape[axis], sizes[i], scales[i], 0, 1}
	}
	if policy != "stretch" {
		scale := slices.Min(scales)
		if policy == "not_smaller" {
			scale = slices.Max(scales)
		}
		for i := range resized {
			resized[i].scale, resized[i].out = scale, int(math.Round(scale*float64(resized[i].in)))
		}
	}
	return resized
}
