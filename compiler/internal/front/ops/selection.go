package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// TopK returns the k largest or smallest elements along an axis, in order, and their places.
func (b *Builder) TopK(x value, axis, k int, largest bool) (values, indices value) {
	last := x.Rank() - 1
	if k < 0 || k > x.Shape[axis] {
		failf("cannot take %d elements along axis %d of %v", k, axis, x.Type)
	}
	if k == 1 && largest {
		indices = b.Reduce(graph.ArgMax, x, axis)
	} else {
		order := b.Node(graph.Sort{Descending: largest}, b.MoveAxis(x, axis, last))[0]
		indices = b.MoveAxis(b.Narrow(order, last, 0, k), last, axis)
	}
	return b.TakeAlong(x, indices, axis), indices
}

// truePositions lists where a bool vector is true. Their count ends the stage: see Known, also for keep.
func (b *Builder) truePositions(mask value, keep ...value) value {
	if mask.Count() == 0 {
		return b.Ints()
	}
	seen := b.RunningSum(b.Cast(mask, tensor.Int64))
	count := int(b.Known(b.At(seen, 0, mask.Count()-1), append(keep, seen)...).Int(0))
	// The position of true element j is the number of elements by which at most j have been seen.
	return b.RunningSum(b.Narrow(b.histogram(seen, count+1), 0, 0, count))
}

// histogram counts how often each of 0, 1, ..., bins-1 stands in a vector.
func (b *Builder) histogram(x value, bins int) value {
	return b.Put(graph.Sum, b.Full(tensor.Int64, tensor.Shape{bins}, 0), b.Full(tensor.Int64, x.Shape, 1), x)
}

// unravel is the inverse of rowNumber.
func (b *Builder) unravel(rows value, shape tensor.Shape) []value {
	coordinates := make([]value, len(shape))
	for axis, extent := range slices.Backward(shape) {
		divisor := b.Integer(tensor.Int64, extent)
		coordinates[axis], rows = b.Apply(graph.Rem, rows, divisor), b.Div(rows, divisor)
	}
	return coordinates
}

// NonZero returns the coordinates [rank, count] of the elements that are not zero. Their count ends the stage.
func (b *Builder) NonZero(x value) value {
	positions := b.truePositions(b.Flat(b.Cast(x, tensor.Bool)))
	if x.Rank() == 0 {
		return b.Full(tensor.Int64, tensor.Shape{0, positions.Count()}, 0)
	}
	coordinates := b.unravel(positions, x.Shape)
	for axis, coordinate := range coordinates {
		coordinates[axis] = b.Unsqueeze(coordinate, 0)
	}
	return b.Concat(0, coordinates...)
}

// Compress keeps the positions along an axis at which a vector is true. Their count ends the stage.
func (b *Builder) Compress(x value, axis int, condition value) value {
	condition = b.Cast(condition, tensor.Bool)
	return b.Gather(x, axis, b.truePositions(b.Narrow(condition, 0, 0, min(condition.Count(), x.Shape[axis]))))
}

// Unique returns the different slices along an axis, the first place of each, the number among them of each slice of x,
// and how often each occurs. They are in order of value or of appearance. Their count ends the stage.
func (b *Builder) Unique(x value, axis int, byValue bool) []value {
	count := x.Shape[axis]
	if count == 0 {
		return []value{x, b.Ints(), b.Ints(), b.Ints()}
	}
	rows := b.Shaped(b.MoveAxis(x, axis, 0), count, x.Count()/count)
	order := b.rowOrder(rows)
	sorted := b.Gather(rows, 0, order)
	changes := b.Reduce(graph.Max, b.Differs(b.Narrow(sorted, 0, 1, count-1), b.Narrow(sorted, 0, 0, count-1)), 1)
	starts := b.Concat(0, b.Full(tensor.Bool, tensor.Shape{1}, 1), b.Flat(changes))

	first := b.Gather(order, 0, b.truePositions(starts, order, starts))
	group := b.Put(graph.Overwrite, order, b.Shift(b.RunningSum(b.Cast(starts, tensor.Int64)), -1), order)
	if !byValue {
		byAppearance := b.ascending(first)
		first, group = b.Gather(first, 0, byAppearance), b.Gather(b.ascending(byAppearance), 0, group)
	}
	return []value{b.Gather(x, axis, first), first, group, b.histogram(group, first.Count())}
}

func (b *Builder) ascending(x value) value { return b.Node(graph.Sort{}, x)[0] }

// rowOrder returns the indices that sort a matrix's rows like words, by a stable sort on each column from the last.
func (b *Builder) rowOrder(rows value) value {
	width := rows.Shape[1]
	if width == 1 {
		return b.ascending(b.Flat(rows))
	}
	steps := b.Integer(tensor.Int64, width)
	return b.accumulate(steps, b.Iota(rows.Shape[0]), func(r *Region, done, order value) value {
		column := r.Gather(r.Pass(rows), 1, r.Sub(r.Integer(tensor.Int64, width-1), done))
		return r.Gather(order, 0, r.ascending(r.Gather(column, 0, order)))
	})
}

// Best returns the places of the highest scores along the last axis, in order.
func (b *Builder) Best(scores value, count int) value {
	return b.Narrow(b.Node(graph.Sort{Descending: true}, scores)[0], scores.Rank()-1, 0, count)
}
