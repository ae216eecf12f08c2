package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// TopK returns the k largest or smallest elements along an axis, in order, and their places.
func (b *Builder) TopK(x value, axis int, k sym.Int, largest bool) (values, indices value) {
	last := x.Rank() - 1
	if sym.Less(k, 0) || sym.Less(x.Shape[axis], k) {
		failf("cannot take %v elements along axis %d of %v", k, axis, x.Type)
	}
	if sym.Same(k, 1) && largest {
		indices = b.Reduce(graph.ArgMax, x, axis)
	} else {
		order := b.Node(graph.Sort{Descending: largest}, b.MoveAxis(x, axis, last))[0]
		indices = b.MoveAxis(b.Head(order, last, k), last, axis)
	}
	return b.TakeAlong(x, indices, axis), indices
}

// truths is where a mask is true.
type truths struct {
	positions value
	count     sym.Int
}

// truePositions lists where a bool vector is true. Their count ends the stage: see Counted, also for keep.
// Exports look through the same mask for each tensor that it indexes, and through its negation: one stage serves all.
func (b *Builder) truePositions(mask value, keep ...value) value {
	if mask.Shape.IsEmpty() {
		return b.Ints()
	}
	origin, isNegated := originOf(mask)
	found := b.masks[origin]
	if known := found[isNegated]; known.positions != nil {
		return known.positions
	}
	ones := b.Cast(mask, tensor.Int64)
	seen := b.RunningSum(ones)
	var count sym.Int
	switch opposite := found[!isNegated]; {
	case opposite.positions != nil:
		count = sym.Sub(mask.Count(), opposite.count)
	case sym.NeverMore(1, mask.Count()):
		count = b.Counted(b.Narrow(seen, 0, sym.Sub(mask.Count(), 1), sym.Of(1)), mask.Count(), append(keep, seen)...)
	default:
		count = b.Counted(b.Reduce(graph.Sum, ones, 0), mask.Count(), keep...)
	}
	// The position of true element j is the number of elements by which at most j have been seen.
	positions := b.RunningSum(b.Head(b.histogram(seen, sym.Add(count, 1)), 0, count))
	if found == nil {
		found = map[bool]truths{}
	}
	b.masks[origin], found[isNegated] = found, truths{positions, count}
	return positions
}

// originOf looks through the nodes that keep a mask's truths in their places, or negate them all.
func originOf(mask value) (origin value, isNegated bool) {
	for mask.Node != nil {
		_, isKept := graph.ProducedBy[graph.Reshape](mask)
		if op, isMap := graph.ProducedBy[graph.Map](mask); isMap {
			switch single, _ := op.Expr.Single(); {
			case single == graph.Cast:
				isKept = mask.DType == tensor.Bool || mask.Node.Inputs[0].DType == tensor.Bool
			case single == graph.Not && mask.DType == tensor.Bool:
				isKept, isNegated = true, !isNegated
			}
		}
		if !isKept {
			break
		}
		mask = mask.Node.Inputs[0]
	}
	return mask, isNegated
}

// histogram counts how often each of 0, 1, ..., bins-1 stands in a vector.
func (b *Builder) histogram(x value, bins sym.Int) value {
	return b.Put(graph.Sum, b.Full(tensor.Int64, sym.Shape{bins}, 0), b.Full(tensor.Int64, x.Shape, 1), x)
}

// unravel is the inverse of rowNumber.
func (b *Builder) unravel(rows value, shape sym.Shape) []value {
	coordinates := make([]value, len(shape))
	for axis, extent := range slices.Backward(shape) {
		divisor := b.Number(extent)
		coordinates[axis], rows = b.Apply(graph.Rem, rows, divisor), b.Div(rows, divisor)
	}
	return coordinates
}

// NonZero returns the coordinates [rank, count] of the elements that are not zero. Their count ends the stage.
func (b *Builder) NonZero(x value) value {
	var positions value
	if isFullOfTruth(x) {
		positions = b.Iota(x.Count())
	} else {
		positions = b.truePositions(b.Flat(b.Cast(x, tensor.Bool)))
	}
	if x.Rank() == 0 {
		return b.Full(tensor.Int64, sym.Dims(0, positions.Count()), 0)
	}
	coordinates := b.unravel(positions, x.Shape)
	for axis, coordinate := range coordinates {
		coordinates[axis] = b.Unsqueeze(coordinate, 0)
	}
	return b.Concat(0, coordinates...)
}

// isFullOfTruth reports whether x repeats a number other than zero over an open shape. Old exports count that way.
func isFullOfTruth(x value) bool {
	if _, repeats := graph.ProducedBy[graph.Broadcast](x); !repeats || x.Shape.IsConst() {
		return false
	}
	element := x.Node.Inputs[0].Constant()
	return element != nil && element.Count() == 1 && element.Float(0) != 0
}

// Compress keeps the positions along an axis at which a vector is true. Their count ends the stage.
func (b *Builder) Compress(x value, axis int, condition value) value {
	condition = b.Cast(condition, tensor.Bool)
	return b.Gather(x, axis, b.truePositions(b.Head(condition, 0, sym.Min(condition.Count(), x.Shape[axis]))))
}

// Unique returns the different slices along an axis, the first place of each, the number among them of each slice of x,
// and how often each occurs. They are in order of value or of appearance. Their count ends the stage.
func (b *Builder) Unique(x value, axis int, byValue bool) []value {
	count := x.Shape[axis]
	if count.Is(0) {
		return []value{x, b.Ints(), b.Ints(), b.Ints()}
	}
	rows := b.Flatten(b.MoveAxis(x, axis, 0), 1)
	order := b.rowOrder(rows)
	sorted := b.Gather(rows, 0, order)
	pairs := sym.Sub(count, 1)
	changes := b.Reduce(graph.Max, b.Differs(b.Narrow(sorted, 0, sym.Of(1), pairs), b.Head(sorted, 0, pairs)), 1)
	starts := b.Concat(0, b.Full(tensor.Bool, sym.Dims(1), 1), b.Flat(changes))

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
	if width.Is(1) {
		return b.ascending(b.Flat(rows))
	}
	steps := b.Number(width)
	return b.accumulate(steps, b.Iota(rows.Shape[0]), func(r *Region, done, order value) value {
		column := r.Gather(r.Pass(rows), 1, r.Sub(r.Number(sym.Sub(width, 1)), done))
		return r.Gather(order, 0, r.ascending(r.Gather(column, 0, order)))
	})
}

// Best returns the places of the highest scores along the last axis, in order.
func (b *Builder) Best(scores value, count sym.Int) value {
	return b.Head(b.Node(graph.Sort{Descending: true}, scores)[0], scores.Rank()-1, count)
}
