package onnx

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() { defineMulti("Attention", 23, attention) }

func attention(b *builder, n *node) []value {
	q, k, v := n.input(0), n.input(1), n.input(2)
	joined := q.Rank() == 3
	if joined {
		n.require("q_num_heads", "kv_num_heads")
		heads, groups := n.int("q_num_heads", 0), n.int("kv_num_heads", 0)
		q, k, v = b.SplitHeads(q, heads), b.SplitHeads(k, groups), b.SplitHeads(v, groups)
	}
	if q.Rank() != 4 || k.Rank() != 4 || v.Rank() != 4 {
		failf("query %v, key %v and value %v must all have rank 3 or all rank 4", q.Shape, k.Shape, v.Shape)
	}
	keys, values := b.AfterPast(n.optional(4), k), b.AfterPast(n.optional(5), v)
	if n.float("scale", 1) == 0 { // only ONNX Runtime's own operators take that for the default
		q = b.Scale(q, 0)
	}
	scores := b.AttentionScores(q, keys, n.float("scale", 0))
	bias := attentionBias(b, n, scores, sym.Sub(keys.Shape[2], k.Shape[2]))
	// The cap comes first, or it would bring a masked key's score back within its range.
	capped := b.SoftCap(scores, n.float("softcap", 0))
	logits := b.Plus(capped, bias)
	precision := ops.Computed(n.dtype("softmax_precision", scores.DType))
	weights := b.Cast(b.Softmax(b.Cast(logits, precision), 3), scores.DType)
	y := b.HeadProduct(weights, values)
	if n.has(3) || n.has(6) || n.int("left_window_size", -1) >= 0 {
		// A query that sees no key, as padding does, gets zeros: NaN would spread to every position in the next layer.
		seesAKey := b.Differs(b.Reduce(graph.Max, b.WithRank(bias, 4), 3), b.Scalar(bias, math.Inf(-1)))
		y, weights = b.KeepWhere(seesAKey, y, 0), b.KeepWhere(seesAKey, weights, 0)
	}
	if joined {
		y = b.JoinHeads(y)
	}
	stages, stage := []value{scores, capped, logits, weights}, n.int("qk_matmul_output_mode", 0)
	if stage < 0 || stage >= len(stages) {
		failf("qk_matmul_output_mode is %d, not one of 0 to 3", stage)
	}
	n.declare(2, n.dtypeOf(2))
	return []value{y, keys, values, stages[stage]}
}

// attentionBias sums the masks before they meet the scores, which are larger. It is nil if there are none.
func attentionBias(b *builder, n *node, scores value, past sym.Int) value {
	var bias value
	if n.has(3) {
		if bias = n.input(3); bias.DType == tensor.Bool {
			bias = b.Penalty(bias, scores, math.Inf(-1))
		}
		bias = b.WithRank(b.Cast(bias, scores.DType), 4)
		if n.opset >= 24 && sym.Less(bias.Shape[3], scores.Shape[3]) {
			missing := bias.Shape.With(3, sym.Sub(scores.Shape[3], bias.Shape[3]))
			bias = b.Concat(3, bias, b.Full(bias.DType, missing, math.Inf(-1)))
		}
	}
	// The queries follow the past keys, or are the last of those in use in a cache that is kept outside the operator.
	first := b.Number(past)
	if n.has(6) && !n.has(4) {
		first = b.Along(b.ShiftBy(b.Cast(n.input(6), tensor.Int64), sym.Mul(scores.Shape[2], -1)), 0, 4)
	}
	left, right := n.int("left_window_size", -1), n.int("right_window_size", -1)
	if min(left, right) < -1 {
		failf("left_window_size is %d and right_window_size is %d, but neither may be below -1", left, right)
	}
	if n.flag("is_causal", false) {
		right = 0
	}
	if left >= 0 || right >= 0 {
		bias = b.Plus(b.WindowPenalty(scores, first, left, right), bias)
	}
	if n.has(6) {
		bias = b.Plus(b.Penalty(b.KeysBefore(n.input(6), scores), scores, math.Inf(-1)), bias)
	}
	return bias
}
