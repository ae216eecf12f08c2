package builtin

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func (n *net) embed(length, vocabulary, width int) signal {
	ids := n.b.Input("input_ids", sym.Type{DType: tensor.Int64, Shape: sym.Dims(1, length)})
	n.layer("embedding")
	return signal{n.b.Gather(n.parameter(0, 1, vocabulary, width), 0, ids), 0, 1}
}

func (n *net) addPositions(x signal) signal {
	return n.add(x, signal{n.parameter(0, 0.5, x.shape()...), 0, 0.25})
}

// heads turns [N, T, C] into [N, heads, T, C/heads].
func (n *net) heads(x signal, heads int) signal {
	return n.transpose(n.reshape(x, x.shape()[0], x.shape()[1], heads, x.width()/heads), 0, 2, 1, 3)
}

// attend takes values split into heads, and joins the heads again. The mask may be nil.
func (n *net) attend(q, k, v signal, mask *graph.Value) signal {
	n.layer("scores")
	scores := n.b.MatMul(q.Value, n.b.Transpose(k.Value, 0, 1, 3, 2))
	scores = n.b.Mul(scores, n.b.Scalar(scores, 1/math.Sqrt(float64(q.width()))))
	if mask != nil {
		scores = n.b.Add(scores, mask)
	}
	weights := n.softmax(signal{scores, 0, 1})
	n.layer("context")
	context := n.transpose(v.with(n.b.MatMul(weights.Value, v.Value)), 0, 2, 1, 3)
	return n.reshape(context, q.shape()[0], q.shape()[2], q.shape()[1]*q.shape()[3])
}

// attention describes self-attention as exporters leave it.
type attention struct {
	heads  int
	packed bool // one projection gives queries, keys and values
	mask   *graph.Value
}

func (n *net) attention(x signal, a attention) signal {
	var parts []signal
	if a.packed {
		parts = n.split(n.linear(x, 3*x.width(), identity), 2, 3)
	}
	for len(parts) < 3 {
		parts = append(parts, n.linear(x, x.width(), identity))
	}
	context := n.attend(n.heads(parts[0], a.heads), n.heads(parts[1], a.heads), n.heads(parts[2], a.heads), a.mask)
	return n.linear(context, x.width(), identity)
}

func (n *net) feedForward(x signal, ratio int, act activation) signal {
	return n.linear(n.linear(x, ratio*x.width(), act), x.width(), identity)
}

func (n *net) textEncoder(x signal, layers, heads, ratio int, act activation, functions bool) signal {
	mask := n.b.Input("attention_mask", sym.Type{DType: tensor.Int64, Shape: x.Shape[:2]})
	n.layer("mask")
	mask = n.b.Cast(mask, tensor.Float32)
	mask = n.b.Mul(n.b.Sub(n.b.Scalar(mask, 1), mask), n.b.Scalar(mask, -100))
	second := func(x signal) signal { return n.layerNorm(n.add(n.feedForward(x, ratio, act), x)) }
	x = n.layerNorm(n.addPositions(x))
	for range layers {
		x = n.layerNorm(n.add(n.attention(x, attention{heads: heads, mask: mask}), x))
		if functions {
			x = n.function("feed_forward", x, second)
		} else {
			x = second(x)
		}
	}
	return x
}

func (n *net) visionTransformer(x signal, patch, width, layers, heads, classes int) signal {
	x = n.tokens(n.conv(x, conv{out: width, size: patch, stride: patch, valid: true}))
	x = n.addPositions(n.concat(1, signal{n.parameter(0, 0.1, x.shape()[0], 1, width), 0, 0.01}, x))
	for range layers {
		x = n.add(x, n.attention(n.layerNorm(x), attention{heads: heads, packed: true}))
		x = n.add(x, n.feedForward(n.layerNorm(x), 4, gelu))
	}
	x = n.layerNorm(x)
	n.layer("class_token")
	return n.linear(n.flatten(x.with(n.b.Narrow(x.Value, 1, sym.Of(0), sym.Of(1)))), classes, identity)
}
