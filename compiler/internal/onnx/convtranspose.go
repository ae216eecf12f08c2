package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/graph"
	"github.com/nnc/nnc/compiler/internal/tensor"
)

func init() {
	define("ConvTranspose", 1, convTranspose)
}

// convTranspose never spreads its input out. Along an axis of stride s, the outputs fall into s phases, each of which is
// a plain convolution with every s-th tap of the kernel. One Conv computes all phases as channels, and views interleave them.
func convTranspose(b *builder, n *node) value {
	x, w := n.input(0), n.input(1)
	stated := n.statedWindow(x, n.kernelOf(w))
	groups, rank := n.int("group", 1), len(stated.Size)
	if groups < 1 || w.Shape[0] != x.Shape[1] || x.Shape[1]%groups != 0 {
		failf("weights %v do not fit input %v with %d groups", w.Type, x.Type, groups)
	}
	starts, extents := transposedOutput(n, x, stated)
	kernel, plain := b.splitIntoPhases(w, stated, groups)
	for axis, stride := range stated.Strides {
		before := plain.Reach(axis) - 1 - starts[axis]/stride
		after := ceilDiv(starts[axis]+extents[axis], stride) - x.Shape[2+axis]
		plain.Before[axis], plain.After[axis] = max(before, 0), max(after, 0)
		x = b.Narrow(x, 2+axis, -min(before, 0), x.Shape[2+axis]+min(before, 0)+min(after, 0))
	}
	y := b.Node(graph.Conv{Window: plain, Groups: groups}, x, kernel)[0]

	width := w.Shape[1]
	if n.has(2) {
		bias := b.Broadcast(b.reshape(n.input(2), groups, 1, width), tensor.Shape{groups, tensor.Shape(stated.Strides).Count(), width})
		y = b.Add(y, b.channelVector(bias, y))
	}
	// [N, group, phases..., channel, places...] becomes [N, group, channel, place 0, phase 0, ...].
	perm, shape := []int{0, 1, 2 + rank}, tensor.Shape{x.Shape[0], groups * width}
	for axis, stride := range stated.Strides {
		perm, shape = append(perm, 3+rank+axis, 2+axis), append(shape, y.Shape[2+axis]*stride)
	}
	y = b.Reshape(y, slices.Concat([]int{x.Shape[0], groups}, stated.Strides, []int{width}, y.Shape[2:]))
	y = b.Reshape(b.Transpose(y, perm...), shape)
	for axis, stride := range stated.Strides {
		y = b.Narrow(y, 2+axis, starts[axis]%stride, extents[axis])
	}
	return y
}

// transposedOutput returns the part of the uncropped result that the node gives.
func transposedOutput(n *node, x value, w graph.Window) (starts, extents []int) {
	rank := len(w.Size)
	extra, wanted := n.intsOfLength("output_padding", rank, 0), n.ints("output_shape")
	if len(wanted) == rank+2 {
		wanted = wanted[2:]
	}
	if len(wanted) != 0 && len(wanted) != rank {
		failf("output_shape %v does not fit the input %v", wanted, x.Type)
	}
	for axis, extent := range x.Shape[2:] {
		whole := (extent-1)*w.Strides[axis] + w.Reach(axis) + extra[axis]
		start, size := w.Before[axis], whole-w.Before[axis]-w.After[axis]
		if len(wanted) > 0 || n.padsToSame() {
			if size = extent * w.Strides[axis]; len(wanted) > 0 {
				size = wanted[axis]
			}
			start, _ = n.splitPadding(whole - size)
		}
		if size < 1 || size > maxWindowNumber {
			failf("the output would have extent %d on axis %d", size, 2+axis)
		}
		starts, extents = append(starts, start), append(extents, size)
	}
	return starts, extents
}

// splitIntoPhases turns weights [C, M/groups, size...] into those of the plain Conv, whose output channels
// are [group, phases..., M/groups]. It also returns that Conv's window, without padding.
func (b *builder) splitIntoPhases(w value, stated graph.Window, groups int) (value, graph.Window) {
	rank, depth := len(stated.Size), w.Shape[0]/groups
	plain := graph.NewWindow(make([]int, rank)...)
	split, phaseAxes, tapAxes := tensor.Shape{groups, depth, w.Shape[1]}, []int{}, []int{}
	for axis, stride := range stated.Strides {
		if stride == 1 {
			plain.Dilations[axis] = stated.Dilations[axis]
		} else {
			w = b.dilate(w, 2+axis, stated.Dilations[axis])
		}
		plain.Size[axis] = ceilDiv(w.Shape[2+axis], stride)
		w = b.padEnd(w, 2+axis, plain.Size[axis]*stride)
		tapAxes, phaseAxes = append(tapAxes, len(split)), append(phaseAxes, len(split)+1)
		split = append(split, plain.Size[axis], stride)
	}
	w = b.Reshape(w, split)
	for _, axis := range tapAxes {
		w = b.reverse(w, axis)
	}
	w = b.Transpose(w, slices.Concat([]int{0}, phaseAxes, []int{2, 1}, tapAxes)...)
	return b.Reshape(w, slices.Concat([]int{w.Shape[:2+rank].Count(), depth}, plain.Size)), plain
}

// dilate puts step-1 zeros between the elements along an axis.
func (b *builder) dilate(x value, axis, step int) value {
	extent := x.Shape[axis]
	spread := b.Reshape(b.padEnd(b.unsqueeze(x, axis+1), axis+1, step), x.Shape.With(axis, extent*step))
	return b.Narrow(spread, axis, 0, (extent-1)*step+1)
}

// padEnd appends zeros along an axis, up to an extent.
func (b *builder) padEnd(x value, axis, extent int) value {
	none := make(tensor.Shape, x.Rank())
	return b.pad(x, none, none.With(axis, extent-x.Shape[axis]), b.Scalar(x, 0))
}
