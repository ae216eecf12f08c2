package passes

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// pickRows turns the product of one-hot rows and a constant table into a Gather, which is how Keras writes some
// embeddings. An index that matches no column picks an added row of zeros.
func pickRows(b *graph.Builder, oneHot, table *graph.Value) *graph.Value {
	last := oneHot.Rank() - 1
	if !isConstant(table) || !sym.Same(table.Shape[:last-1].Count(), 1) {
		return nil
	}
	for _, pair := range eitherOrder(unary(oneHot, graph.Cast), graph.Equal) {
		indices, count := pair[0], table.Constant().Shape[last-1]
		// In the product, an infinity in any row of the table would make NaN of the zero that it meets.
		if !indices.DType.IsInteger() || !indices.Shape.Same(oneHot.Shape.With(last, sym.Of(1))) ||
			!countsUp(pair[1], count) || math.IsInf(magnitude(table), 0) {
			continue
		}
		indices = b.Reshape(b.Cast(indices, tensor.Int64), indices.Shape[:last])
		none := b.Scalar(indices, float64(count))
		isInside := b.Apply(graph.And,
			b.Apply(graph.LessEqual, b.Scalar(indices, 0), indices), b.Apply(graph.Less, indices, none))
		rows := b.Reshape(table, table.Shape[last-1:])
		rows = b.Concat(0, rows, b.Constant(tensor.New(rows.DType, rows.Shape.Fix().With(0, 1))))
		return b.Gather(rows, 0, b.Apply(graph.Select, isInside, indices, none))
	}
	return nil
}

// countsUp reports whether v is the constant 0, 1, ..., count-1.
func countsUp(v *graph.Value, count int) bool {
	values := v.Constant()
	if values == nil || values.Count() != count || values.Shape[v.Rank()-1] != count {
		return false
	}
	for i := range count {
		if values.Int(i) != int64(i) {
			return false
		}
	}
	return true
}
