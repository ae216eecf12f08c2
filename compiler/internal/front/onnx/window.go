package onnx

import "github.com/nnc/nnc/compiler/internal/front/ops"

// window reads the strides, dilations and padding of a window over x's spatial axes.
func (n *node) window(x value, size []int) ops.Window {
	w := n.paddedWindow(size, ops.SpatialRank(x, size))
	if n.string("auto_pad", "") != "" {
		paddings := map[string]ops.Padding{
			"NOTSET": ops.Explicit, "VALID": ops.Valid, "SAME_UPPER": ops.SameUpper, "SAME_LOWER": ops.SameLower,
		}
		w.Padding = paddings[n.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")]
	}
	return w
}

// paddedWindow is window for an operator without auto_pad.
func (n *node) paddedWindow(size []int, rank int) ops.Window {
	return ops.Window{
		Size:      size,
		Pads:      n.intsOfLength("pads", 2*rank, 0),
		Strides:   n.intsOfLength("strides", rank, 1),
		Dilations: n.intsOfLength("dilations", rank, 1),
	}
}
