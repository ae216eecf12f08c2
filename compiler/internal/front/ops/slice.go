package ops

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Slice cuts some axes, by default the first, as Python does. Without steps, they are all 1.
func (b *Builder) Slice(x value, starts, ends []sym.Int, axes, steps []int) value {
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
func SliceRange(start, end sym.Int, step int, extent sym.Int) (first, count sym.Int) {
	var span sym.Int
	if step > 0 {
		first = placeOf(start, 0, extent, extent)
		span = sym.Sub(placeOf(end, 0, extent, extent), first)
	} else {
		if sym.Same(end, math.MaxInt64) || sym.Same(end, math.MaxInt32) {
			end = sym.Of(math.MinInt64) // exporters mean "to the end" in either direction
		}
		last := sym.Sub(extent, 1)
		first = placeOf(start, 0, last, extent)
		span = sym.Sub(first, placeOf(end, -1, last, extent))
	}
	if start.IsConst() && end.IsConst() || !staysBelow(sym.Int{}, span) {
		span = sym.Max(span, 0)
	}
	if span.Is(0) {
		return sym.Int{}, sym.Int{}
	}
	step = min(max(step, -tensor.MaxBytes), tensor.MaxBytes)
	return first, sym.CeilDiv(span, max(step, -step))
}

// placeOf turns a bound into a place from low to high. A model that computes a bound, or cuts off one element, means
// it to lie on the axis. A guard for that keeps the shapes after it simple.
func placeOf(bound sym.Int, low int, high, extent sym.Int) sym.Int {
	fixed, isConst := bound.Const()
	isMeant := !isConst || fixed == 1 || fixed == -1
	switch {
	case fixed >= tensor.MaxBytes:
		return high
	case fixed <= -tensor.MaxBytes:
		return sym.Min(low, high)
	case sym.Less(bound, 0):
		if bound = sym.Add(bound, extent); isMeant && staysBelow(sym.Of(low), bound) {
			return bound
		}
		return sym.Min(sym.Max(bound, low), high)
	case isMeant && staysBelow(bound, high):
		return bound
	}
	return sym.Min(bound, high)
}

// staysBelow reports whether x <= y, and guards only a yes.
func staysBelow(x, y sym.Int) bool { return x.Example() <= y.Example() && sym.AtMost(x, y) }

// Part is Narrow for constants.
func (b *Builder) Part(x value, axis, start, count int) value {
	return b.Narrow(x, axis, sym.Of(start), sym.Of(count))
}

// Head returns the first count elements along an axis.
func (b *Builder) Head(x value, axis int, count sym.Int) value {
	return b.Narrow(x, axis, sym.Int{}, count)
}

// Split cuts x along an axis.
func (b *Builder) Split(x value, axis int, sizes []sym.Int) []value {
	var parts []value
	var start sym.Int
	for _, size := range sizes {
		if sym.Less(size, 0) || sym.Less(sym.Sub(x.Shape[axis], start), size) {
			break
		}
		parts, start = append(parts, b.Narrow(x, axis, start, size)), sym.Add(start, size)
	}
	if len(parts) != len(sizes) || !sym.Equal(start, x.Shape[axis]) {
		failf("sizes %v do not add up to axis %d of %v", sizes, axis, x.Type)
	}
	return parts
}

// Take is Gather, except that constant indices are checked now, and make a view if they are evenly spaced.
func (b *Builder) Take(x value, axis int, indices value) value {
	if !indices.DType.IsInteger() {
		failf("the indices are %v, not integers", indices.Type)
	}
	if indices.Constant() == nil || indices.Shape.IsEmpty() {
		return b.Gather(x, axis, indices)
	}
	places, extent := indices.Constant().Ints(), x.Shape[axis]
	lowest, highest := slices.Min(places), slices.Max(places)
	for _, place := range []int{lowest, highest} {
		if place < -extent.Example() || sym.AtMost(extent, max(place, -1-place)) {
			failf("index %d is out of range for axis %d of %v", place, axis, x.Type)
		}
	}
	var origin sym.Int
	switch fixed, isConst := extent.Const(); {
	case isConst:
		for i, place := range places {
			places[i] = (place + fixed) % fixed
		}
	case highest < 0:
		origin = extent
	case lowest < 0:
		return b.Gather(x, axis, indices)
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
	picked := b.SliceAxis(x, axis, sym.Add(origin, places[0]), step, sym.Of(len(places)))
	return b.Reshape(picked, slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:]))
}
