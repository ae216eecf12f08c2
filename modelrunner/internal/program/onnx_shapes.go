package program

import (
	"slices"

	"github.com/nnc/nnc/features"
)

// ONNX's operators that only move elements.

func (o *onnxCompiler) shapeOp() value {
	shape, extents := o.arg(0).shape, []int{}
	start, end := o.intAttribute("start", 0), o.intAttribute("end", len(shape))
	for _, axis := range slicePositions(len(shape), start, end, 1, false, false) {
		extents = append(extents, shape[axis])
	}
	return o.intVector(features.Int64, extents)
}

func (o *onnxCompiler) reshapeOp() value {
	x, shape, keepsZeros := o.arg(0), o.ints(1), o.intAttribute("allowzero", 0) != 0
	for axis, extent := range shape {
		if extent == 0 && !keepsZeros {
			shape[axis] = x.shape[o.axis(axis, len(x.shape))]
		}
	}
	return o.reshapeOpen(x, shape)
}

func (o *onnxCompiler) flatten() value {
	x, axis := o.arg(0), o.intAttribute("axis", 1)
	if axis != len(x.shape) {
		axis = o.axis(axis, len(x.shape))
	}
	return o.reshape(x, []int{o.elements(x.shape[:axis]), o.elements(x.shape[axis:])})
}

func (o *onnxCompiler) squeeze() value {
	return o.dropAxes(o.arg(0), o.axes(o.list("axes", 1), len(o.arg(0).shape)))
}

func (o *onnxCompiler) unsqueeze() value {
	x, listed := o.arg(0), o.list("axes", 1)
	for _, axis := range slices.Sorted(slices.Values(o.axes(listed, len(x.shape)+len(listed)))) {
		x = o.insertAxis(x, axis)
	}
	return x
}

func (o *onnxCompiler) transposeOp() value {
	x, order := o.arg(0), o.list("perm", 1)
	if order == nil {
		order = count(len(x.shape))
		slices.Reverse(order)
	}
	return o.transpose(x, order)
}

func (o *onnxCompiler) expand() value {
	return o.broadcast(o.arg(0), o.broadcastShape(o.arg(0).shape, o.ints(1)))
}

func (o *onnxCompiler) concatOp() value {
	parts := make([]value, max(len(o.args), 1))
	for i := range parts {
		parts[i] = o.arg(i)
	}
	return o.concat(parts, o.intAttribute("axis", 0))
}

// argOrList returns input i, which must be as long as the list that stands in for it.
func (o *onnxCompiler) argOrList(i int, otherwise []int) []int {
	if !o.has(i) {
		return otherwise
	}
	list := o.ints(i)
	if len(list) != len(otherwise) {
		o.refuse("input %d has %d numbers, not %d", i, len(list), len(otherwise))
	}
	return list
}

func (o *onnxCompiler) slice() value {
	x, starts := o.arg(0), o.ints(1)
	ends, steps := o.argOrList(2, starts), o.argOrList(4, slices.Repeat([]int{1}, len(starts)))
	if !o.has(2) || slices.Contains(steps, 0) {
		o.refuse("it needs ends, and steps other than 0")
	}
	for i, axis := range o.axes(o.argOrList(3, count(len(starts))), len(x.shape)) {
		start := max(starts[i], -x.shape[axis]) // even backwards, where NumPy would take nothing
		x = o.pick(x, axis, slicePositions(x.shape[axis], start, ends[i], steps[i], false, false))
	}
	return x
}

func (o *onnxCompiler) splitOp() (parts []value) {
	x, n := o.arg(0), len(o.current.Outputs)
	o.only("num_outputs", n)
	axis, lengths, start := o.axisAttribute(0, x), o.list("split", 1), 0
	if lengths != nil && len(lengths) != n {
		o.refuse("it has %d lengths for %d outputs", len(lengths), n)
	}
	for i := range n {
		length := min((x.shape[axis]+n-1)/n, x.shape[axis]-start)
		if lengths != nil {
			length = lengths[i]
		}
		parts, start = append(parts, o.pick(x, axis, o.span(start, length))), start+length
	}
	return parts
}

