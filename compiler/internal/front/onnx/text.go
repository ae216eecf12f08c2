package onnx

import (
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Compiled code holds no strings. A string is an int64, its place among all the strings that the model mentions, and
// callers number any others from there on. That serves the operators that move strings or compare them.

const stringCode = 8

var (
	// movesText gives text if it is given some.
	movesText = strings.Fields(`Concat Expand Flatten Gather GatherElements GatherND Identity Reshape Slice Split
		Squeeze Tile Transpose Unsqueeze Where ai.onnx.ml.ArrayFeatureExtractor`)
	// readsText says for itself what it gives.
	readsText = strings.Fields(`Cast Equal Shape Size ai.onnx.ml.CategoryMapper ai.onnx.ml.LabelEncoder
		ai.onnx.ml.OneHotEncoder`)
)

// vocabulary numbers a model's strings. It is complete once the model is parsed.
type vocabulary struct {
	words   []string
	codes   map[string]int64
	weights map[*ops.Weight]bool // those that are text
}

func newVocabulary() *vocabulary {
	v := &vocabulary{codes: map[string]int64{}, weights: map[*ops.Weight]bool{}}
	v.learn("", unusedLabel)
	return v
}

func (v *vocabulary) learn(words ...string) {
	for _, word := range words {
		if _, isKnown := v.codes[word]; !isKnown {
			v.codes[word], v.words = int64(len(v.words)), append(v.words, word)
		}
	}
}

// learnAttribute passes over the strings that only choose what an operator does.
func (v *vocabulary) learnAttribute(a *onnxpb.Attribute) {
	if strings.Contains(a.GetName(), "_string") {
		v.learn(a.GetS())
		v.learn(a.Strings...)
	}
}

func (v *vocabulary) encode(words ...string) *tensor.Tensor {
	codes := make([]int64, len(words))
	for i, word := range words {
		codes[i] = v.codes[word]
	}
	return vector(codes)
}

func (v *vocabulary) weight(message *onnxpb.Tensor, where string) *ops.Weight {
	typ := tensor.Type{DType: tensor.Int64, Shape: convertAll[int](message.Dims)}
	if typ.Check() != nil || typ.Count() != len(message.StringData) {
		failf("%s has %d strings for the shape %v", where, len(message.StringData), typ.Shape)
	}
	v.learn(message.StringData...)
	w := ops.NewWeight(v.encode(message.StringData...).Reshaped(typ.Shape))
	v.weights[w] = true
	return w
}

// labelled returns a binding for a value that may be text.
func labelled(v value, isText bool) binding {
	x := tensorBinding(v, v.DType)
	x.isText = isText
	return x
}

func (x binding) holdsText() bool { return x.isText }

// checkText keeps the numbers of strings from passing for numbers, and reports whether the node's outputs are text.
func (n *node) checkText() (givesText bool) {
	if !slices.ContainsFunc(n.args, binding.holdsText) {
		return false
	}
	givesText = slices.Contains(movesText, n.opType)
	if !givesText && !slices.Contains(readsText, n.opType) {
		failf("it does not take strings")
	}
	return givesText
}
