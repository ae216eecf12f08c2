package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
)

func init() {
	define("Conv", 1, conv)
	define("ConvTranspose", 1, convTranspose)
}

func conv(b *builder, n *node) value {
	x, w := n.input(0), n.input(1)
	return b.Conv(x, w, n.optional(2), n.convolution(x, w))
}

func convTranspose(b *builder, n *node) value {
	x, w := n.input(0), n.input(1)
	c, rank := ops.TransposedConvolution{Convolution: n.convolution(x, w)}, x.Rank()-2
	c.OutputPadding, c.OutputShape = n.intsOfLength("output_padding", rank, 0), n.ints("output_shape")
	if len(c.OutputShape) == rank+2 {
		c.OutputShape = c.OutputShape[2:]
	}
	if len(c.OutputShape) != 0 && len(c.OutputShape) != rank {
		failf("output_shape %v does not fit the input %v", c.OutputShape, x.Type)
	}
	return b.ConvTranspose(x, w, n.optional(2), c)
}

func (n *node) convolution(x, w value) ops.Convolution {
	return ops.Convolution{Window: n.window(x, n.kernelOf(w)), Groups: n.int("group", 1)}
}

// kernelOf returns the spatial extents of a convolution's weights.
func (n *node) kernelOf(w value) []int {
	size := []int(w.Shape[min(2, w.Rank()):].Fix())
	if stated := n.ints("kernel_shape"); len(stated) > 0 && !slices.Equal(stated, size) {
		failf("kernel_shape is %v, but the weights are %v", stated, w.Type)
	}
	return size
}
