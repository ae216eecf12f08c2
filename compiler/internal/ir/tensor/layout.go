package tensor

import (
	"cmp"
	"slices"
)

// Layout says where a tensor's elements lie in a buffer: index i is at Offset + sum(i[a] * Strides[a]), in elements.
// A stride may be zero or negative. That of an axis of extent 1 means nothing.
type Layout struct {
	Shape   Shape
	Strides []int
	Offset  int
}

// Axes returns 0, 1, ..., rank-1: the row-major order.
func Axes(rank int) []int {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = i
	}
	return axes
}

// Permute returns the list whose element i is values[perm[i]].
func Permute[S ~[]int](values S, perm []int) S {
	permuted := make(S, len(perm))
	for i, axis := range perm {
		permuted[i] = values[axis]
	}
	return permuted
}

// Invert returns the permutation that undoes perm.
func Invert(perm []int) []int {
	inverse := make([]int, len(perm))
	for i, axis := range perm {
		inverse[axis] = i
	}
	return inverse
}

// RowMajor returns the layout of a Tensor's own data.
func RowMajor(shape Shape) Layout { return Ordered(shape, Axes(len(shape))) }

// Ordered returns the dense layout whose axes nest as in order, outermost first.
func Ordered(shape Shape, order []int) Layout {
	strides := make([]int, len(shape))
	stride := 1
	for _, axis := range slices.Backward(order) {
		strides[axis] = stride
		stride *= shape[axis]
	}
	return Layout{Shape: shape, Strides: strides}
}

// Order returns the axes from the largest stride to the smallest.
// Axes along which nothing changes (extent 1, or stride 0) keep their row-major place.
func (l Layout) Order() []int {
	order := Axes(len(l.Shape))
	takesNoRoom := func(axis int) bool { return l.Shape[axis] == 1 || l.Strides[axis] == 0 }
	places := slices.DeleteFunc(slices.Clone(order), takesNoRoom)
	moving := slices.Clone(places)
	magnitude := func(axis int) int { return max(l.Strides[axis], -l.Strides[axis]) }
	slices.SortStableFunc(moving, func(a, b int) int { return cmp.Compare(magnitude(b), magnitude(a)) })
	for i, place := range places {
		order[place] = moving[i]
	}
	return order
}

// Merge returns the one stride that walks the given axes, outermost first, as if they were a single axis.
// The stride is 0 if they hold one element.
func (l Layout) Merge(axes ...int) (stride int, ok bool) {
	count := 1
	for _, axis := range slices.Backward(axes) {
		switch {
		case l.Shape[axis] == 1:
		case count == 1:
			stride = l.Strides[axis]
		case l.Strides[axis] != stride*count:
			return 0, false
		}
		count *= l.Shape[axis]
	}
	return stride, true
}

// IsContiguous reports whether walking the given axes, outermost first, visits adjacent elements.
func (l Layout) IsContiguous(axes ...int) bool {
	stride, ok := l.Merge(axes...)
	return ok && stride == 1 || Permute(l.Shape, axes).Count() <= 1
}

// IsRowMajor reports whether the elements lie as in a Tensor, starting at Offset.
func (l Layout) IsRowMajor() bool { return l.IsContiguous(Axes(len(l.Shape))...) }

// Span returns the lowest position that the layout touches, and one past the highest.
func (l Layout) Span() (low, high int) {
	if l.Shape.Count() == 0 {
		return l.Offset, l.Offset
	}
	low, high = l.Offset, l.Offset+1
	for axis, extent := range l.Shape {
		reach := (extent - 1) * l.Strides[axis]
		low += min(reach, 0)
		high += max(reach, 0)
	}
	return low, high
}

// Transposed returns the layout whose axis i is l's axis perm[i].
func (l Layout) Transposed(perm []int) Layout {
	return Layout{Permute(l.Shape, perm), Permute(l.Strides, perm), l.Offset}
}

// Sliced returns the layout of shape elements from start, taking every step-th along each axis.
func (l Layout) Sliced(start, step []int, shape Shape) Layout {
	sliced := Layout{shape, make([]int, len(shape)), l.Offset}
	for axis, stride := range l.Strides {
		sliced.Offset += start[axis] * stride
		sliced.Strides[axis] = step[axis] * stride
	}
	return sliced
}

// Narrowed returns the layout of count elements along one axis, from start.
func (l Layout) Narrowed(axis, start, count int) Layout {
	return Layout{l.Shape.With(axis, count), l.Strides, l.Offset + start*l.Strides[axis]}
}

// Broadcast returns the layout that repeats l's axes of extent 1 up to shape, which has l's rank.
// Every such axis gets stride 0.
func (l Layout) Broadcast(shape Shape) Layout {
	strides := slices.Clone(l.Strides)
	for axis, extent := range l.Shape {
		if extent == 1 {
			strides[axis] = 0
		}
	}
	return Layout{shape, strides, l.Offset}
}

