package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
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
func (p Padding) split(total sym.Int) (before, after sym.Int) {
	total = sym.Max(total, 0)
	half := sym.Div(total, 2)
	if p == SameUpper {
		return half, sym.Sub(total, half)
	}
	return sym.Sub(total, half), half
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

// placedWindow is a window over one input. A graph.Window has only constant padding, so where "same" padding depends
// on an open extent, the window has none and the input is padded instead.
type placedWindow struct {
	graph.Window
	margins []sym.Int // before each axis, whichever of the two holds them
	isOpen  []bool    // for each axis, whether the input does
}

// over checks the window against x, and makes its padding explicit.
func (w Window) over(x value) placedWindow {
	g := w.stated(x)
	p := placedWindow{g, sym.Ints(g.Before...), make([]bool, len(g.Size))}
	if !w.Padding.isSame() {
		return p
	}
	for axis, extent := range x.Shape[2:] {
		lastStart := sym.Mul(sym.Sub(sym.CeilDiv(extent, g.Strides[axis]), 1), g.Strides[axis])
		before, after := w.Padding.split(sym.Sub(sym.Add(lastStart, g.Reach(axis)), extent))
		p.margins[axis], p.isOpen[axis] = before, !before.IsConst() || !after.IsConst()
		if g.Before[axis], g.After[axis] = 0, 0; !p.isOpen[axis] {
			g.Before[axis], g.After[axis] = before.Fix(), after.Fix()
		}
	}
	return p
}

// padded returns the input for the graph.Window. An open axis gets one element less than the window's reach in all,
// which gives as many windows as "same" padding does. It is cut from a constant padding, since no plan could serve an
// amount that is 0 only in some runs.
func (p placedWindow) padded(b *Builder, x value, fill func() value) value {
	if !slices.Contains(p.isOpen, true) {
		return x
	}
	extents, room := x.Shape[2:], make([]sym.Int, x.Rank())
	for axis, isOpen := range p.isOpen {
		if isOpen {
			room[2+axis] = sym.Of(p.Reach(axis) - 1)
		}
	}
	x = b.Pad(x, room, room, fill())
	for axis, isOpen := range p.isOpen {
		if isOpen {
			x = b.Narrow(x, 2+axis, sym.Sub(room[2+axis], p.margins[axis]), sym.Add(extents[axis], room[2+axis]))
		}
	}
	return x
}
