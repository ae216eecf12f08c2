package kind

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// BatchAxes is how many axes of batches a tuned kernel can walk. It is BATCH_AXES in output.h.
const BatchAxes = 3

// exactTaps is how many products of two centred codes a depthwise kernel can sum in float32 without rounding.
const exactTaps = 1 << 24 / (255 * 255)

func is[Op graph.Op](_ *graph.Node, core graph.Op) bool {
	_, ok := core.(Op)
	return ok
}

func isNormalization(n *graph.Node, core graph.Op) bool {
	return is[graph.Softmax](n, core) || is[graph.Normalize](n, core)
}

func isMatrixProduct(n *graph.Node, core graph.Op) bool {
	if op, ok := planarConv(n, core); ok {
		return op.Groups == 1 && !op.IsPadded() && slices.Max(op.Size) == 1 && slices.Max(op.Strides) == 1
	}
	return (is[graph.MatMul](n, core) || is[graph.BlockProduct](n, core)) && n.Output().Rank() <= BatchAxes+2
}

func isConvolution(n *graph.Node, core graph.Op) bool {
	_, ok := planarConv(n, core)
	return ok && !isMatrixProduct(n, core) && !isDepthwise(n, core)
}

func isDepthwise(n *graph.Node, core graph.Op) bool {
	op, ok := planarConv(n, core)
	return ok && op.Groups > 1 && sym.Equal(op.Groups, n.Inputs[0].Shape[1]) &&
		sym.Equal(op.Groups, n.Output().Shape[1]) &&
		(!IsInteger(n) || tensor.Shape(op.Size).Count() <= exactTaps)
}

func isPooling(_ *graph.Node, core graph.Op) bool {
	op, ok := core.(graph.Pool)
	return ok && len(op.Size) <= 2
}

// planarConv matches a convolution along at most two axes, with weights that can be packed.
func planarConv(n *graph.Node, core graph.Op) (graph.Conv, bool) {
	op, ok := core.(graph.Conv)
	return op, ok && len(op.Size) <= 2 && n.Inputs[1].Constant() != nil
}

// hasTunedInput reports whether the tuned kernels, if they take a node's shapes, take its types.
func hasTunedInput(n *graph.Node) bool {
	x := n.Inputs[0]
	return (x.DType == tensor.Float32 || takesCodes(n)) && !x.Shape.IsEmpty()
}

func takesCodes(n *graph.Node) bool {
	switch op := graph.AsFused(n).Anchor.(type) {
	case graph.Pool:
		return op.Kind == graph.Max && IsInteger(n)
	case graph.Centered:
		w, zero := n.Inputs[1], n.Inputs[3]
		filterAxis := 0
		if _, isMatMul := op.Product.(graph.MatMul); isMatMul {
			if filterAxis = w.Rank() - 1; !sym.NeverMore(w.Shape[:filterAxis-1].Count(), 1) {
				return false
			}
		}
		areConstant := w.Constant() != nil && zero.Constant() != nil
		return areConstant && n.Inputs[2].Shape.IsSingle() && sym.Same(zero.Count(), zero.Shape[filterAxis])
	}
	return false
}

// IsPixelMatrix reports whether an image's pixels lie at one stride, with channels that are adjacent or all the same.
// Tuned kernels need that of their results and of their epilogues' operands.
func IsPixelMatrix(l sym.Layout) bool {
	_, merges := l.Merge(tensor.Axes(len(l.Shape))[2:]...)
	return merges && HasVectorAxis(l, 1)
}

// HasVectorAxis reports whether the elements along an axis are adjacent or all the same.
func HasVectorAxis(l sym.Layout, axis int) bool {
	return l.IsContiguous(axis) || l.Strides[axis].Is(0)
}

// IsDeviceLayer reports whether a node has one of a microcontroller's own kernels, which read inputs of any layout but
// for depthwise ones. Its other tuned kernels are the portable ones.
func IsDeviceLayer(t *target.Target, n *graph.Node) bool {
	if t.Device == nil {
		return false
	}
	switch Of(n) {
	case MatrixProduct:
		w := n.Inputs[1].Constant()
		return w != nil && (IsImage(n) || w.Shape[:w.Rank()-2].Count() == 1)
	case Convolution, Depthwise, Pooling:
		return true
	}
	return false
}
