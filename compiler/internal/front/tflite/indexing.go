package tflite

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("SLICE", moved, slice)
	define("STRIDED_SLICE", moved, stridedSlice)
	define("GATHER", moved, gather)
	define("GATHER_ND", moved, func(o *op) value {
		return o.Pick(o.args[0], o.TupleCoordinates(o.args[0].Shape, o.Cast(o.args[1], tensor.Int64), 0)...)
	})
	define("SCATTER_ND", moved, func(o *op) value {
		blank := o.Full(o.args[1].DType, o.Sizes(o.args[2]), 0)
		return o.Put(
			graph.Sum,
			blank,
			o.args[1],
			o.TupleCoordinates(blank.Shape, o.Cast(o.args[0], tensor.Int64), 0)...)
	})
	define("EMBEDDING_LOOKUP", asStored, func(o *op) value {
		table := o.args[1]
		if !o.outputs[0].isQuantized() {
			table = o.real(table, o.inputs[1])
		}
		return o.Take(table, 0, o.args[0])
	})
	define("ONE_HOT", moved, func(o *op) value {
		indices := o.Cast(o.args[0], tensor.Int64)
		axis := ops.AxisOf(o.options.int(0), indices.Rank()+1)
		isHot := o.Equal(o.Unsqueeze(indices, axis), o.Along(o.Iota(o.Size(o.args[1])), axis, indices.Rank()+1))
		return o.Where(isHot, o.args[2], o.args[3])
	})
	define("WHERE", asStored, func(o *op) value { return o.inOutputType(o.transposed(o.NonZero(o.args[0]))) })
	define("DYNAMIC_UPDATE_SLICE", moved, updateSlice)
}

// window returns the positions of so many elements along an axis, from one that only the run knows.
func (o *op) window(starts value, axis int, count sym.Int) value {
	return o.Add(o.Cast(o.At(starts, 0, axis), tensor.Int64), o.Iota(count))
}

func slice(o *op) value {
	x, sizes := o.args[0], o.Sizes(o.args[2])
	if _, isKnown := o.Calculate(o.args[1]); !isKnown && !slices.ContainsFunc(sizes, isRest) {
		for axis, size := range sizes {
			if !sym.Same(size, x.Shape[axis]) {
				x = o.Take(x, axis, o.window(o.args[1], axis, size))
			}
		}
		return x
	}
	for axis, start := range o.Sizes(o.args[1]) {
		size := sizes[axis]
		if isRest(size) {
			size = sym.Sub(x.Shape[axis], start)
		}
		x = o.Narrow(x, axis, start, size)
	}
	return x
}

func stridedSlice(o *op) value {
	const openStarts, openEnds, ellipses, newAxes, shrunk, endsAreCounts = 0, 1, 2, 3, 4, 5
	x, steps := o.args[0], o.list(3)
	has := func(field, entry int) bool { return o.options.int(field)>>entry&1 == 1 }
	axis := 0
	for entry, step := range steps {
		switch {
		case has(ellipses, entry):
			axis = x.Rank()
			for later := entry + 1; later < len(steps); later++ {
				if !has(newAxes, later) {
					axis--
				}
			}
			continue
		case has(newAxes, entry):
			x = o.Unsqueeze(x, axis)
		case has(shrunk, entry) && !has(openStarts, entry):
			x = o.Take(x, axis, o.At(o.args[1], 0, entry))
			continue
		default:
			const far = math.MaxInt32
			start, end := sym.Of(0), sym.Of(far)
			if step < 0 {
				start, end = end, sym.Of(-far)
			}
			if !has(openStarts, entry) {
				start = o.Sizes(o.args[1])[entry]
			}
			if !has(openEnds, entry) {
				if end = o.Sizes(o.args[2])[entry]; o.options.flag(endsAreCounts) {
					end = sym.Add(end, start)
				}
			}
			if x = o.Slice(x, []sym.Int{start}, []sym.Int{end}, []int{axis}, []int{step}); has(shrunk, entry) {
				x = o.At(x, axis, 0)
				continue
			}
		}
		axis++
	}
	return x
}

func gather(o *op) value {
	x, indices := o.args[0], o.args[1]
	axis, common := o.Axis(x, o.options.int(0)), o.options.int(1)
	if common < 0 {
		common += indices.Rank()
	}
	if common == 0 {
		return o.Take(x, axis, indices)
	}
	// With the axis next to the common ones, each index is a tuple of one.
	x = o.MoveAxis(x, axis, common)
	tuples := o.Unsqueeze(o.Cast(indices, tensor.Int64), indices.Rank())
	y := o.Pick(x, o.TupleCoordinates(x.Shape, tuples, common)...)
	for between := range axis - common {
		y = o.MoveAxis(y, indices.Rank()+between, common+between)
	}
	return y
}

// updateSlice moves an update that would overhang back inside.
func updateSlice(o *op) value {
	x, update := o.args[0], o.args[1]
	var coordinates []value
	for axis, extent := range update.Shape {
		start := o.ClampTo(o.Cast(o.At(o.args[2], 0, axis), tensor.Int64), sym.Sub(x.Shape[axis], extent))
		coordinates = append(coordinates, o.Add(start, o.Coordinate(update.Shape, axis)))
	}
	return o.Put(graph.Overwrite, x, update, coordinates...)
}
