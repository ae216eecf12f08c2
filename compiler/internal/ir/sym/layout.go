package sym

import (
	"cmp"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Layout says where a tensor's elements lie in a buffer: index i is at Offset + sum(i[a] * Strides[a]), in elements.
// A stride may be zero or negative. That of an axis of extent 1 means nothing.
//
// What the methods find true of a layout is true in every run. What they find false may hold in some.
type Layout struct {
	Shape   Shape
	Strides []Int
	Offset  Int
}

// RowMajor returns the layout of a Tensor's own data.
func RowMajor(shape Shape) Layout { return Ordered(shape, tensor.Axes(len(shape))) }

// Ordered returns the dense layout whose axes nest as in order, outermost first.
func Ordered(shape Shape, order []int) Layout {
	strides := make([]Int, len(shape))
	stride := Of(1)
	for _, axis := range slices.Backward(order) {
		strides[axis] = stride
		stride = Mul(stride, shape[axis])
	}
	return Layout{Shape: shape, Strides: strides}
}

// Order returns the axes from the largest stride to the smallest.
// Axes along which nothing changes (extent 1, or stride 0) keep their row-major place.
func (l Layout) Order() []int {
	order := tensor.Axes(len(l.Shape))
	places := slices.DeleteFunc(slices.Clone(order), func(axis int) bool {
		return l.Shape[axis].Is(1) || l.Strides[axis].Is(0)
	})
	moving := slices.Clone(places)
	magnitude := func(axis int) int {
		stride := l.Strides[axis].Example()
		return max(stride, -stride)
	}
	slices.SortStableFunc(moving, func(a, b int) int { return cmp.Compare(magnitude(b), magnitude(a)) })
	for i, place := range places {
		order[place] = moving[i]
	}
	return order
}

// Merge returns the one stride that walks the given axes, outermost first, as if they were a single axis.
// The stride is 0 if they hold one element.
func (l Layout) Merge(axes ...int) (stride Int, ok bool) {
	count, isFirst := Of(1), true
	for _, axis := range slices.Backward(axes) {
		switch {
		case l.Shape[axis].Is(1):
			continue
		case isFirst:
			stride, isFirst = l.Strides[axis], false
		case !Same(l.Strides[axis], Mul(stride, count)):
			return Int{}, false
		}
		count = Mul(count, l.Shape[axis])
	}
	return stride, true
}

// IsContiguous reports whether walking the given axes, outermost first, visits adjacent elements.
func (l Layout) IsContiguous(axes ...int) bool {
	if stride, ok := l.Merge(axes...); ok && stride.Is(1) {
		return true
	}
	extents := tensor.Permute(l.Shape, axes)
	return extents.IsEmpty() || extents.IsSingle()
}

// IsRowMajor reports whether the elements lie as in a Tensor, starting at Offset.
func (l Layout) IsRowMajor() bool { return l.IsContiguous(tensor.Axes(len(l.Shape))...) }

// ExampleSpan returns the lowest position that the layout touches at the example, and one past the highest.
func (l Layout) ExampleSpan() (low, high int) {
	shape, offset := l.Shape.Example(), l.Offset.Example()
	if shape.Count() == 0 {
		return offset, offset
	}
	low, high = offset, offset+1
	for axis, extent := range shape {
		reach := (extent - 1) * l.Strides[axis].Example()
		low += min(reach, 0)
		high += max(reach, 0)
	}
	return low, high
}

// Transposed returns the layout whose axis i is l's axis perm[i].
func (l Layout) Transposed(perm []int) Layout {
	return Layout{tensor.Permute(l.Shape, perm), tensor.Permute(l.Strides, perm), l.Offset}
}

// Sliced returns the layout of shape elements from start, taking every step-th along each axis.
func (l Layout) Sliced(start []Int, step []int, shape Shape) Layout {
	sliced := Layout{shape, make([]Int, len(shape)), l.Offset}
	for axis, stride := range l.Strides {
		sliced.Offset = Add(sliced.Offset, Mul(start[axis], stride))
		sliced.Strides[axis] = Mul(step[axis], stride)
	}
	return sliced
}

// Narrowed returns the layout of count elements along one axis, from start.
func (l Layout) Narrowed(axis int, start, count Int) Layout {
	return Layout{l.Shape.With(axis, count), l.Strides, Add(l.Offset, Mul(start, l.Strides[axis]))}
}

// Broadcast returns the layout that repeats l's axes of extent 1 up to shape, which has l's rank.
// Every such axis gets stride 0.
func (l Layout) Broadcast(shape Shape) Layout {
	strides := slices.Clone(l.Strides)
	for axis, extent := range l.Shape {
		if extent.Is(1) {
			strides[axis] = Int{}
		}
	}
	return Layout{shape, strides, l.Offset}
}

// Reshaped returns the layout of the same elements, in row-major order, under another shape, if strides can express it.
func (l Layout) Reshaped(shape Shape) (Layout, bool) {
	if shape.IsEmpty() {
		return RowMajor(shape), true
	}
	reshaped := Layout{shape, make([]Int, len(shape)), l.Offset}
	for _, group := range ReshapeGroups(l.Shape, shape) {
		stride, ok := l.Merge(group.From...)
		if !ok {
			return Layout{}, false
		}
		for _, axis := range slices.Backward(group.To) {
			reshaped.Strides[axis] = stride
			stride = Mul(stride, shape[axis])
		}
	}
	return reshaped, true
}

// AxisGroup pairs runs of axes of two shapes that hold the same number of elements.
type AxisGroup struct{ From, To []int }

// ReshapeGroups splits two shapes of one non-zero count into the smallest runs that are known to match.
// Axes of extent 1 are in none.
func ReshapeGroups(from, to Shape) []AxisGroup {
	var groups []AxisGroup
	var group AxisGroup
	fromCount, toCount := Of(1), Of(1)
	for i, j := 0, 0; i < len(from) || j < len(to); {
		switch {
		case i < len(from) && from[i].Is(1):
			i++
			continue
		case j < len(to) && to[j].Is(1):
			j++
			continue
		case j == len(to) || i < len(from) && fromCount.Example() <= toCount.Example():
			group.From = append(group.From, i)
			fromCount = Mul(fromCount, from[i])
			i++
		default:
			group.To = append(group.To, j)
			toCount = Mul(toCount, to[j])
			j++
		}
		if Same(fromCount, toCount) {
			groups = append(groups, group)
			group, fromCount, toCount = AxisGroup{}, Of(1), Of(1)
		}
	}
	if group.From != nil {
		groups = append(groups, group)
	}
	return groups
}

// Collapse rewrites layouts of one shape with as few axes as visit the same positions in the same order.
// The results have at least one axis.
func Collapse(layouts ...Layout) []Layout {
	var shape Shape
	collapsed := make([]Layout, len(layouts))
	for axis, extent := range layouts[0].Shape {
		if extent.Is(1) {
			continue
		}
		last := len(shape) - 1
		merges := last >= 0
		for i, layout := range layouts {
			merges = merges && Same(collapsed[i].Strides[last], Mul(layout.Strides[axis], extent))
		}
		if merges {
			shape[last] = Mul(shape[last], extent)
		} else {
			shape = append(shape, extent)
		}
		for i, layout := range layouts {
			collapsed[i].Strides = append(collapsed[i].Strides[:len(shape)-1], layout.Strides[axis])
		}
	}
	for i := range collapsed {
		collapsed[i].Shape, collapsed[i].Offset = shape, layouts[i].Offset
		if len(shape) == 0 {
			collapsed[i].Shape, collapsed[i].Strides = Ones(1), Ones(1)
		}
	}
	return collapsed
}

// LayoutOf returns the layout of a tensor's own data.
func LayoutOf(t *tensor.Tensor) Layout { return RowMajor(Ints(t.Shape...)) }

// Select returns the elements that the layout picks from t's data, which it shares if they already lie in order.
// It fixes the layout.
func (l Layout) Select(t *tensor.Tensor) *tensor.Tensor {
	walk := Collapse(l)[0]
	return t.Strided(walk.Shape.Fix(), Shape(walk.Strides).Fix(), l.Offset.Fix()).Reshaped(l.Shape.Fix())
}
