package onnx

import (
	"slices"
	"strconv"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// This file has what the classifiers and regressors of ai.onnx.ml share.

const zipMap = "ai.onnx.ml.ZipMap"

func init() {
	// The scores stay a matrix, and the port says which class each column is.
	define(zipMap, 1, func(b *builder, n *node) value {
		scores, classes := rowsOf(b, n.input(0)), n.classLabels("classlabels_int64s").Count()
		if !sym.Equal(scores.Shape[1], classes) {
			failf("it has %d classes for the scores %v", classes, scores.Type)
		}
		return scores
	})
}

// zipped returns the port of an output that ZipMap gives, if it is one.
func (g *body) zipped(name string) (port frontend.Port, ok bool) {
	port = frontend.Port{Name: name, DType: tensor.Float32}
	for _, s := range slices.Backward(g.steps) {
		if !slices.Contains(s.outputs, name) {
			continue
		}
		if s.opType == "Identity" && len(s.inputs) == 1 {
			name = s.inputs[0]
			continue
		}
		for _, a := range s.attributes {
			port.Classes = append(port.Classes, a.Strings...)
			for _, class := range a.Ints {
				port.Classes, port.AreClassesNumbers = append(port.Classes, strconv.FormatInt(class, 10)), true
			}
		}
		port.Dims = []frontend.Dim{{Extent: -1}, {Extent: len(port.Classes)}}
		return port, s.opType == zipMap
	}
	return port, false
}

// In the order in which TreeEnsemble numbers them.
var transforms = []string{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}

func (n *node) transform() string { return n.choice("post_transform", transforms...) }

func transformed(b *builder, scores value, transform string) value {
	switch transform {
	case "SOFTMAX":
		return b.Softmax(scores, 1)
	case "LOGISTIC":
		return b.Apply(graph.Sigmoid, scores)
	case "SOFTMAX_ZERO":
		powers := b.Apply(graph.Exp, b.Sub(scores, b.Reduce(graph.Max, scores, 1)))
		powers = b.KeepWhere(b.Less(b.Scalar(scores, 1e-7), b.Apply(graph.Abs, scores)), powers, 0)
		return b.Div(powers, b.Reduce(graph.Sum, powers, 1))
	case "PROBIT":
		failf("the post_transform PROBIT is not supported")
	}
	return scores
}

// bothSides turns the margin of the second of two classes into a score for each.
func bothSides(b *builder, margin value) value {
	return b.Concat(1, b.Apply(graph.Neg, margin), margin)
}

// rowsOf takes a vector as one row.
func rowsOf(b *builder, x value) value {
	if x.Rank() != 1 && x.Rank() != 2 {
		failf("the input is %v, but needs rank 1 or 2", x.Type)
	}
	return b.WithRank(x, 2)
}

// perColumn returns an attribute that has one element, or one for each column of x, in x's type.
func perColumn(b *builder, name string, list []float64, x value) value {
	if len(list) != 1 && (x.Rank() == 0 || !sym.Equal(x.Shape[x.Rank()-1], len(list))) {
		failf("attribute %q has %d elements for the columns of %v", name, len(list), x.Type)
	}
	return b.Table(x.DType, tensor.Shape{len(list)}, func(i int) float64 { return list[i] })
}

// labels is a list of numbers, or of strings by their numbers.
type labels struct {
	*tensor.Tensor
	areText bool
}

// labelsFrom reads the first of the attributes that has elements. It has no tensor if none has.
func (n *node) labelsFrom(names ...string) labels {
	for _, name := range names {
		switch a := n.attribute(name); {
		case a == nil:
		case a.weight != nil:
			t := a.weight.Tensor()
			return labels{t.Reshaped(tensor.Shape{t.Count()}), n.words.weights[a.weight]}
		case len(a.Strings) > 0:
			return labels{n.words.encode(a.Strings...), true}
		case len(a.Ints) > 0:
			return labels{Tensor: vector(a.Ints)}
		case len(a.Floats) > 0:
			return labels{Tensor: vector(a.Floats)}
		}
	}
	return labels{}
}

func (n *node) requiredLabels(names ...string) labels {
	found := n.labelsFrom(names...)
	if found.Tensor == nil {
		failf("it needs one of the attributes %q", names)
	}
	return found
}

func (n *node) classLabels(numbers string) labels {
	return n.requiredLabels("classlabels_strings", numbers)
}

// classified returns a classifier's outputs: the first of the classes that rank highest, and the scores.
func (n *node) classified(b *builder, classes labels, ranking, scores value) []value {
	if !sym.Equal(ranking.Shape[1], classes.Count()) {
		failf("it has %d labels for %v classes", classes.Count(), ranking.Shape[1])
	}
	best := b.ReduceWith(ops.Plain(graph.ArgMax), ranking, []int{1}, false)
	label := labelled(b.Take(b.Constant(classes.Tensor), 0, best), classes.areText)
	return n.results(label, tensorBinding(scores, tensor.Float32))
}
