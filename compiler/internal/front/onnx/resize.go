package onnx

import (
	"math"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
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
	mode := strings.TrimPrefix(n.choice("mode", "nearest", "linear", "bilinear"), "bi")
	s := ops.Sampler{Mode: ops.Interpolation(mode), Coordinates: ops.Asymmetric}
	return b.Resample(x, b.ScaledAxes(x, tensor.Axes(x.Rank()), scales), s)
}

func resize(b *builder, n *node) value {
	x := n.input(0)
	mode := n.choice("mode", "nearest", "linear", "cubic")
	coordinates := n.choice("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric",
		"pytorch_half_pixel", "align_corners", "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize")
	rounding := n.choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
	s := ops.Sampler{
		Mode: ops.Interpolation(mode), Coordinates: ops.Coordinates(coordinates), Rounding: ops.Rounding(rounding),
		Sharpness:      n.float("cubic_coeff_a", -0.75),
		ExcludeOutside: n.flag("exclude_outside", false),
		Antialias:      n.flag("antialias", false),
		Outside:        n.float("extrapolation_value", 0),
	}
	axes := ops.AxesOf(n.ints("axes", tensor.Axes(x.Rank())...), x.Rank())
	var resized []ops.ResizedAxis
	if n.has(3) && !sym.Equal(n.input(3).Count(), 0) {
		resized = ops.SizedAxes(x, axes, n.sizes(3))
		keepAspect(resized, n.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller"))
	} else {
		resized = b.ScaledAxes(x, axes, n.knownFloats(2))
	}
	if s.Coordinates == ops.Cropped && n.has(1) && !sym.Equal(n.input(1).Count(), 0) {
		roi := n.knownFloats(1)
		if len(roi) != 2*len(axes) {
			failf("roi %v does not fit axes %v", roi, axes)
		}
		for i := range resized {
			resized[i].From, resized[i].To = roi[i], roi[len(axes)+i]
		}
	}
	return b.Resample(x, resized, s)
}

func (n *node) knownFloats(i int) []float64 {
	contents := n.knownList(i)
	floats := make([]float64, contents.Count())
	for i := range floats {
		floats[i] = contents.Float(i)
	}
	return floats
}

// keepAspect gives all the axes one scale, unless the policy lets them stretch.
func keepAspect(axes []ops.ResizedAxis, policy string) {
	if policy == "stretch" {
		return
	}
	scales := make([]float64, len(axes))
	for i, a := range axes {
		scales[i] = a.Fixed().Scale
	}
	scale := slices.Min(scales)
	if policy == "not_smaller" {
		scale = slices.Max(scales)
	}
	for i := range axes {
		axes[i].Scale, axes[i].Out = scale, sym.Of(int(math.Round(scale*float64(axes[i].In.Fix()))))
	}
}
