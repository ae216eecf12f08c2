package onnx

import (
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("ai.onnx.ml.LinearRegressor", 1, func(b *builder, n *node) value {
		scores := n.weighed(b, n.features(b), n.int("targets", 1), "intercepts")
		return transformed(b, scores, n.transform())
	})
	defineMulti("ai.onnx.ml.LinearClassifier", 1, func(b *builder, n *node) []value {
		return n.classifiedLinearly(b, "intercepts")
	})
	define("ai.onnx.ml.SVMRegressor", 1, supportVectorRegressor)
	defineMulti("ai.onnx.ml.SVMClassifier", 1, supportVectorClassifier)
}

func (n *node) features(b *builder) value { return b.Convert(rowsOf(b, n.input(0)), tensor.Float32) }

// matrix reads a list of floats as so many rows.
func (n *node) matrix(name string, rows int) *tensor.Tensor {
	return prepared(n, name, func() *tensor.Tensor {
		list := convertAll[float32](n.floats(name))
		if rows < 1 || len(list) == 0 || len(list)%rows != 0 {
			failf("the %d elements of %q are not %d rows", len(list), name, rows)
		}
		return tensor.Of(tensor.Shape{rows, len(list) / rows}, list)
	})
}

// timesRows multiplies each row of x by each row of an attribute.
func (n *node) timesRows(b *builder, x value, name string, rows int) value {
	return b.MatMul(x, b.Transpose(b.Constant(n.matrix(name, rows)), 1, 0))
}

// weighed gives x's products with the rows of coefficients, plus the offsets in an attribute.
func (n *node) weighed(b *builder, x value, rows int, offsets string) value {
	return n.offset(b, n.timesRows(b, x, "coefficients", rows), offsets)
}

func (n *node) offset(b *builder, scores value, name string) value {
	if list := n.floats(name); len(list) > 0 {
		return b.Add(scores, perColumn(b, name, list, scores))
	}
	return scores
}

func (n *node) classifiedLinearly(b *builder, offsets string) []value {
	x, classes := n.features(b), n.classLabels("classlabels_ints")
	var scores value
	if classes.Count() == 2 && x.Shape[1].Fix() == len(n.floats("coefficients")) {
		scores = bothSides(b, n.weighed(b, x, 1, offsets))
	} else {
		scores = n.weighed(b, x, classes.Count(), offsets)
	}
	return n.classified(b, classes, scores, transformed(b, scores, n.transform()))
}

// likenesses gives the kernel of each row with each support vector.
func (n *node) likenesses(b *builder, vectors int) value {
	x, parameters := n.features(b), append(n.floats("kernel_params"), 0, 0, 0)
	gamma, offset, degree := parameters[0], parameters[1], parameters[2]
	kernel := n.choice("kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID")
	if kernel == "RBF" {
		return b.RadialBasis(x, n.matrix("support_vectors", vectors), gamma)
	}
	products := n.timesRows(b, x, "support_vectors", vectors)
	switch kernel {
	case "POLY":
		return b.Power(b.Affine(products, gamma, offset), degree)
	case "SIGMOID":
		return b.Apply(graph.Tanh, b.Affine(products, gamma, offset))
	}
	return products
}

func supportVectorRegressor(b *builder, n *node) value {
	x := n.features(b)
	if vectors := n.int("n_supports", 0); vectors > 0 {
		x = n.likenesses(b, vectors)
	}
	scores := n.weighed(b, x, 1, "rho")
	if n.flag("one_class", false) {
		scores = b.Where(b.Less(b.Scalar(scores, 0), scores), b.Scalar(scores, 1), b.Scalar(scores, -1))
	}
	return transformed(b, scores, n.transform())
}

// A contest is between two classes. A positive margin is a win for the first.
type contest struct{ first, second int }

// side is 1 for the first class, -1 for the second and 0 for any other.
func (c contest) side(class int) float64 { return map[int]float64{c.first: 1, c.second: -1}[class] }

func supportVectorClassifier(b *builder, n *node) []value {
	if len(n.floats("support_vectors")) == 0 {
		return n.classifiedLinearly(b, "rho")
	}
	classes := n.classLabels("classlabels_ints")
	count := classes.Count()
	if rho := n.floats("rho"); count < 2 || len(rho) != count*(count-1)/2 {
		failf("rho has %d elements for the pairs of %d classes", len(rho), count)
	}
	var contests []contest
	for first := range count {
		for second := first + 1; second < count; second++ {
			contests = append(contests, contest{first, second})
		}
	}
	margins := n.margins(b, count, contests)
	sides := b.Table(tensor.Float32, tensor.Shape{len(contests), count}, func(i int) float64 {
		return contests[i/count].side(i % count)
	})
	outcomes := b.Where(b.Less(b.Scalar(margins, 0), margins), b.Scalar(margins, 1), b.Scalar(margins, -1))
	scores, transform := margins, n.transform()
	switch {
	case len(n.floats("prob_a")) > 0:
		scores = b.Couple(n.chancesOfWinning(b, margins, count, contests))
	case count == 2:
		scores = bothSides(b, margins)
	}
	return n.classified(b, classes, b.MatMul(outcomes, sides), transformed(b, scores, transform))
}

// margins gives each contest's. A support vector has a coefficient against each class but its own.
func (n *node) margins(b *builder, classes int, contests []contest) value {
	var owners []int
	for class, vectors := range n.intsLike("vectors_per_class", classes) {
		if vectors < 0 || len(owners)+vectors > ops.MaxTable {
			failf("a class has %d support vectors", vectors)
		}
		for range vectors {
			owners = append(owners, class)
		}
	}
	coefficients := n.matrix("coefficients", classes-1)
	if coefficients.Shape[1] != len(owners) {
		failf("the coefficients are for %d support vectors, not %d", coefficients.Shape[1], len(owners))
	}
	weights := b.Table(tensor.Float32, tensor.Shape{len(owners), len(contests)}, func(i int) float64 {
		switch vector, c := i/len(contests), contests[i%len(contests)]; owners[vector] {
		case c.first:
			return coefficients.Float((c.second-1)*len(owners) + vector)
		case c.second:
			return coefficients.Float(c.first*len(owners) + vector)
		}
		return 0
	})
	return n.offset(b, b.MatMul(n.likenesses(b, len(owners)), weights), "rho")
}

// chancesOfWinning scales the margins as Platt does, and gives [rows, classes, classes].
func (n *node) chancesOfWinning(b *builder, margins value, classes int, contests []contest) value {
	const least = 1e-7
	scaled := n.offset(b, b.Mul(margins, perColumn(b, "prob_a", n.floats("prob_a"), margins)), "prob_b")
	wins := b.Clamp(b.Apply(graph.Sigmoid, b.Apply(graph.Neg, scaled)), least, 1-least)
	chances := b.Concat(1, b.Full(wins.DType, b.Part(wins, 1, 0, 1).Shape, 0), wins, b.Affine(wins, -1, 1))
	columns := make([]int, classes*classes)
	for i, c := range contests {
		columns[c.first*classes+c.second], columns[c.second*classes+c.first] = 1+i, 1+len(contests)+i
	}
	return b.Take(chances, 1, b.Shaped(b.Ints(columns...), classes, classes))
}
