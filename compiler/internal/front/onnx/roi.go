package onnx

import "github.com/nnc/nnc/compiler/internal/front/ops"

func init() {
	define("RoiAlign", 10, roiAlign)
	define("MaxRoiPool", 1, maxRoiPool)
}

func roiAlign(b *builder, n *node) value {
	return b.RoiAlign(n.inputOfRank(0, 4), n.inputOfRank(1, 2), n.input(2), ops.RoiAlignment{
		Height: n.int("output_height", 1), Width: n.int("output_width", 1),
		Scale: n.float("spatial_scale", 1), Samples: n.int("sampling_ratio", 0),
		HalfPixel: n.opset >= 16 &&
			n.choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel",
		TakesMax: n.choice("mode", "avg", "max") == "max",
	})
}

func maxRoiPool(b *builder, n *node) value {
	n.require("pooled_shape")
	x, rois, bins := n.inputOfRank(0, 4), n.inputOfRank(1, 2), n.intsOfLength("pooled_shape", 2, 1)
	return b.MaxRoiPool(x, rois, bins[0], bins[1], n.float("spatial_scale", 1))
}
