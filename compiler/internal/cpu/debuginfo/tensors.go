package debuginfo

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/instr"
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

// declaration is a pointer to an array whose axes nest as they do in memory, if the tensor is dense,
// and else to element 0.
func (v variable) declaration() string {
	order := v.Order()
	if !v.IsContiguous(order...) || v.Shape.Count() == 0 {
		return v.element() + " *volatile " + v.name
	}
	var extents strings.Builder
	for _, extent := range tensor.Permute(v.Shape, order) {
		fmt.Fprintf(&extents, "[%d]", extent)
	}
	return fmt.Sprintf("%s (*volatile %s)%s", v.element(), v.name, &extents)
}

// macro lets the variable's name take the model's own indices, whatever the layout. Without a bracket
// after it, it is inert.
func (v variable) macro() string {
	indices, terms := make([]string, len(v.Shape)), []string{"0"}
	for axis, stride := range v.Strides {
		indices[axis] = fmt.Sprint("i", axis)
		terms = append(terms, fmt.Sprintf("(i%d) * %d", axis, stride))
	}
	return fmt.Sprintf("#define %s(%s) ((%s *)%[1]s)[%[4]s]\n#define type_of_%[1]s \"%[5]v\"\n",
		v.name, strings.Join(indices, ", "), v.element(), strings.Join(terms, " + "),
		tensor.Type{DType: v.DType, Shape: v.Shape})
}
