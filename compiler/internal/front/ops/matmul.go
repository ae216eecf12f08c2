package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Determinant multiplies the pivots of Gaussian elimination with row exchanges. Rows that are done are set to zero.
func (b *Builder) Determinant(x value) value {
	rank := x.Rank()
	if rank < 2 || !sym.Equal(x.Shape[rank-1], x.Shape[rank-2]) {
		failf("%v does not hold square matrices", x.Type)
	}
	batch, size := x.Shape[:rank-2], x.Shape[rank-1]
	if x.Shape.IsEmpty() {
		return b.Full(x.DType, batch, 1)
	}
	start := []value{b.Full(x.DType, sym.Dims(batch.Count(), 1, 1), 1), b.Shaped(x, batch.Count(), size, size)}
	results, _ := b.Repeat(size, start, func(r *Region, counter value, carried []value) (next, _ []value) {
		product, m, k := carried[0], carried[1], r.Flat(counter)
		best := r.Reduce(graph.ArgMax, r.Apply(graph.Abs, r.Gather(m, 2, k)), 1)
		pivotRow := r.Pick(m, r.Coordinate(m.Shape[:2], 0), r.Squeeze(best, 2))
		pivot, row := r.Gather(pivotRow, 2, k), r.Coordinate(m.Shape, 1)
		m = r.Where(r.Equal(row, best), r.Gather(m, 1, k), m)
		multiples := r.KeepWhere(r.Cast(pivot, tensor.Bool), r.Div(r.Gather(m, 2, k), pivot), 0)
		m = r.KeepWhere(r.Less(k, row), r.Sub(m, r.Mul(multiples, pivotRow)), 0)
		return []value{r.Mul(product, r.Where(r.Equal(best, k), pivot, r.Apply(graph.Neg, pivot))), m}, nil
	})
	return b.Reshape(results[0], batch)
}

// Dot follows NumPy: a vector is a matrix of one row on the left or one column on the right,
// and that axis is dropped again.
func (b *Builder) Dot(x, y value) value {
	switch {
	case x.Rank() == 0 || y.Rank() == 0:
		failf("cannot multiply %v by %v", x.Type, y.Type)
	case y.Rank() == 1:
		product := b.Dot(x, b.Unsqueeze(y, 1))
		return b.Squeeze(product, product.Rank()-1)
	case x.Rank() == 1:
		product := b.MatMul(b.Unsqueeze(x, 0), y)
		return b.Squeeze(product, product.Rank()-2)
	}
	return b.MatMul(x, y)
}

// AddWithin adds an offset that may be broadcast to x's shape, but may not widen it.
func (b *Builder) AddWithin(x, offset value) value {
	sum := b.Add(x, offset)
	if !sum.Shape.Equal(x.Shape) {
		failf("cannot broadcast %v to %v", offset.Type, x.Shape)
	}
	return sum
}

// FullyConnected multiplies the axes of x from that one on, taken as one, by weights [inputs, outputs].
// The bias may be nil.
func (b *Builder) FullyConnected(x value, axis int, weights, bias value) value {
	y := b.MatMul(b.Flatten(x, axis), weights)
	if bias != nil {
		y = b.Add(y, b.ChannelVector(bias, y))
	}
	return b.Reshape(y, slices.Concat(x.Shape[:axis], y.Shape[1:]))
}

// GroupedProduct multiplies each row of x by each of the matrices that its row of groups names.
// It takes a row at a time, so that only that row's matrices are ever copied.
func (b *Builder) GroupedProduct(x, matrices, groups value) value {
	if !sym.Equal(x.Shape[0], groups.Shape[0]) {
		failf("%v has not a row of groups for each row of %v", groups.Type, x.Type)
	}
	return b.stackEach(x.Shape[0], func(r *Region, row value) value {
		// Row would stand in with zeros where there are no rows, and Take would hold those against the matrices.
		return r.Dot(r.Row(x, row, false), r.Take(r.Pass(matrices), 0, r.Take(r.Pass(groups), 0, row)))
	})
}
