package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("NegativeLogLikelihoodLoss", 12, func(b *builder, n *node) value { return likelihoodLoss(b, n, n.input(0)) })
	defineMulti("SoftmaxCrossEntropyLoss", 12, func(b *builder, n *node) []value {
		logarithms := b.LogSoftmax(n.input(0), ops.AxisOf(1, n.input(0).Rank()))
		return []value{likelihoodLoss(b, n, logarithms), logarithms}
	})
}

func likelihoodLoss(b *builder, n *node, logarithms value) value {
	labels := b.Cast(n.input(1), tensor.Int64)
	if logarithms.Rank() < 2 || !labels.Shape.Equal(slices.Delete(slices.Clone(logarithms.Shape), 1, 2)) {
		failf("labels %v do not fit scores %v", labels.Shape, logarithms.Shape)
	}
	counted := b.Integer(tensor.Bool, 1)
	if n.hasAttribute("ignore_index") {
		counted = b.Differs(labels, b.Integer(tensor.Int64, n.int("ignore_index", 0)))
	}
	labels = b.KeepWhere(counted, labels, 0)
	weights := b.Full(logarithms.DType, labels.Shape, 1)
	if n.has(2) {
		weights = b.Gather(n.inputOfRank(2, 1), 0, labels)
	}
	chosen := b.Squeeze(b.TakeAlong(logarithms, b.Unsqueeze(labels, 1), 1), 1)
	losses := b.KeepWhere(counted, b.Mul(b.Apply(graph.Neg, chosen), weights), 0)
	total := func(x value) value { return b.Single(b.Reduce(graph.Sum, b.Flat(x), 0)) }
	switch n.choice("reduction", "mean", "sum", "none") {
	case "none":
		return losses
	case "sum":
		return total(losses)
	}
	return b.Div(total(losses), total(b.KeepWhere(counted, weights, 0)))
}
