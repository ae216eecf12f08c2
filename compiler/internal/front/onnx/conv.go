package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

func init() {
	define("Conv", 1, conv)
}

func conv(b *builder, n *node) value {
	y := convolve(b, n, n.input(0), n.input(1))
	if n.has(2) {
		y = b.Add(y, b.channelVector(n.input(2), y))
	}
	return y
}

// convolve applies a Conv with the node's attributes, without a bias.
func convolve(b *builder, n *node, x, w value) value {
	return b.Node(n.convolution(x, w), x, w)[0]
}

func (n *node) convolution(x, w value) graph.Conv {
	return graph.Conv{Window: n.window(x, n.kernelOf(w)), Groups: n.int("group", 1)}
}

// kernelOf returns the spatial extents of a convolution's weights.
func (n *node) kernelOf(w value) []int {
	size := []int(w.Shape[min(2, w.Rank()):])
	if stated := n.ints("kernel_shape"); len(stated) > 0 && !slices.Equal(stated, size) {
		failf("kernel_shape is %v, but the weights are %v", stated, w.Type)
	}
	return size
}

// channelVector is PerChannel for a vector that must have one element for each channel.
func (b *builder) channelVector(vector, like value) value {
	spread := b.PerChannel(vector, like)
	if vector.Count() != like.Shape[1] {
		failf("%v does not have one element for each channel of %v", vector.Type, like.Type)
	}
	return spread
}
