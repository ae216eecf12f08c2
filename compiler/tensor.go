package compiler

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// DType is an element type, under NumPy's name for it.
type DType string

// The element types.
const (
	Float32  DType = "float32"
	Float64  DType = "float64"
	Float16  DType = "float16"
	BFloat16 DType = "bfloat16"
	Bool     DType = "bool"
	Int8     DType = "int8"
	Int16    DType = "int16"
	Int32    DType = "int32"
	Int64    DType = "int64"
	Uint8    DType = "uint8"
	Uint16   DType = "uint16"
	Uint32   DType = "uint32"
	Uint64   DType = "uint64"
)

// Size returns the bytes of one element, or 0 if d is not an element type.
func (d DType) Size() int {
	dtype, _ := tensor.ParseDType(string(d))
	return dtype.Size()
}

// Element is a Go type that holds one element.
type Element interface {
	float32 | float64 | bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// Tensor is a dense row-major array.
type Tensor struct{ t tensor.Tensor }

// NewTensor wraps values without copying them. Their count must fit the shape.
func NewTensor[T Element](shape []int, values []T) (*Tensor, error) {
	if values == nil {
		values = []T{} // which must not stand for zeros
	}
	flat := tensor.Of(tensor.Shape{len(values)}, values)
	return NewRawTensor(DType(flat.DType.String()), shape, flat.Data)
}

// NewRawTensor wraps elements in the machine's byte order. It copies them only if they are not aligned.
// Nil data gives a tensor of zeros.
func NewRawTensor(dtype DType, shape []int, data []byte) (*Tensor, error) {
	element, ok := tensor.ParseDType(string(dtype))
	if !ok {
		return nil, fmt.Errorf("%q is not an element type", dtype)
	}
	typ := tensor.Type{DType: element, Shape: slices.Clone(shape)}
	if err := typ.Check(); err != nil {
		return nil, err
	}
	if data != nil && len(data) != typ.Bytes() {
		return nil, fmt.Errorf("%v takes %d bytes, but the data has %d", typ, typ.Bytes(), len(data))
	}
	if data == nil || uintptr(unsafe.Pointer(unsafe.SliceData(data)))%uintptr(element.Size()) != 0 {
		aligned, err := tensor.Allocate(typ)
		if err != nil {
			return nil, fmt.Errorf("%v: %w", typ, err)
		}
		copy(aligned.Data, data)
		data = aligned.Data
	}
	return &Tensor{tensor.Tensor{Type: typ, Data: data}}, nil
}

// Values returns the tensor's own elements, not a copy. T must be its element type, or uint16 for the 16-bit floats.
func Values[T Element](t *Tensor) ([]T, error) {
	if want := tensor.DTypeOf[T](); t.t.DType != want && (want != tensor.Uint16 || !t.t.DType.IsHalf()) {
		return nil, fmt.Errorf("the tensor holds %v, not %v", t.t.DType, want)
	}
	return tensor.Elements[T](&t.t), nil
}

// DType returns the element type.
func (t *Tensor) DType() DType { return DType(t.t.DType.String()) }

// Shape returns a copy of the extents, outermost first.
func (t *Tensor) Shape() []int { return append([]int{}, t.t.Shape...) }

// Len returns the number of elements.
func (t *Tensor) Len() int { return t.t.Count() }

// Bytes returns the tensor's own memory, not a copy.
func (t *Tensor) Bytes() []byte { return t.t.Data }

// Float returns element i, in row-major order, whatever the element type.
func (t *Tensor) Float(i int) float64 { return t.t.Float(i) }

// SetFloat stores element i: rounded to nearest in a float, truncated in an integer.
func (t *Tensor) SetFloat(i int, value float64) { t.t.SetFloat(i, value) }

// String gives the type, as in float32[1,3,224,224].
func (t *Tensor) String() string { return t.t.String() }

// A Tensor is laid out exactly as the tensor that it wraps, so lists of them pass to the driver and back with no copy.

func unwrap(list []*Tensor) []*tensor.Tensor { return *(*[]*tensor.Tensor)(unsafe.Pointer(&list)) }
func wrap(list []*tensor.Tensor) []*Tensor   { return *(*[]*Tensor)(unsafe.Pointer(&list)) }
