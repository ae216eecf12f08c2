package features

import (
	"fmt"
	"slices"
)

// Type is the element type of a tensor, spelt as LLVM spells it.
type Type string

// The element types of LLVM's training logs, and Boolean, which only models have.
const (
	Float32 Type = "float"
	Float64 Type = "double"
	Int8    Type = "int8_t"
	Uint8   Type = "uint8_t"
	Int16   Type = "int16_t"
	Uint16  Type = "uint16_t"
	Int32   Type = "int32_t"
	Uint32  Type = "uint32_t"
	Int64   Type = "int64_t"
	Uint64  Type = "uint64_t"
	Boolean Type = "bool"
)

// Size is the number of bytes in an element, or 0 if the type is unknown.
func (t Type) Size() int {
	switch t {
	case Int8, Uint8, Boolean:
		return 1
	case Int16, Uint16:
		return 2
	case Float32, Int32, Uint32:
		return 4
	case Float64, Int64, Uint64:
		return 8
	}
	return 0
}

// IsFloat reports whether the type can hold fractions.
func (t Type) IsFloat() bool { return t == Float32 || t == Float64 }

// A Spec describes a tensor. Its JSON form is LLVM's TensorSpec.
type Spec struct {
	Name  string `json:"name"`
	Type  Type   `json:"type"`
	Port  int    `json:"port"`
	Shape []int  `json:"shape"`
}

// Len is the number of elements.
func (s Spec) Len() int {
	n := 1
	for _, extent := range s.Shape {
		n *= extent
	}
	return n
}

// Equal reports whether two specs describe the same tensor.
func (s Spec) Equal(other Spec) bool {
	return s.Name == other.Name && s.Type == other.Type && s.Port == other.Port && slices.Equal(s.Shape, other.Shape)
}

func (s Spec) String() string { return fmt.Sprintf("%s %s%v", s.Name, s.Type, s.Shape) }
