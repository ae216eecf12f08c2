package onnx

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// The attention operators that ONNX Runtime's transformer optimiser writes.
func init() {
	defineMulti("com.microsoft.Attention", 1, func(b *builder, n *node) []value {
		n.refuseInputsFrom(6)
		projected := b.Plus(b.Dot(n.inputOfRank(0, 3), n.inputOfRank(1, 2)), n.optional(2))
		return projectedAttention(b, n, projected, n.optional(3), n.optional(4), n.optional(5))
	})
	defineMulti("com.microsoft.QAttention", 1, func(b *builder, n *node) []value {
		x, weights := n.inputOfRank(0, 3), n.inputOfRank(1, 2)
		product := b.ScaledProduct(x, n.input(3), n.optional(6), weights, n.input(4), n.optional(7))
		return projectedAttention(b, n, b.Add(product, n.input(2)), n.optional(5), n.optional(8), nil)
	})
	defineMulti("com.microsoft.MultiHeadAttention", 1, multiHeadAttention)
	defineMulti("com.microsoft.GroupQueryAttention", 1, groupQueryAttention)
}

// projectedAttention takes queries, keys and values side by side, and a past that stacks keys on values.
func projectedAttention(b *builder, n *node, projected, mask, past, bias value) []value {
	n.refuseFlags("do_rotary", "past_present_share_buffer")
	heads, widths := n.int("num_heads", 0), n.intsOfLength("qkv_hidden_sizes", 3, projected.Shape[2].Fix()/3)
	q, k, v := splitThree(b, projected, widths, heads, heads)
	if past != nil {
		k, v = b.AfterPast(b.At(past, 0, 0), k), b.AfterPast(b.At(past, 0, 1), v)
	}
	y := maskedAttention(b, n, q, k, v, mask, bias, sym.Sub(k.Shape[2], q.Shape[2]))
	if !n.wants(1) {
		return []value{y}
	}
	return []value{y, b.Concat(0, b.Unsqueeze(k, 0), b.Unsqueeze(v, 0))}
}

func splitThree(b *builder, x value, widths []int, queryHeads, keyHeads int) (q, k, v value) {
	parts := b.Split(x, 2, sym.Ints(widths...))
	return b.SplitHeads(parts[0], queryHeads), b.SplitHeads(parts[1], keyHeads), b.SplitHeads(parts[2], keyHeads)
}

// maskedAttention takes a padding mask and a bias, of which either may be nil, and the number of past keys.
func maskedAttention(b *builder, n *node, q, k, v, mask, bias value, past sym.Int) value {
	scores := b.AttentionScores(q, k, n.float("scale", 0))
	if mask != nil {
		bias = b.Plus(b.Penalty(unpaddedKeys(b, mask, scores), scores, n.float("mask_filter_value", -10000)), bias)
	}
	if n.int("unidirectional", 0) == 1 && !sym.NeverMore(q.Shape[2], 1) { // a lone query sees every key
		if added := sym.Sub(k.Shape[2], past); !sym.Equal(added, q.Shape[2]) {
			failf("unidirectional attention needs a new key for each query, not %v for %v", added, q.Shape[2])
		}
		bias = b.Plus(b.WindowPenalty(scores, b.Number(past), -1, 0), bias)
	}
	return b.JoinHeads(b.HeadProduct(b.Softmax(b.Plus(scores, bias), 3), v))
}

// unpaddedKeys reads a mask that gives each entry's length, or its ends and then its starts,
// or a flag for each key or score.
func unpaddedKeys(b *builder, mask, scores value) value {
	batch := scores.Shape[0]
	switch {
	case mask.Shape.Equal(sym.Shape{batch}):
		return b.KeysBefore(mask, scores)
	case mask.Shape.Equal(sym.Shape{sym.Mul(2, batch)}):
		early := b.KeysBefore(b.Narrow(mask, 0, batch, batch), scores)
		return b.Both(b.KeysBefore(b.Head(mask, 0, batch), scores), b.Apply(graph.Not, early))
	case mask.Rank() == 2:
		mask = b.Unsqueeze(mask, 1)
	case mask.Rank() != 3:
		failf("a mask of shape %v is not supported", mask.Shape)
	}
	return b.Less(b.Scalar(mask, 0), b.Unsqueeze(mask, 1))
}