func (o *onnxCompiler) pad() value {
	if mode := string(o.attribute("mode").GetS()); mode != "" && mode != "constant" {
		o.refuse("its mode is %q (%w)", mode, o.unsupported)
	}
	x, pads := o.arg(0), o.ints(1)
	if len(pads)%2 != 0 || !o.has(3) && len(pads) != 2*len(x.shape) {
		o.refuse("it has %d pads for shape %v", len(pads), x.shape)
	}
	fill := o.reshape(o.argOr(2, 0), nil)
	fill.typ = x.typ
	for i, axis := range o.axes(o.argOrList(3, count(len(pads)/2)), len(x.shape)) {
		margin := func(width int) value {
			return o.broadcast(fill, slices.Concat(x.shape[:axis], []int{max(width, 0)}, x.shape[axis+1:]))
		}
		before, after := pads[i], pads[i+len(pads)/2]
		kept := o.span(max(-before, 0), x.shape[axis]+before+after)
		x = o.pick(o.concat([]value{margin(before), x, margin(after)}, axis), axis, kept)
	}
	return x
}

func (o *onnxCompiler) oneHot() value {
	axis := o.axis(o.intAttribute("axis", -1), len(o.arg(0).shape)+1)
	index := o.insertAxis(o.cast(o.arg(0), features.Int64), axis)
	depth, shape := o.elements([]int{o.scalar(1)}), slices.Repeat([]int{1}, len(index.shape))
	shape[axis] = depth
	hot := o.test(equal, o.fromTheEnd(index, depth), o.reshape(o.intVector(features.Int64, count(depth)), shape))
	values := o.split(o.reshape(o.arg(2), []int{2}), 0, 2)
	return o.where(hot, values[1], values[0])
}

// fromTheEnd adds the extent to negative indices.
func (o *onnxCompiler) fromTheEnd(index value, extent int) value {
	return o.zip(add, index, o.zip(multiply, o.test(less, index, o.number(0)), o.number(float64(extent))))
}

func (o *onnxCompiler) gatherOp() value {
	x, index := o.arg(0), o.arg(1)
	axis := o.axisAttribute(0, x)
	whole := slices.Concat(x.shape[:axis], index.shape, x.shape[axis+1:])
	x = o.reshape(x, []int{o.elements(x.shape[:axis]), x.shape[axis], o.elements(x.shape[axis+1:])})
	index = o.broadcast(o.reshape(index, []int{index.size, 1}), []int{x.shape[0], index.size, x.shape[2]})
	return o.reshape(o.lookUp(x, index, 1), whole)
}

func (o *onnxCompiler) gatherElements() value {
	x := o.arg(0)
	return o.lookUp(x, o.arg(1), o.axisAttribute(0, x))
}

// lookUp takes for each index the element of x that is at the same place, except along the axis.
func (o *onnxCompiler) lookUp(x, index value, axis int) value {
	for along, extent := range x.shape {
		if len(index.shape) != len(x.shape) || along != axis && index.shape[along] > extent {
			o.refuse("indices of shape %v do not fit shape %v", index.shape, x.shape)
		}
	}
	if x.size == 0 && index.size > 0 || index.typ.IsFloat() {
		o.refuse("it needs integer indices into a tensor that is not empty")
	}
	index.typ = features.Int64 // narrowing then drops any fraction that an unsound graph has put there
	index = o.fromTheEnd(o.narrow(index), x.shape[axis])
	extent := o.number(float64(x.shape[axis]))
	valid := o.zip(multiply, o.test(greaterEqual, index, o.number(0)), o.test(less, index, extent))
	if valid.constant == nil {
		o.inRange, index = append(o.inRange, valid), o.where(valid, index, o.number(0))
	} else if slices.Contains(valid.constant, 0) {
		o.refuse("an index is out of range for the extent %d", x.shape[axis])
	}
	stride := strides(x.shape)
	places := o.rearrange(o.intVector(features.Int64, count(x.size)), index.shape, func(along, i int) int {
		if along == axis {
			return 0
		}
		return i * stride[along]
	})
	places = o.zip(add, places, o.zip(multiply, index, o.number(float64(stride[axis]))))
	return o.emit(x.typ, index.shape, step{kernel: gather, row: 1}, x, places)
}
