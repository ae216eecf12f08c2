package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("NegativeLogLikelihoodLoss", 12, func(b *builder, n *node) value { return likelihoodLoss(b, n, n.input(0)) })
	defineMulti("SoftmaxCrossEntropyLoss", 12, func(b *builder, n *node) []value {
		logarithms := b.logSoftmax(n.input(0), axisOf(1, n.input(0).Rank()))
		return []value{likelihoodLoss(b, n, logarithms), logarithms}
	})
}

func likelihoodLoss(b *builder, n *node, logarithms value) value {
	labels := b.Cast(n.input(1), tensor.Int64)
	if logarithms.Rank() < 2 || !labels.Shape.Equal(slices.Delete(slices.Clone(logarithms.Shape), 1, 2)) {
		failf("labels %v do not fit scores %v", labels.Shape, logarithms.Shape)
	}
	counted := b.integer(tensor.Bool, 1)
	if n.hasAttribute("ignore_index") {
		counted = b.differs(labels, b.integer(tensor.Int64, n.int("ignore_index", 0)))
	}
	labels = b.keepWhere(counted, labels, 0)
	weights := b.full(logarithms.DType, labels.Shape, 1)
	if n.has(2) {
		weights = b.Gather(n.inputOfRank(2, 1), 0, labels)
	}
	chosen := b.squeeze(b.takeAlong(logarithms, b.unsqueeze(labels, 1), 1), 1)
	losses := b.keepWhere(counted, b.Mul(b.Apply(graph.Neg, chosen), weights), 0)
	total := func(x value) value { return b.single(b.Reduce(graph.Sum, b.flat(x), 0)) }
	switch n.choice("reduction", "mean", "sum", "none") {
	case "none":
		return losses
	case "sum":
		return total(losses)
	}
	return b.Div(total(losses), total(b.keepWhere(counted, weights, 0)))
}
