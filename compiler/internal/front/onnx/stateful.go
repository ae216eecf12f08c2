package onnx

import (
	"strings"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

func init() {
	defineMulti("CausalConvWithState", 27, causalConvWithState)
	defineMulti("LinearAttention", 27, linearAttention)
}

func causalConvWithState(b *builder, n *node) []value {
	x, weights, dilation := n.inputOfRank(0, 3), n.inputOfRank(1, 3), n.int("dilation", 1)
	if dilation < 1 {
		failf("the dilation is %d", dilation)
	}
	history := x.Shape.With(2, sym.Mul(sym.Sub(weights.Shape[2], 1), dilation))
	past := n.optional(3)
	if past == nil {
		past = b.Full(x.DType, history, 0)
	} else if !past.Shape.Equal(history) {
		failf("the state is %v, not %v", past.Shape, history)
	}
	all, y := b.Concat(2, past, x), x
	if !sym.Equal(x.Shape[2], 0) {
		window := ops.Window{Dilations: []int{dilation}}
		y = b.Conv(all, weights, n.optional(2), ops.Convolution{Window: window, Groups: x.Shape[1].Fix()})
	}
	if n.choice("activation", "none", "silu", "swish") != "none" {
		y = b.Swish(y, 1)
	}
	return []value{y, b.Narrow(all, 2, x.Shape[2], history[2])}
}

func linearAttention(b *builder, n *node) []value {
	const state, decay, rate = 3, 4, 5
	n.require("q_num_heads", "kv_num_heads")
	m := ops.LinearMemory{
		Queries: n.inputOfRank(0, 3), Keys: n.input(1), Values: n.input(2), State: n.optional(state),
		QueryHeads: n.int("q_num_heads", 0), KeyHeads: n.int("kv_num_heads", 0), ValueHeads: n.int("v_num_heads", 0),
		Scale: n.float("scale", 0), GivesStates: n.wants(2),
	}
	if m.ValueHeads == 0 {
		m.ValueHeads = m.KeyHeads
	}
	rule := n.choice("update_rule", "gated_delta", "linear", "gated", "delta")
	if strings.HasPrefix(rule, "gated") {
		m.Decay = n.input(decay)
	}
	if strings.HasSuffix(rule, "delta") {
		m.Rate = n.inputOfRank(rate, 3)
	}
	if n.has(state) {
		n.declare(1, n.dtypeOf(state))
		n.declare(2, n.dtypeOf(state))
	}
	y, last, states := b.LinearAttention(m)
	return []value{y, last, states}
}
