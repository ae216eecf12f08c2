package onnx

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("ai.onnx.ml.ArrayFeatureExtractor", 1, func(b *builder, n *node) value {
		x := b.WithRank(n.input(0), max(n.input(0).Rank(), 2))
		return b.Take(x, x.Rank()-1, b.Flat(n.input(1)))
	})
	define("ai.onnx.ml.Binarizer", 1, func(b *builder, n *node) value {
		x := realOf(b, n.input(0))
		return b.Cast(b.Less(b.Scalar(x, n.float("threshold", 0)), x), n.input(0).DType)
	})
	define("ai.onnx.ml.FeatureVectorizer", 1, featureVectorizer)
	define("ai.onnx.ml.Imputer", 1, imputer)
	define("ai.onnx.ml.Normalizer", 1, normalizer)
	define("ai.onnx.ml.OneHotEncoder", 1, oneHotEncoder)
	define("ai.onnx.ml.Scaler", 1, func(b *builder, n *node) value {
		x := realOf(b, n.input(0))
		x = b.Sub(x, perColumn(b, "offset", n.floats("offset", 0), x))
		return b.Cast(b.Mul(x, perColumn(b, "scale", n.floats("scale", 1), x)), tensor.Float32)
	})
	defineMulti("ai.onnx.ml.CategoryMapper", 1, func(b *builder, n *node) []value {
		return n.mapEitherWay(b, n.requiredLabels("cats_strings"), n.requiredLabels("cats_int64s"))
	})
	defineMulti("ai.onnx.ml.LabelEncoder", 1, func(b *builder, n *node) []value {
		words := n.requiredLabels("classes_strings")
		return n.mapEitherWay(b, words, labels{Tensor: vector(convertAll[int64](tensor.Axes(words.Count())))})
	})
	defineMulti("ai.onnx.ml.LabelEncoder", 2, func(b *builder, n *node) []value {
		read := func(role string) labels {
			return n.requiredLabels(role+"_tensor", role+"_strings", role+"_int64s", role+"_floats")
		}
		return n.mapLabels(b, read("keys"), read("values"))
	})
}

// realOf makes integers float32.
func realOf(b *builder, x value) value {
	if x.DType.IsFloat() {
		return x
	}
	return b.Convert(x, tensor.Float32)
}

func featureVectorizer(b *builder, n *node) value {
	var parts []value
	for i, width := range n.intsLike("inputdimensions", len(n.args)) {
		x := b.Convert(b.FlattenAt(b.WithRank(n.input(i), max(n.input(i).Rank(), 2)), 1), tensor.Float32)
		parts = append(parts, b.PadEnd(b.Head(x, 1, sym.Min(x.Shape[1], width)), 1, sym.Of(width)))
	}
	return b.Concat(1, parts...)
}

func imputer(b *builder, n *node) value {
	x := n.input(0)
	if !x.DType.IsFloat() {
		imputed := b.Cast(b.Constant(n.requiredLabels("imputed_value_int64s").Tensor), x.DType)
		return b.Where(b.Equal(x, b.Integer(x.DType, n.int("replaced_value_int64", 0))), imputed, x)
	}
	replaced := n.float("replaced_value_float", 0)
	isMissing := b.Equal(x, b.Scalar(x, replaced))
	if math.IsNaN(replaced) {
		isMissing = b.Differs(x, x)
	}
	return b.Where(isMissing, perColumn(b, "imputed_value_floats", n.floats("imputed_value_floats"), x), x)
}

func normalizer(b *builder, n *node) value {
	x := n.features(b)
	norm := b.Reduce(graph.Max, x, 1)
	switch n.choice("norm", "MAX", "L1", "L2") {
	case "L1":
		norm = b.ReduceL1(x, []int{1})
	case "L2":
		norm = b.ReduceL2(x, []int{1})
	}
	return b.Reshape(b.Div(x, b.KeepWhere(b.Differs(norm, b.Scalar(x, 0)), norm, 1)), n.input(0).Shape)
}

// find gives the place of each element of x, the first input, among the keys.
func (n *node) find(b *builder, x value, keys labels) value {
	if n.arg(0).isText != keys.areText {
		failf("its keys and its input must both be strings, or neither")
	}
	return b.Find(x, keys.Tensor)
}

func oneHotEncoder(b *builder, n *node) value {
	categories := n.requiredLabels("cats_strings", "cats_int64s")
	places, count := n.find(b, b.Convert(n.input(0), tensor.Int64), categories), sym.Of(categories.Count())
	if !n.flag("zeros", true) {
		places = b.Checked(places, b.Less(places, b.Number(count)), graph.BadIndex)
	}
	return b.Cast(b.Equal(b.Unsqueeze(places, places.Rank()), b.Iota(count)), tensor.Float32)
}

// unusedLabel is the string for a key that is not listed.
const unusedLabel = "_Unused"

func (n *node) mapEitherWay(b *builder, words, numbers labels) []value {
	if n.arg(0).isText {
		return n.mapLabels(b, words, numbers)
	}
	return n.mapLabels(b, numbers, words)
}

func (n *node) mapLabels(b *builder, keys, values labels) []value {
	if keys.Count() != values.Count() {
		failf("it has %d keys and %d values", keys.Count(), values.Count())
	}
	var fallback value
	switch given := n.labelsFrom("default_tensor"); {
	case given.Tensor != nil:
		fallback = b.Single(b.Constant(given.Tensor))
	case values.areText:
		fallback = b.Constant(n.words.encode(n.string("default_string", unusedLabel)))
	case values.DType.IsFloat():
		fallback = b.Constant(tensor.Scalar(values.DType, n.float("default_float", math.Copysign(0, -1))))
	default:
		fallback = b.Integer(values.DType, n.int("default_int64", -1))
	}
	table := b.Concat(0, b.Constant(values.Tensor), b.Flat(fallback))
	return n.results(labelled(b.Take(table, 0, n.find(b, n.input(0), keys)), values.areText))
}
