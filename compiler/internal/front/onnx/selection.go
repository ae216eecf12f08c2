package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	defineMulti("TopK", 1, topK)
	define("NonZero", 9, nonZero)
	define("Compress", 9, compress)
	defineMulti("Unique", 11, unique)
}

func topK(b *builder, n *node) []value {
	x, k := n.input(0), n.int("k", -1)
	if n.opset >= 10 {
		k = n.knownInt(1)
	}
	axis, last, largest := n.axis("axis", -1, x.Rank()), x.Rank()-1, n.flag("largest", true)
	if k < 0 || k > x.Shape[axis] {
		failf("cannot take %d elements along axis %d of %v", k, axis, x.Type)
	}
	var indices value
	if k == 1 && largest {
		indices = b.Reduce(graph.ArgMax, x, axis)
	} else {
		order := b.Node(graph.Sort{Descending: largest}, b.moveAxis(x, axis, last))[0]
		indices = b.moveAxis(b.Narrow(order, last, 0, k), last, axis)
	}
	return []value{b.takeAlong(x, indices, axis), indices}
}

// truePositions lists where a bool vector is true. Their count ends the stage: see builder.known, also for keep.
func (b *builder) truePositions(mask value, keep ...value) value {
	if mask.Count() == 0 {
		return b.ints()
	}
	seen := b.runningSum(b.Cast(mask, tensor.Int64))
	count := int(b.known(b.at(seen, 0, mask.Count()-1), append(keep, seen)...).Int(0))
	// The position of true element j is the number of elements by which at most j have been seen.
	return b.runningSum(b.Narrow(b.histogram(seen, count+1), 0, 0, count))
}

// histogram counts how often each of 0, 1, ..., bins-1 stands in a vector.
func (b *builder) histogram(x value, bins int) value {
	return b.put(graph.Sum, b.full(tensor.Int64, tensor.Shape{bins}, 0), b.full(tensor.Int64, x.Shape, 1), x)
}

// unravel is the inverse of rowNumber.
func (b *builder) unravel(rows value, shape tensor.Shape) []value {
	coordinates := make([]value, len(shape))
	for axis, extent := range slices.Backward(shape) {
		divisor := b.integer(tensor.Int64, extent)
		coordinates[axis], rows = b.Apply(graph.Rem, rows, divisor), b.Div(rows, divisor)
	}
	return coordinates
}

func nonZero(b *builder, n *node) value {
	x := n.input(0)
	positions := b.truePositions(b.flat(b.Cast(x, tensor.Bool)))
	if x.Rank() == 0 {
		return b.full(tensor.Int64, tensor.Shape{0, positions.Count()}, 0)
	}
	coordinates := b.unravel(positions, x.Shape)
	for axis, coordinate := range coordinates {
		coordinates[axis] = b.unsqueeze(coordinate, 0)
	}
	return b.Concat(0, coordinates...)
}

// flatUnlessAxis returns input 0 and the axis attribute. Without that attribute, the input is flattened.
func flatUnlessAxis(b *builder, n *node) (value, int) {
	x := n.input(0)
	if !n.hasAttribute("axis") {
		return b.flat(x), 0
	}
	return x, n.axis("axis", 0, x.Rank())
}

func compress(b *builder, n *node) value {
	x, axis := flatUnlessAxis(b, n)
	condition := b.Cast(n.inputOfRank(1, 1), tensor.Bool)
	return b.Gather(x, axis, b.truePositions(b.Narrow(condition, 0, 0, min(condition.Count(), x.Shape[axis]))))
}

func unique(b *builder, n *node) []value {
	x, axis := flatUnlessAxis(b, n)
	count := x.Shape[axis]
	if count == 0 {
		return []value{x, b.ints(), b.ints(), b.ints()}
	}
	rows := b.reshape(b.moveAxis(x, axis, 0), count, x.Count()/count)
	order := b.rowOrder(rows)
	sorted := b.Gather(rows, 0, order)
	changes := b.Reduce(graph.Max, b.differs(b.Narrow(sorted, 0, 1, count-1), b.Narrow(sorted, 0, 0, count-1)), 1)
	starts := b.Concat(0, b.full(tensor.Bool, tensor.Shape{1}, 1), b.flat(changes))

	first := b.Gather(order, 0, b.truePositions(starts, order, starts))
	group := b.put(graph.Overwrite, order, b.shift(b.runningSum(b.Cast(starts, tensor.Int64)), -1), order)
	if !n.flag("sorted", true) {
		byAppearance := b.ascending(first)
		first, group = b.Gather(first, 0, byAppearance), b.Gather(b.ascending(byAppearance), 0, group)
	}
	return []value{b.Gather(x, axis, first), first, group, b.histogram(group, first.Count())}
}

func (b *builder) ascending(x value) value { return b.Node(graph.Sort{}, x)[0] }

// rowOrder returns the indices that sort a matrix's rows like words, by a stable sort on each column from the last.
func (b *builder) rowOrder(rows value) value {
	width := rows.Shape[1]
	if width == 1 {
		return b.ascending(b.flat(rows))
	}
	return b.accumulate(b.integer(tensor.Int64, width), b.iota(rows.Shape[0]), func(r *region, done, order value) value {
		column := r.Gather(r.pass(rows), 1, r.Sub(r.integer(tensor.Int64, width-1), done))
		return r.Gather(order, 0, r.ascending(r.Gather(column, 0, order)))
	})
}
