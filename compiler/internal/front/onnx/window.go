package onnx

import (
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// maxWindowNumber keeps the arithmetic on a window's attributes from overflowing.
const maxWindowNumber = 1 << 30

// statedWindow reads the strides, dilations and explicit padding of a window over x's spatial axes.
func (n *node) statedWindow(x value, size []int) graph.Window {
	rank := x.Rank() - 2
	if rank < 1 || len(size) != rank {
		failf("a kernel of shape %v does not fit the input %v", size, x.Type)
	}
	pads := n.intsOfLength("pads", 2*rank, 0)
	w := graph.Window{
		Size: size, Strides: n.intsOfLength("strides", rank, 1), Dilations: n.intsOfLength("dilations", rank, 1),
		Before: pads[:rank:rank], After: pads[rank:],
	}
	if steps := slices.Concat(size, w.Strides, w.Dilations); slices.Min(steps) < 1 || slices.Min(pads) < 0 || slices.Max(append(steps, pads...)) > maxWindowNumber {
		failf("kernel %v, strides %v, dilations %v or pads %v are out of range", size, w.Strides, w.Dilations, pads)
	}
	if n.autoPad() == "VALID" {
		clear(pads)
	}
	return w
}

func (n *node) autoPad() string {
	if n.string("auto_pad", "") == "" {
		return "NOTSET"
	}
	return n.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
}

func (n *node) padsToSame() bool { return strings.HasPrefix(n.autoPad(), "SAME") }

// splitPadding shares out padding between the two ends of an axis. The odd one goes before, unless auto_pad is SAME_UPPER.
func (n *node) splitPadding(total int) (before, after int) {
	total = max(total, 0)
	if n.autoPad() == "SAME_UPPER" {
		return total / 2, total - total/2
	}
	return total - total/2, total / 2
}

// window is statedWindow with auto_pad applied.
func (n *node) window(x value, size []int) graph.Window {
	w := n.statedWindow(x, size)
	if n.padsToSame() {
		for axis, extent := range x.Shape[2:] {
			stride := w.Strides[axis]
			w.Before[axis], w.After[axis] = n.splitPadding((ceilDiv(extent, stride)-1)*stride + w.Reach(axis) - extent)
		}
	}
	return w
}
