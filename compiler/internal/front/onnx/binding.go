package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// binding is what a name in the model stands for. Sequences and optional values exist only while importing:
// a sequence is a list of tensors, and an optional value that is present is that value itself.
type binding struct {
	kind  bindingKind
	value value
	dtype tensor.DType // the model's own; value is float32 where this is a 16-bit float
	items []binding    // of a sequence; never modified

	isText bool // the value holds the numbers of strings
}

type bindingKind uint8

const (
	omitted bindingKind = iota // an input that is left out, or an empty optional value
	aTensor
	aSequence
)

func tensorBinding(v value, dtype tensor.DType) binding {
	return binding{kind: aTensor, value: v, dtype: dtype}
}

func (x binding) isOmitted() bool { return x.kind == omitted }

// with returns a binding for another value of the same element type.
func (x binding) with(v value) binding {
	return binding{kind: aTensor, value: v, dtype: x.dtype, isText: x.isText}
}

func (x binding) tensor() value {
	if x.kind != aTensor {
		failf("a sequence or an empty optional value stands where a tensor is needed")
	}
	return x.value
}

func (x binding) sequence() []binding {
	if x.kind != aSequence {
		failf("a sequence is needed")
	}
	return x.items
}

// mapped replaces each value that the binding holds.
func (x binding) mapped(replace func(value) value) binding {
	switch x.kind {
	case aTensor:
		x.value = replace(x.value)
	case aSequence:
		x.items = slices.Clone(x.items)
		for i, item := range x.items {
			x.items[i] = item.mapped(replace)
		}
	}
	return x
}

// valuesIn lists the values that bindings hold.
func valuesIn(bindings ...binding) (values []value) {
	for _, x := range bindings {
		if x.kind == aTensor {
			values = append(values, x.value)
		}
		values = append(values, valuesIn(x.items...)...)
	}
	return values
}

// sameType reports whether two bindings differ only in their tensors' contents, by one way to compare types.
func sameType(x, y binding, same func(a, b sym.Type) bool) bool {
	return x.kind == y.kind && (x.kind != aTensor || same(x.value.Type, y.value.Type)) &&
		sameTypes(x.items, y.items, same)
}

func sameTypes(xs, ys []binding, same func(a, b sym.Type) bool) bool {
	return slices.EqualFunc(xs, ys, func(x, y binding) bool { return sameType(x, y, same) })
}

// rebound returns bindings like the given ones that hold values, which are listed as by valuesIn.
func rebound(like []binding, values []value) []binding {
	bindings := make([]binding, len(like))
	for i, x := range like {
		bindings[i] = x.mapped(func(value) (next value) {
			next, values = values[0], values[1:]
			return next
		})
	}
	return bindings
}
