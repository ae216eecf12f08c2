package ops

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Slice cuts some axes, by default the first, as Python does. Without steps, they are all 1.
func (b *Builder) Slice(x value, starts, ends, axes, steps []int) value {
	if len(axes) == 0 {
		axes = tensor.Axes(len(starts))
	}
	if len(steps) == 0 {
		steps = slices.Repeat([]int{1}, len(starts))
	}
	if len(ends) != len(starts) || len(axes) != len(starts) || len(steps) != len(starts) || slices.Contains(steps, 0) {
		failf("starts %v, ends %v, axes %v and steps %v differ in length, or a step is zero", starts, ends, axes, steps)
	}
	for i, axis := range AxesOf(axes, x.Rank()) {
		start, count := SliceRange(starts[i], ends[i], steps[i], x.Shape[axis])
		x = b.SliceAxis(x, axis, start, steps[i], count)
	}
	return x
}

// SliceRange counts negative bounds from the end, and clamps both to the axis.
func SliceRange(start, end, step, extent int) (first, count int) {
	clamp := func(bound, low, high int) int {
		if bound < 0 {
			bound += extent
		}
		return min(max(bound, low), high)
	}
	if step > 0 {
		start, end = clamp(start, 0, extent), clamp(end, 0, extent)
	} else {
		if end == math.MaxInt64 || end == math.MaxInt32 { // exporters mean "to the end" in either direction
			end = math.MinInt64
		}
		start, end = clamp(start, 0, extent-1), clamp(end, -1, extent-1)
	}
	switch {
	case step > 0 && end > start:
		return start, (end-start-1)/step + 1
	case step < 0 && end < start:
		return start, (end-start+1)/step + 1
	}
	return 0, 0
}

// Split cuts x along an axis.
func (b *Builder) Split(x value, axis int, sizes []int) []value {
	var parts []value
	start := 0
	for _, size := range sizes {
		if size < 0 || size > x.Shape[axis]-start {
			break
		}
		parts, start = append(parts, b.Narrow(x, axis, start, size)), start+size
	}
	if len(parts) != len(sizes) || start != x.Shape[axis] {
		failf("sizes %v do not add up to axis %d of %v", sizes, axis, x.Type)
	}
	return parts
}

// Take is Gather, except that constant indices are checked now, and make a view if they are evenly spaced.
func (b *Builder) Take(x value, axis int, indices value) value {
	if !indices.DType.IsInteger() {
		failf("the indices are %v, not integers", indices.Type)
	}
	if indices.Constant() == nil || indices.Count() == 0 {
		return b.Gather(x, axis, indices)
	}
	places, extent := indices.Constant().Ints(), x.Shape[axis]
	for i, place := range places {
		if place < -extent || place >= extent {
			failf("index %d is out of range for axis %d of %v", place, axis, x.Type)
		}
		places[i] = (place + extent) % extent
	}
	step := 1
	if len(places) > 1 {
		step = places[1] - places[0]
	}
	for i, place := range places {
		if step == 0 || place != places[0]+i*step {
			return b.Gather(x, axis, indices)
		}
	}
	picked := b.SliceAxis(x, axis, places[0], step, len(places))
	return b.Reshape(picked, slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:]))
}