func multiHeadAttention(b *builder, n *node) []value {
	n.refuseInputsFrom(8)
	heads, offset := n.int("num_heads", 0), sym.Int{}
	if n.input(0).Rank() != 3 || !n.has(2) {
		failf("packed queries, keys and values are not supported")
	}
	// Keys and values that arrive split into heads come from a cache, and have their bias already.
	prepare := func(x value) value {
		if x.Rank() != 3 {
			return x
		}
		if n.has(3) {
			x, offset = b.Add(x, b.Narrow(n.input(3), 0, offset, x.Shape[2])), sym.Add(offset, x.Shape[2])
		}
		return b.SplitHeads(x, heads)
	}
	q, k, v := prepare(n.input(0)), prepare(n.input(1)), prepare(n.input(2))
	keys, values := b.AfterPast(n.optional(6), k), b.AfterPast(n.optional(7), v)
	y := maskedAttention(b, n, q, keys, values, n.optional(4), n.optional(5), sym.Sub(keys.Shape[2], k.Shape[2]))
	return []value{y, keys, values}
}

// groupQueryAttention has a cache that may be longer than its contents, by another amount for each batch entry.
func groupQueryAttention(b *builder, n *node) []value {
	n.refuseInputsFrom(11)
	n.refuseFlags("smooth_softmax", "sliding_window_cache", "kv_cache_bit_width")
	if n.wants(3) {
		n.refuseFlags("qk_output")
	}
	n.choice("k_quant_type", "NONE")
	n.choice("v_quant_type", "NONE")
	if !n.flag("causal", true) {
		failf(`attribute "causal" is 0, but only causal attention is supported`)
	}
	q, k, v := groupedHeads(b, n)
	count, total := q.Shape[2], n.size(6)
	mayBePrompt := !sym.AlwaysLess(count, total) && !sym.AlwaysLess(total, count)
	positions := b.WithRank(b.Iota(count), 2)
	if !sym.Same(total, count) {
		first := b.Along(b.ShiftBy(b.Cast(n.input(5), tensor.Int64), sym.Sub(1, count)), 0, 2)
		if mayBePrompt {
			first = b.KeepWhere(b.Differs(b.Number(total), b.Number(count)), first, 0)
		}
		positions = b.Add(positions, first)
	}
	if n.flag("do_rotary", false) {
		angles := positions
		if n.has(9) && sym.Equal(total, count) {
			angles = b.Add(positions, b.At(b.Flat(n.input(9)), 0, 0))
		} else if n.has(9) {
			angles = n.input(9)
		}
		cos, sin := b.Gather(n.input(7), 0, angles), b.Gather(n.input(8), 0, angles)
		interleaved := n.flag("rotary_interleaved", false)
		q, k = b.Rotate(q, cos, sin, interleaved), b.Rotate(k, cos, sin, interleaved)
	}
	update := func(past, x value) value {
		if past == nil {
			past = b.Part(x, 2, 0, 0)
		}
		return b.WriteCache(b.PadEnd(past, 2, sym.Max(past.Shape[2], total)), x, b.Unsqueeze(positions, 1))
	}
	k, v = update(n.optional(3), k), update(n.optional(4), v)

	scores := b.SoftCap(b.AttentionScores(q, b.Head(k, 2, total), n.float("scale", 0)), n.float("softcap", 0))
	farthest := total
	if window := n.int("local_window_size", -1); window >= 0 {
		farthest = sym.Of(window - 1)
	}
	distance := b.Sub(b.Shaped(positions, positions.Shape[0], 1, count, 1), b.Iota(total))
	visible := b.Within(distance, 0, farthest)
	if mayBePrompt { // a prompt may end in padding, which no query sees
		visible = b.Both(visible, b.KeysBefore(b.Shift(b.Flat(n.input(5)), 1), scores))
	}
	bias := b.Plus(b.Penalty(visible, scores, math.Inf(-1)), n.optional(10))
	y := b.HeadProduct(b.Softmax(b.Add(scores, bias), 3), b.Head(v, 2, total))
	if !sym.NeverMore(total, farthest) { // the window of such padding may hold no key
		y = b.KeepWhere(b.Reduce(graph.Max, visible, 3), y, 0)
	}
	return []value{b.JoinHeads(y), k, v}
}

func groupedHeads(b *builder, n *node) (q, k, v value) {
	x, heads, groups := n.inputOfRank(0, 3), n.int("num_heads", 0), n.int("kv_num_heads", 0)
	if n.has(1) {
		return b.SplitHeads(x, heads), b.SplitHeads(n.input(1), groups), b.SplitHeads(n.input(2), groups)
	}
	width := x.Shape[2].Fix() / max(heads+2*groups, 1)
	return splitThree(b, x, []int{heads * width, groups * width, groups * width}, heads, groups)
}