// Reshaped returns the layout of the same elements, in row-major order, under another shape, if strides can express it.
func (l Layout) Reshaped(shape Shape) (Layout, bool) {
	if shape.Count() == 0 {
		return RowMajor(shape), true
	}
	reshaped := Layout{shape, make([]int, len(shape)), l.Offset}
	for _, group := range ReshapeGroups(l.Shape, shape) {
		stride, ok := l.Merge(group.From...)
		if !ok {
			return Layout{}, false
		}
		for _, axis := range slices.Backward(group.To) {
			reshaped.Strides[axis] = stride
			stride *= shape[axis]
		}
	}
	return reshaped, true
}

// AxisGroup pairs runs of axes of two shapes that hold the same number of elements.
type AxisGroup struct{ From, To []int }

// ReshapeGroups splits two shapes of one non-zero count into the smallest matching runs. Axes of extent 1 are in none.
func ReshapeGroups(from, to Shape) []AxisGroup {
	var groups []AxisGroup
	var group AxisGroup
	fromCount, toCount := 1, 1
	for i, j := 0, 0; i < len(from) || j < len(to); {
		switch {
		case i < len(from) && from[i] == 1:
			i++
			continue
		case j < len(to) && to[j] == 1:
			j++
			continue
		case fromCount <= toCount:
			group.From = append(group.From, i)
			fromCount *= from[i]
			i++
		default:
			group.To = append(group.To, j)
			toCount *= to[j]
			j++
		}
		if fromCount == toCount {
			groups = append(groups, group)
			group = AxisGroup{}
		}
	}
	return groups
}

// Collapse rewrites layouts of one shape with as few axes as visit the same positions in the same order.
// The results have at least one axis.
func Collapse(layouts ...Layout) []Layout {
	var shape Shape
	collapsed := make([]Layout, len(layouts))
	for axis, extent := range layouts[0].Shape {
		if extent == 1 {
			continue
		}
		last := len(shape) - 1
		merges := last >= 0
		for i, layout := range layouts {
			merges = merges && collapsed[i].Strides[last] == layout.Strides[axis]*extent
		}
		if merges {
			shape[last] *= extent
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
			collapsed[i].Shape, collapsed[i].Strides = Shape{1}, []int{1}
		}
	}
	return collapsed
}

// Select returns the elements that a layout picks from t's data. It shares the data if they already lie in order.
func (t *Tensor) Select(l Layout) *Tensor {
	size := t.DType.Size()
	if count := l.Shape.Count(); count > 0 && l.IsRowMajor() {
		return &Tensor{Type: Type{t.DType, l.Shape}, Data: t.Data[l.Offset*size : (l.Offset+count)*size]}
	}
	selected := New(t.DType, l.Shape)
	if selected.Count() == 0 {
		return selected
	}
	l = Collapse(l)[0]
	switch size {
	case 1:
		selectInto(Elements[uint8](selected), Elements[uint8](t), l.Offset, l.Shape, l.Strides)
	case 2:
		selectInto(Elements[uint16](selected), Elements[uint16](t), l.Offset, l.Shape, l.Strides)
	case 4:
		selectInto(Elements[uint32](selected), Elements[uint32](t), l.Offset, l.Shape, l.Strides)
	default:
		selectInto(Elements[uint64](selected), Elements[uint64](t), l.Offset, l.Shape, l.Strides)
	}
	return selected
}

func selectInto[T Element](dst, src []T, offset int, shape Shape, strides []int) {
	switch {
	case len(shape) == 1 && strides[0] == 1:
		copy(dst, src[offset:])
		return
	case len(shape) == 1:
		stride := strides[0]
		for i := range dst {
			dst[i] = src[offset+i*stride]
		}
		return
	case len(shape) == 2 && strides[0] == 1:
		transposeInto(dst, src, offset, shape[0], shape[1], strides[1])
		return
	}
	inner := len(dst) / shape[0]
	for i := range shape[0] {
		selectInto(dst[i*inner:(i+1)*inner], src, offset+i*strides[0], shape[1:], strides[1:])
	}
}

// transposeInto works in square tiles, so that it uses all of each cache line that it touches.
func transposeInto[T Element](dst, src []T, offset, rows, columns, stride int) {
	const tile = 32
	for top := 0; top < rows; top += tile {
		for left := 0; left < columns; left += tile {
			for row := top; row < min(top+tile, rows); row++ {
				part, from := dst[row*columns+left:row*columns+min(left+tile, columns)], offset+row+left*stride
				for i := range part {
					part[i] = src[from+i*stride]
				}
			}
		}
	}
}
