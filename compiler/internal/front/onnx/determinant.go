package onnx

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() { define("Det", 11, determinant) }

// determinant multiplies the pivots of Gaussian elimination with row exchanges. Rows that are done are set to zero.
func determinant(b *builder, n *node) value {
	x := n.input(0)
	rank := x.Rank()
	if rank < 2 || x.Shape[rank-1] != x.Shape[rank-2] {
		failf("%v does not hold square matrices", x.Type)
	}
	batch, size := x.Shape[:rank-2], x.Shape[rank-1]
	if x.Count() == 0 {
		return b.full(x.DType, batch, 1)
	}
	start := []value{b.full(x.DType, tensor.Shape{batch.Count(), 1, 1}, 1), b.reshape(x, batch.Count(), size, size)}
	results, _ := b.repeat(size, start, func(r *region, counter value, carried []value) (next, _ []value) {
		product, m, k := carried[0], carried[1], r.flat(counter)
		best := r.Reduce(graph.ArgMax, r.Apply(graph.Abs, r.Gather(m, 2, k)), 1)
		pivotRow := r.pick(m, r.coordinate(m.Shape[:2], 0), r.squeeze(best, 2))
		pivot, row := r.Gather(pivotRow, 2, k), r.coordinate(m.Shape, 1)
		m = r.where(r.equal(row, best), r.Gather(m, 1, k), m)
		multiples := r.keepWhere(r.Cast(pivot, tensor.Bool), r.Div(r.Gather(m, 2, k), pivot), 0)
		m = r.keepWhere(r.less(k, row), r.Sub(m, r.Mul(multiples, pivotRow)), 0)
		return []value{r.Mul(product, r.where(r.equal(best, k), pivot, r.Apply(graph.Neg, pivot))), m}, nil
	})
	return b.Reshape(results[0], batch)
}
