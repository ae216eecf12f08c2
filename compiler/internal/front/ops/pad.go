package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Pad puts copies of a rank-0 fill around each axis. A negative amount crops.
func (b *Builder) Pad(x value, before, after []int, fill value) value {
	op := graph.Pad{Before: make([]int, x.Rank()), After: make([]int, x.Rank())}
	for axis := range x.Shape {
		op.Before[axis], op.After[axis] = max(before[axis], 0), max(after[axis], 0)
	}
	if slices.ContainsFunc(slices.Concat(op.Before, op.After), func(pad int) bool { return pad > 0 }) {
		x = b.Node(op, x, fill)[0]
	}
	for axis, extent := range x.Shape {
		start := -min(before[axis], 0)
		x = b.Narrow(x, axis, start, extent-start+min(after[axis], 0))
	}
	return x
}

// PadEnd appends zeros along an axis, up to an extent.
func (b *Builder) PadEnd(x value, axis, extent int) value {
	none := make(tensor.Shape, x.Rank())
	return b.Pad(x, none, none.With(axis, extent-x.Shape[axis]), b.Scalar(x, 0))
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
func (b *Builder) PadAxes(x value, axes, pads []int, mode PadMode, fill value) value {
	isHuge := func(pad int) bool { return pad < -tensor.MaxBytes || pad > tensor.MaxBytes }
	if len(pads) != 2*len(axes) || slices.ContainsFunc(pads, isHuge) {
		failf("pads %v do not fit axes %v of %v", pads, axes, x.Type)
	}
	before, after := make([]int, x.Rank()), make([]int, x.Rank())
	for i, axis := range axes {
		before[axis], after[axis] = pads[i], pads[len(axes)+i]
	}
	if mode == PadConstant {
		return b.Pad(x, before, after, fill)
	}
	for axis, extent := range x.Shape {
		x = b.Narrow(x, axis, -min(before[axis], 0), extent+min(before[axis], 0)+min(after[axis], 0))
		head := b.border(x, mode, axis, -before[axis], before[axis])
		x = b.Concat(axis, head, x, b.border(x, mode, axis, x.Shape[axis], after[axis]))
	}
	return x
}

// border returns the elements that a mode of padding puts at count places outside x, from start.
func (b *Builder) border(x value, mode PadMode, axis, start, count int) value {
	extent := x.Shape[axis]
	if count <= 0 {
		return b.Narrow(x, axis, 0, 0)
	}
	if extent == 0 {
		failf("axis %d of %v has no elements to pad with", axis, x.Type)
	}
	if mode == PadEdge || extent == 1 {
		return b.Broadcast(b.Narrow(x, axis, min(max(start, 0), extent-1), 1), x.Shape.With(axis, count))
	}
	period := extent
	if mode == PadReflect {
		period = 2 * (extent - 1)
	}
	return b.Take(x, axis, b.Table(tensor.Int64, tensor.Shape{count}, func(i int) float64 {
		place := ((start+i)%period + period) % period
		if place >= extent {
			place = period - place
		}
		return float64(place)
	}))
}
