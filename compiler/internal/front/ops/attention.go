package ops

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// What all attention operators share. Queries, keys and values are [batch, heads, positions, width].

// SplitHeads turns [batch, positions, heads*width] into that form.
func (b *Builder) SplitHeads(x value, heads int) value {
	if x.Rank() != 3 || !Divides(heads, x.Shape[2]) {
		failf("cannot split %v into %d heads", x.Type, heads)
	}
	return b.Transpose(b.Shaped(x, x.Shape[0], x.Shape[1], heads, sym.Div(x.Shape[2], heads)), 0, 2, 1, 3)
}

// JoinHeads is the inverse of SplitHeads.
func (b *Builder) JoinHeads(x value) value {
	return b.Shaped(b.Transpose(x, 0, 2, 1, 3), x.Shape[0], x.Shape[2], sym.Mul(x.Shape[1], x.Shape[3]))
}

// HeadProduct multiplies head by head. Where y has fewer heads, each serves a run of x's, and is not copied.
func (b *Builder) HeadProduct(x, y value) value {
	batch, heads, rows, groups := x.Shape[0], x.Shape[1], x.Shape[2], y.Shape[1]
	if !Divides(groups, heads) {
		failf("%v query heads cannot share %v heads of keys and values", heads, groups)
	}
	product := b.MatMul(b.Shaped(x, batch, groups, sym.Mul(sym.Div(heads, groups), rows), x.Shape[3]), y)
	return b.Shaped(product, batch, heads, rows, y.Shape[3])
}

// AttentionScores multiplies queries by keys. A scale of zero stands for the inverse root of the width.
func (b *Builder) AttentionScores(q, k value, scale float64) value {
	if scale == 0 {
		scale = 1 / math.Sqrt(float64(q.Shape[3].Fix()))
	}
	return b.HeadProduct(b.Scale(q, scale), b.Transpose(k, 0, 1, 3, 2))
}

// SoftCap squeezes scores into the range from -limit to limit, if that is positive.
func (b *Builder) SoftCap(scores value, limit float64) value {
	if limit > 0 {
		return b.Scale(b.Apply(graph.Tanh, b.Scale(scores, 1/limit)), limit)
	}
	return scores
}

// AfterPast appends new positions to a cache, which may be nil.
func (b *Builder) AfterPast(past, x value) value {
	if past == nil {
		return x
	}
	return b.Concat(2, past, x)
}

// Penalty returns 0 where a key is visible, and a cost elsewhere, to be added to scores.
func (b *Builder) Penalty(visible, scores value, cost float64) value {
	return b.KeepWhere(visible, b.Scalar(scores, 0), cost)
}

// WindowPenalty lets query i see the keys from first+i-left to first+i+right. A negative bound leaves that side open.
func (b *Builder) WindowPenalty(scores, first value, left, right int) value {
	ahead := b.Sub(b.Diagonals(scores.Shape[2:]), first)
	var within []value
	if left >= 0 {
		within = append(within, b.AtMost(b.Integer(tensor.Int64, -left), ahead))
	}
	if right >= 0 {
		within = append(within, b.AtMost(ahead, b.Integer(tensor.Int64, right)))
	}
	return b.Penalty(b.Combine(graph.And, within), scores, math.Inf(-1))
}

// KeysBefore reports which keys lie before each batch entry's length.
func (b *Builder) KeysBefore(lengths, scores value) value {
	return b.Less(b.Coordinate(scores.Shape, 3), b.Along(b.Cast(lengths, tensor.Int64), 0, 4))
}

// Rotate turns the first pairs of each head by angles [batch, positions, pairs].
// A pair is two neighbours if interleaved, and otherwise an element from each half.
func (b *Builder) Rotate(x, cos, sin value, interleaved bool) value {
	pairs := cos.Shape[2]
	turned := sym.Mul(pairs, 2)
	z := phasors{b.Head(x, 3, pairs), b.Narrow(x, 3, pairs, pairs)}
	if interleaved {
		z = phasors{b.SliceAxis(x, 3, sym.Of(0), 2, pairs), b.SliceAxis(x, 3, sym.Of(1), 2, pairs)}
	}
	z = b.complexProduct(b.Mul, z, phasors{b.Unsqueeze(cos, 1), b.Unsqueeze(sin, 1)})
	rest := b.Narrow(x, 3, turned, sym.Sub(x.Shape[3], turned))
	if interleaved {
		return b.Concat(3, b.Reshape(b.stackLast(z.re, z.im), x.Shape.With(3, turned)), rest)
	}
	return b.Concat(3, z.re, z.im, rest)
}
