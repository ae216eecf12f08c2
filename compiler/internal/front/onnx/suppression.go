package onnx

import "github.com/nnc/nnc/compiler/internal/front/ops"

func init() { define("NonMaxSuppression", 10, nonMaxSuppression) }

func nonMaxSuppression(b *builder, n *node) value {
	return b.NonMaxSuppression(n.inputOfRank(0, 3), n.inputOfRank(1, 3), ops.Suppression{
		Limit: n.optional(2), Overlap: n.optional(3), Threshold: n.optional(4),
		Centered: n.flag("center_point_box", false),
	})
}
