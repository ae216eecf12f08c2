package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Pad puts copies of a rank-0 fill around each axis. A negative amount crops.
func (b *Builder) Pad(x value, before, after []sym.Int, fill value) value {
	op := graph.Pad{Before: make([]sym.Int, x.Rank()), After: make([]sym.Int, x.Rank())}
	for axis := range x.Shape {
		op.Before[axis], op.After[axis] = sym.Max(before[axis], 0), sym.Max(after[axis], 0)
	}
	extents := x.Shape
	if slices.ContainsFunc(slices.Concat(op.Before, op.After), func(pad sym.Int) bool { return !sym.Same(pad, 0) }) {
		x = b.Node(op, x, fill)[0]
	}
	for axis, extent := range extents {
		start := sym.Sub(op.Before[axis], before[axis])
		x = b.Narrow(x, axis, start, sym.Add(extent, sym.Add(before[axis], after[axis])))
	}
	return x
}

// padAxis is Pad for one axis.
func (b *Builder) padAxis(x value, axis int, before, after sym.Int, fill value) value {
	none := make(sym.Shape, x.Rank())
	return b.Pad(x, none.With(axis, before), none.With(axis, after), fill)
}

// PadEnd appends zeros along an axis, up to an extent.
func (b *Builder) PadEnd(x value, axis int, extent sym.Int) value {
	return b.padAxis(x, axis, sym.Int{}, sym.Sub(extent, x.Shape[axis]), b.Scalar(x, 0))
}

// PadMode says what stands outside a tensor.
type PadMode string

// The modes of padding.
const (
	PadConstant PadMode = "constant"
	PadEdge     PadMode = "edge"    // the outermost element
	PadReflect  PadMode = "reflect" // the mirror image about that element
	PadWrap     PadMode = "wrap"    // the other end
)

// PadAxes takes the amounts before each of the axes, and then those after each. A negative one crops.
// Only PadConstant reads the fill.
func (b *Builder) PadAxes(x value, axes []int, pads []sym.Int, mode PadMode, fill value) value {
	isHuge := func(pad sym.Int) bool { return pad.Example() < -tensor.MaxBytes || pad.Example() > tensor.MaxBytes }
	if len(pads) != 2*len(axes) || slices.ContainsFunc(pads, isHuge) {
		failf("pads %v do not fit axes %v of %v", pads, axes, x.Type)
	}
	before, after := make([]sym.Int, x.Rank()), make([]sym.Int, x.Rank())
	for i, axis := range axes {
		before[axis], after[axis] = pads[i], pads[len(axes)+i]
	}
	if mode == PadConstant {
		return b.Pad(x, before, after, fill)
	}
	for axis, extent := range x.Shape {
		head, tail := sym.Max(before[axis], 0), sym.Max(after[axis], 0)
		start := sym.Sub(head, before[axis])
		x = b.Narrow(x, axis, start, sym.Sub(sym.Sub(extent, start), sym.Sub(tail, after[axis])))
		x = b.Concat(axis, b.border(x, mode, axis, head, true), x, b.border(x, mode, axis, tail, false))
	}
	return x
}

// border returns the elements that a mode of padding puts at count places before x, or after it.
func (b *Builder) border(x value, mode PadMode, axis int, count sym.Int, isBefore bool) value {
	extent := x.Shape[axis]
	if sym.Same(count, 0) {
		return b.Part(x, axis, 0, 0)
	}
	if sym.Equal(extent, 0) {
		if count.Is(0) {
			return x
		}
		failf("axis %d of %v has no elements to pad with", axis, x.Type)
	}
	start, edge := extent, sym.Sub(extent, 1)
	if isBefore {
		start, edge = sym.Mul(count, -1), sym.Int{}
	}
	if mode == PadEdge || extent.Is(1) {
		return b.Broadcast(b.Narrow(x, axis, edge, sym.Of(1)), x.Shape.With(axis, count))
	}
	period := extent
	if mode == PadReflect {
		period = sym.Max(sym.Mul(sym.Sub(extent, 1), 2), 1)
	}
	places := b.Iota(count)
	places = b.Modulo(b.ShiftBy(places, start), b.Extent(places, period))
	if mode == PadReflect {
		places = b.Smaller(places, b.Sub(b.Extent(places, period), places))
	}
	return b.Take(x, axis, places)
}
