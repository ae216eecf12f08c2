package cgen

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Kind names the tuned kernels that can compute a node. It depends on types alone, so passes can ask before layouts exist.
type Kind int

// The kinds.
const (
	Untuned Kind = iota
	Product      // a MatMul
	Attending
	Pointwise
	Windowed // any other convolution that mixes channels
	Channelwise
	Pooling
)

// exactTaps is how many products of two centred codes a depthwise kernel can sum in float32 without rounding.
const exactTaps = 1 << 24 / (255 * 255)

// KindOf classifies a node, or the anchor of a fused one.
func KindOf(n *graph.Node) Kind {
	if len(n.Inputs) == 0 || len(n.Outputs) != 1 || n.Inputs[0].DType != tensor.Float32 && !takesCodes(n) || n.Inputs[0].Count() == 0 {
		return Untuned
	}
	x, out := n.Inputs[0], n.Output()
	switch op := graph.CoreOf(n).(type) {
	case graph.MatMul:
		if out.Rank() <= batchAxes+2 {
			return Product
		}
	case graph.Attention:
		return Attending
	case graph.Pool:
		if len(op.Size) <= 2 {
			return Pooling
		}
	case graph.Conv:
		switch {
		case len(op.Size) > 2 || n.Inputs[1].Constant() == nil:
			return Untuned
		case op.Groups > 1 && op.Groups == x.Shape[1] && op.Groups == out.Shape[1] && (!IsInteger(n) || tensor.Shape(op.Size).Count() <= exactTaps):
			return Channelwise
		case op.Groups == 1 && !op.IsPadded() && slices.Max(op.Size) == 1 && slices.Max(op.Strides) == 1:
			return Pointwise
		}
		return Windowed
	}
	return Untuned
}

// IsImage reports whether the kind's kernels write channels-last images.
func (k Kind) IsImage() bool { return k >= Pointwise }

// IsPixelMatrix reports whether an image's pixels lie at one stride, with channels that are adjacent or all the same.
// Tuned kernels need that of their results and of their epilogues' operands.
func IsPixelMatrix(l tensor.Layout) bool {
	_, merges := l.Merge(tensor.Axes(len(l.Shape))[2:]...)
	return merges && HasVectorAxis(l, 1)
}

// HasVectorAxis reports whether the elements along an axis are adjacent or all the same.
func HasVectorAxis(l tensor.Layout, axis int) bool {
	return l.IsContiguous(axis) || l.Strides[axis] == 0
}
