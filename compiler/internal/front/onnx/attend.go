package onnx

import (
	"cmp"
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// What all attention operators share. Queries, keys and values are [batch, heads, positions, width].

// splitHeads turns [batch, positions, heads*width] into that form.
func (b *builder) splitHeads(x value, heads int) value {
	if x.Rank() != 3 || heads < 1 || x.Shape[2]%heads != 0 {
		failf("cannot split %v into %d heads", x.Type, heads)
	}
	return b.Transpose(b.reshape(x, x.Shape[0], x.Shape[1], heads, x.Shape[2]/heads), 0, 2, 1, 3)
}

func (b *builder) joinHeads(x value) value {
	return b.reshape(b.Transpose(x, 0, 2, 1, 3), x.Shape[0], x.Shape[2], x.Shape[1]*x.Shape[3])
}

// headProduct multiplies head by head. Where y has fewer heads, each serves a run of x's, and is not copied.
func (b *builder) headProduct(x, y value) value {
	batch, heads, rows, groups := x.Shape[0], x.Shape[1], x.Shape[2], y.Shape[1]
	if groups < 1 || heads%groups != 0 {
		failf("%d query heads cannot share %d heads of keys and values", heads, groups)
	}
	return b.reshape(b.MatMul(b.reshape(x, batch, groups, heads/groups*rows, x.Shape[3]), y), batch, heads, rows, y.Shape[3])
}

// attentionScores scales by the attribute, or by the inverse root of the width if that is absent or zero.
func (b *builder) attentionScores(n *node, q, k value) value {
	scale := cmp.Or(n.float("scale", 0), 1/math.Sqrt(float64(q.Shape[3])))
	return b.headProduct(b.scale(q, scale), b.Transpose(k, 0, 1, 3, 2))
}

// softCap squeezes scores into the range that the attribute gives, if it is positive.
func (b *builder) softCap(n *node, scores value) value {
	if limit := n.float("softcap", 0); limit > 0 {
		return b.scale(b.Apply(graph.Tanh, b.scale(scores, 1/limit)), limit)
	}
	return scores
}

// afterPast appends new positions to a cache, which may be nil.
func (b *builder) afterPast(past, x value) value {
	if past == nil {
		return x
	}
	return b.Concat(2, past, x)
}

// penalty returns 0 where a key is visible, and a cost elsewhere, to be added to scores.
func (b *builder) penalty(visible, scores value, cost float64) value {
	return b.keepWhere(visible, b.Scalar(scores, 0), cost)
}

// windowPenalty lets query i see the keys from first+i-left to first+i+right. A negative bound leaves that side open.
func (b *builder) windowPenalty(scores, first value, left, right int) value {
	ahead := b.Sub(b.diagonals(scores.Shape[2:]), first)
	var within []value
	if left >= 0 {
		within = append(within, b.atMost(b.integer(tensor.Int64, -left), ahead))
	}
	if right >= 0 {
		within = append(within, b.atMost(ahead, b.integer(tensor.Int64, right)))
	}
	return b.penalty(b.combine(graph.And, within), scores, math.Inf(-1))
}

// keysBefore reports which keys lie before each batch entry's length.
func (b *builder) keysBefore(lengths, scores value) value {
	return b.less(b.coordinate(scores.Shape, 3), b.along(b.Cast(lengths, tensor.Int64), 0, 4))
}
