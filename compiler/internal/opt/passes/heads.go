package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// shareHeads spares attention its copies of the keys and values. Where a product reads heads that are each repeated
// for a group of queries, it regroups the queries instead. The Maps and the softmax up to the next product follow, so
// that fusion still finds attention.
func shareHeads(c *Config, g *graph.Graph) error {
	isRegrouped := map[*graph.Value]bool{} // a Reshape of a result in groups, which keeps the last axis
	return rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) (replacement *graph.Value) {
		in := v.Node.Inputs
		at := slices.IndexFunc(in, func(x *graph.Value) bool { return isRegrouped[x] && x.Shape.Same(v.Shape) })
		switch op := v.Node.Op.(type) {
		case graph.MatMul:
			if v.Rank() < 3 || v.DType != tensor.Float32 {
				return nil
			}
			x, y := scaleQueries(b, in[0], in[1])
			if replacement = productInGroups(b, x, y); replacement == nil && y != in[1] {
				return b.MatMul(x, y)
			}
		case graph.Map:
			if at >= 0 {
				replacement = hoistAbove(b, op, in, in[at])
			}
		case graph.Softmax:
			if at >= 0 && op.Axis == v.Rank()-1 {
				scores := in[0].Node.Inputs[0]
				replacement = b.Reshape(b.Node(graph.Softmax{Axis: scores.Rank() - 1}, scores)[0], v.Shape)
			}
		}
		if replacement != nil {
			_, isRegrouped[replacement] = graph.ProducedBy[graph.Reshape](replacement)
		}
		return replacement
	})
}

// scaleQueries moves a constant factor from the keys to the queries, if it would cost the keys a copy: that is when
// they are repeated, or when they are a cache and outnumber the queries.
func scaleQueries(b *graph.Builder, queries, keys *graph.Value) (x, y *graph.Value) {
	scaled, perm := untransposed(keys)
	op, unscaled, constant := withConstant(scaled)
	factor, isUniform := uniform(constant)
	if op != graph.Mul && op != graph.Div || !isUniform || !unscaled.Shape.Same(scaled.Shape) {
		return queries, keys
	}
	if op == graph.Div {
		factor = 1 / factor
	}
	source := unscaled
	for isPermutingView(source) {
		source = source.Node.Inputs[0]
	}
	_, isRepeated := graph.ProducedBy[graph.Broadcast](source)
	_, isJoined := graph.ProducedBy[graph.Concat](source)
	isCache := (isJoined || source.Node == nil) && usualCount(queries) <= usualCount(keys)
	// A larger factor could make the queries overflow.
	if !isUsualScale(factor) || factor > 1 || !isRepeated && !isCache {
		return queries, keys
	}
	return b.Mul(queries, b.Scalar(queries, factor)), b.Transpose(unscaled, perm...)
}

// untransposed returns v as x transposed by perm, which may do nothing.
func untransposed(v *graph.Value) (x *graph.Value, perm []int) {
	op, ok := graph.ProducedBy[graph.Transpose](v)
	if !ok {
		return v, tensor.Axes(v.Rank())
	}
	x, perm = untransposed(v.Node.Inputs[0])
	return x, tensor.Permute(perm, op.Perm)
}

// productInGroups returns x times y, if consecutive heads of x meet the same head of y and that saves work.
// Heads are the last axis before the matrices.
func productInGroups(b *graph.Builder, x, y *graph.Value) *graph.Value {
	axis := x.Rank() - 3
	distinct, group := distinctHeads(b, y, axis)
	heads, rows, isRepeated := x.Shape[axis], x.Shape[axis+1], distinct != y
	if !isRepeated && sym.Same(y.Shape[axis], 1) && !isConstant(y) && axis > 0 {
		group = heads
	}
	shared := distinct.Shape[axis]
	if sym.Same(group, 1) || !sym.Same(heads, sym.Mul(shared, group)) {
		return nil
	}
	var product *graph.Value
	switch {
	case sym.Same(rows, 1): // the group's queries become the rows of one product
		product = b.MatMul(b.Reshape(x, x.Shape.With(axis, shared).With(axis+1, group)), distinct)
	case !isRepeated:
		return nil
	case sym.Same(shared, 1):
		return b.MatMul(x, distinct)
	case axis+2 > kind.BatchAxes:
		return nil
	default: // a mask is the same for each head of the group but not for each row, so these stay apart
		grouped := b.Reshape(x, sym.Dims(x.Shape[:axis], shared, group, x.Shape[axis+1:]))
		product = b.MatMul(grouped, b.Reshape(distinct, sym.Dims(distinct.Shape[:axis+1], 1, y.Shape[axis+1:])))
	}
	return b.Reshape(product, sym.Dims(product.Shape[:axis], heads, rows, y.Shape[axis+2]))
}

// distinctHeads returns the value of which v repeats each index of an axis so many times in a row, or else v and 1.
func distinctHeads(b *graph.Builder, v *graph.Value, axis int) (distinct *graph.Value, times sym.Int) {
	merged, perm := untransposed(v)
	repeated := unreshaped(merged)
	if _, ok := graph.ProducedBy[graph.Broadcast](repeated); !ok || v.Shape.IsEmpty() {
		return v, sym.Of(1)
	}
	source := repeated.Node.Inputs[0]
	for _, group := range sym.ReshapeGroups(repeated.Shape, merged.Shape) {
		if !slices.Equal(group.To, perm[axis:axis+1]) || len(group.From) == 0 {
			continue
		}
		outer, inner := group.From[:len(group.From)-1], group.From[len(group.From)-1]
		if source.Shape.Same(repeated.Shape.With(inner, sym.Of(1))) {
			shape := merged.Shape.With(perm[axis], tensor.Permute(source.Shape, outer).Count())
			return b.Transpose(b.Reshape(source, shape), perm...), repeated.Shape[inner]
		}
	}
	return v, sym.Of(1)
}
