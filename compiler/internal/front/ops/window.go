package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// Window slides over the spatial axes of an image. Each list has a number for each of them.
type Window struct {
	Size               []int
	Strides, Dilations []int // nil for ones
	Pads               []int // before each axis, and then after each; nil for zeros
	Padding            Padding
}

// Padding says where a Window's padding comes from.
type Padding int

// The "same" kinds pad until there is an output for each stride's worth of input.
const (
	Explicit  Padding = iota // from Pads
	Valid                    // there is none
	SameUpper                // an odd amount has its larger half after the image
	SameLower                // and here before it
)

func (p Padding) isSame() bool { return p == SameUpper || p == SameLower }

// split shares out padding between the two ends of an axis.
func (p Padding) split(total int) (before, after int) {
	total = max(total, 0)
	if p == SameUpper {
		return total / 2, total - total/2
	}
	return total - total/2, total / 2
}

// SpatialRank returns the number of x's spatial axes, and checks that a kernel has as many.
func SpatialRank(x value, size []int) int {
	rank := x.Rank() - 2
	if rank < 1 || len(size) != rank {
		failf("a kernel of shape %v does not fit the input %v", size, x.Type)
	}
	return rank
}

// spelled returns the window with lists of its own, and the defaults filled in.
func (w Window) spelled() graph.Window {
	rank := len(w.Size)
	pads := listOf(w.Pads, 2*rank, 0)
	return graph.Window{
		Size: slices.Clone(w.Size), Strides: listOf(w.Strides, rank, 1), Dilations: listOf(w.Dilations, rank, 1),
		Before: pads[:rank:rank], After: pads[rank:],
	}
}

// listOf copies a list that must have that length. An empty one stands for copies of the fallback.
func listOf(list []int, length, fallback int) []int {
	if len(list) == 0 {
		return slices.Repeat([]int{fallback}, length)
	}
	if len(list) != length {
		failf("the window's %v has not %d numbers, which the input's axes call for", list, length)
	}
	return slices.Clone(list)
}

// stated checks the window against x. It leaves "same" padding to its caller.
func (w Window) stated(x value) graph.Window {
	SpatialRank(x, w.Size)
	g := w.spelled()
	steps, pads := slices.Concat(g.Size, g.Strides, g.Dilations), slices.Concat(g.Before, g.After)
	if slices.Min(steps) < 1 || slices.Min(pads) < 0 || max(slices.Max(steps), slices.Max(pads)) > maxWindowNumber {
		failf("kernel %v, strides %v, dilations %v or pads %v are out of range", g.Size, g.Strides, g.Dilations, pads)
	}
	if w.Padding == Valid {
		clear(g.Before)
		clear(g.After)
	}
	return g
}

// over checks the window against x, and makes its padding explicit.
func (w Window) over(x value) graph.Window {
	g := w.stated(x)
	if w.Padding.isSame() {
		for axis, extent := range x.Shape[2:] {
			stride := g.Strides[axis]
			g.Before[axis], g.After[axis] = w.Padding.split((CeilDiv(extent, stride)-1)*stride + g.Reach(axis) - extent)
		}
	}
	return g
}
