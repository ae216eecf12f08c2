package debuginfo

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/cname"
)

// variable points to one of a call's tensors.
type variable struct {
	instr.Tensor
	name string
}

func variablesOf(tensors []instr.Tensor) (variables []variable) {
	// Of a copy's two tensors, the one that it reads gets the name.
	for _, t := range slices.Backward(tensors) {
		name := cname.Tensor(t.Name)
		if t.Name == "" || slices.ContainsFunc(variables, func(v variable) bool { return v.name == name }) {
			name = fmt.Sprint("arg", t.Arg)
		}
		variables = append(variables, variable{t, name})
	}
	return variables
}

func (v variable) element() string {
	switch v.DType {
	case tensor.Float32:
		return "float"
	case tensor.Float64:
		return "double"
	case tensor.Bool:
		return "_Bool"
	case tensor.Float16, tensor.BFloat16:
		return "uint16_t"
	}
	return v.DType.String() + "_t"
}

// declaration is a pointer to an array whose axes nest as they do in memory, if the tensor is dense and its shape is
// constant, and else to element 0.
func (v variable) declaration() string {
	if !v.Shape.IsConst() || !v.hasConstStrides() || v.Shape.IsEmpty() || !v.IsContiguous(v.Order()...) {
		return v.element() + " *volatile " + v.name
	}
	var extents strings.Builder
	for _, extent := range tensor.Permute(v.Shape.Fix(), v.Order()) {
		fmt.Fprintf(&extents, "[%d]", extent)
	}
	return fmt.Sprintf("%s (*volatile %s)%s", v.element(), v.name, &extents)
}

func (v variable) hasConstStrides() bool { return sym.Shape(v.Strides).IsConst() }

// macro lets the variable's name take the model's own indices, whatever the layout, if its strides are constant.
// Without a bracket after it, it is inert.
func (v variable) macro() string {
	typeOf := fmt.Sprintf("#define type_of_%s %s\n", v.name, quote(sym.Type{DType: v.DType, Shape: v.Shape}.String()))
	if !v.hasConstStrides() {
		return typeOf
	}
	indices, terms := make([]string, len(v.Shape)), []string{"0"}
	for axis, stride := range v.Strides {
		indices[axis] = fmt.Sprint("i", axis)
		terms = append(terms, fmt.Sprintf("(i%d) * %v", axis, stride))
	}
	return fmt.Sprintf("#define %s(%s) ((%s *)%[1]s)[%[4]s]\n",
		v.name, strings.Join(indices, ", "), v.element(), strings.Join(terms, " + ")) + typeOf
}
