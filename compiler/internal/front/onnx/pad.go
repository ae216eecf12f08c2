package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Pad", 1, pad)
}

func pad(b *builder, n *node) value {
	x, pads := n.input(0), n.intsFrom("pads", 1)
	if pads == nil {
		pads = n.ints("paddings")
	}
	axes := tensor.Axes(x.Rank())
	if n.has(3) {
		axes = axesOf(n.knownInts(3), x.Rank())
	}
	if len(pads) != 2*len(axes) || slices.ContainsFunc(pads, func(pad int) bool { return pad < -tensor.MaxBytes || pad > tensor.MaxBytes }) {
		failf("pads %v do not fit axes %v of %v", pads, axes, x.Type)
	}
	before, after := make([]int, x.Rank()), make([]int, x.Rank())
	for i, axis := range axes {
		before[axis], after[axis] = pads[i], pads[len(axes)+i]
	}
	mode := n.choice("mode", "constant", "reflect", "edge", "wrap")
	if mode == "constant" {
		if n.has(2) && n.input(2).Count() > 0 {
			return b.pad(x, before, after, b.single(n.input(2)))
		}
		return b.pad(x, before, after, b.Scalar(x, n.float("value", 0)))
	}
	for axis, extent := range x.Shape {
		x = b.Narrow(x, axis, -min(before[axis], 0), extent+min(before[axis], 0)+min(after[axis], 0))
		x = b.Concat(axis, b.border(x, mode, axis, -before[axis], before[axis]), x, b.border(x, mode, axis, x.Shape[axis], after[axis]))
	}
	return x
}

// border returns the elements that a mode of padding puts at count places outside x, from start.
func (b *builder) border(x value, mode string, axis, start, count int) value {
	extent := x.Shape[axis]
	if count <= 0 {
		return b.Narrow(x, axis, 0, 0)
	}
	if extent == 0 {
		failf("axis %d of %v has no elements to pad with", axis, x.Type)
	}
	if mode == "edge" || extent == 1 {
		return b.Broadcast(b.Narrow(x, axis, min(max(start, 0), extent-1), 1), x.Shape.With(axis, count))
	}
	period := extent
	if mode == "reflect" {
		period = 2 * (extent - 1)
	}
	return b.take(x, axis, b.table(tensor.Int64, tensor.Shape{count}, func(i int) float64 {
		place := ((start+i)%period + period) % period
		if place >= extent {
			place = period - place
		}
		return float64(place)
	}))
}
