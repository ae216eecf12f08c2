package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// attribute returns the named attribute, or nil. Inside a function, it may be one of the call's.
func (n *node) attribute(name string) *attribute {
	for _, a := range n.attributes {
		if a.GetName() == name {
			return n.scope.resolve(a)
		}
	}
	return nil
}

// attributeOfKind refuses an attribute of another kind, which would read as zero. The oldest files state no kinds.
func (n *node) attributeOfKind(name string, kind onnxpb.Attribute_Kind) *attribute {
	a := n.attribute(name)
	if a != nil && a.GetKind() != kind && a.GetKind() != onnxpb.Attribute_UNDEFINED {
		failf("attribute %q is of kind %v, not %v", name, a.GetKind(), kind)
	}
	return a
}

func (n *node) hasAttribute(name string) bool { return n.attribute(name) != nil }

// require stops unless the node has all the named attributes.
func (n *node) require(names ...string) {
	for _, name := range names {
		if !n.hasAttribute(name) {
			failf("attribute %q is missing", name)
		}
	}
}

func (n *node) int(name string, fallback int) int {
	if a := n.attributeOfKind(name, onnxpb.Attribute_INT); a != nil {
		return int(a.GetI())
	}
	return fallback
}

// flag reads an integer attribute as a truth value.
func (n *node) flag(name string, fallback bool) bool {
	if !n.hasAttribute(name) {
		return fallback
	}
	return n.int(name, 0) != 0
}

// axis reads an integer attribute through ops.AxisOf.
func (n *node) axis(name string, fallback, rank int) int {
	return ops.AxisOf(n.int(name, fallback), rank)
}

// float rounds the fallback to float32, as a stored attribute would be.
func (n *node) float(name string, fallback float64) float64 {
	if a := n.attributeOfKind(name, onnxpb.Attribute_FLOAT); a != nil {
		return float64(a.GetF())
	}
	return float64(float32(fallback))
}

func (n *node) string(name, fallback string) string {
	if a := n.attributeOfKind(name, onnxpb.Attribute_STRING); a != nil {
		return a.GetS()
	}
	return fallback
}

// choice reads a string attribute that must be one of the options. The first is the default.
func (n *node) choice(name string, options ...string) string {
	chosen := n.string(name, options[0])
	if !slices.Contains(options, chosen) {
		failf("attribute %q is %q, not one of %q", name, chosen, options)
	}
	return chosen
}

// ints returns a new list, or the fallback.
func (n *node) ints(name string, fallback ...int) []int {
	if a := n.attributeOfKind(name, onnxpb.Attribute_INTS); a != nil {
		return convertAll[int](a.Ints)
	}
	return fallback
}

// intsOfLength returns a list that must have that length, or else that many copies of the fallback.
func (n *node) intsOfLength(name string, length, fallback int) []int {
	if len(n.ints(name)) == 0 {
		return slices.Repeat([]int{fallback}, length)
	}
	return n.intsLike(name, length)
}

// intsLike returns a list that must be as long as another.
func (n *node) intsLike(name string, length int) []int {
	list := n.ints(name)
	if len(list) != length {
		failf("attribute %q has %d elements, not %d", name, len(list), length)
	}
	return list
}

// numbered reads an integer attribute that is the index of one of the options.
func (n *node) numbered(name string, fallback int, options []string) string {
	index := n.int(name, fallback)
	if index < 0 || index >= len(options) {
		failf("attribute %q is %d, not from 0 to %d", name, index, len(options)-1)
	}
	return options[index]
}

// elements returns those of a tensor attribute, if there is one.
func (n *node) elements(name string) (elements []float64) {
	if w := n.weight(name); w != nil {
		for t := w.Tensor(); len(elements) < t.Count(); {
			elements = append(elements, t.Float(len(elements)))
		}
	}
	return elements
}

// reals reads a list of floats that may be given as a tensor instead, for more precision.
func (n *node) reals(name string) []float64 { return n.floats(name, n.elements(name+"_as_tensor")...) }

func (n *node) floats(name string, fallback ...float64) []float64 {
	if a := n.attributeOfKind(name, onnxpb.Attribute_FLOATS); a != nil {
		return convertAll[float64](a.Floats)
	}
	return fallback
}

func (n *node) strings(name string, fallback ...string) []string {
	if a := n.attributeOfKind(name, onnxpb.Attribute_STRINGS); a != nil {
		return a.Strings
	}
	return fallback
}

// dtype reads an attribute that numbers an element type, which may be a 16-bit float. Zero stands for the fallback.
func (n *node) dtype(name string, fallback tensor.DType) tensor.DType {
	code := int32(n.int(name, 0))
	if code == 0 && fallback != 0 {
		return fallback
	}
	if dtypeOf(code) == 0 {
		failf("attribute %q: %s is not supported", name, missingType(code))
	}
	return dtypeOf(code)
}

// weight returns a tensor attribute, dense or sparse, or nil.
func (n *node) weight(name string) *ops.Weight {
	a := n.attribute(name)
	if a == nil {
		return nil
	}
	if a.weight == nil || n.words.weights[a.weight] && n.opType != "Constant" {
		failf("attribute %q is not a tensor of numbers", name)
	}
	return a.weight
}

// subgraph returns a required graph attribute.
func (n *node) subgraph(name string) *body {
	a := n.attribute(name)
	if a == nil || a.body == nil {
		failf("the graph %q is missing", name)
	}
	return a.body
}
