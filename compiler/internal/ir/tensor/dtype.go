// Package tensor holds element types, shapes, strided layouts and dense values.
package tensor

// DType is the type of a tensor's elements.
type DType uint8

// The element types. The zero value is not a type.
const (
	Float32 DType = iota + 1
	Float64
	Float16
	BFloat16
	Bool
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
)

var dtypes = [...]struct {
	name       string
	size, code int
}{
	{"invalid", 0, 0},
	{"float32", 4, 1}, {"float64", 8, 11}, {"float16", 2, 10}, {"bfloat16", 2, 16}, {"bool", 1, 9},
	{"int8", 1, 3}, {"int16", 2, 5}, {"int32", 4, 6}, {"int64", 8, 7},
	{"uint8", 1, 2}, {"uint16", 2, 4}, {"uint32", 4, 12}, {"uint64", 8, 13},
}

// Code returns the type's number in ONNX, which the C interface uses too.
func (d DType) Code() int { return dtypes[d].code }

// DTypeCoded is the inverse of Code. It gives 0 for any other number.
func DTypeCoded(code int) DType {
	for d := Float32; d <= Uint64; d++ {
		if d.Code() == code {
			return d
		}
	}
	return 0
}

// String returns NumPy's name for the type.
func (d DType) String() string { return dtypes[d].name }

// Size returns the bytes of one element.
func (d DType) Size() int { return dtypes[d].size }

// IsFloat reports whether d is one of the four floating-point types.
func (d DType) IsFloat() bool { return d >= Float32 && d <= BFloat16 }

// IsHalf reports whether d is a 16-bit float. Those are stored and cast, but never computed in.
func (d DType) IsHalf() bool { return d == Float16 || d == BFloat16 }

// IsInteger reports whether d is a signed or unsigned integer type. Bool is not.
func (d DType) IsInteger() bool { return d >= Int8 }

// IsUnsigned reports whether d is an unsigned integer type.
func (d DType) IsUnsigned() bool { return d >= Uint8 }

// ParseDType is the inverse of String.
func ParseDType(name string) (DType, bool) {
	for d := Float32; d <= Uint64; d++ {
		if d.String() == name {
			return d, true
		}
	}
	return 0, false
}
