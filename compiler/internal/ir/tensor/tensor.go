package tensor

import (
	"fmt"
	"unsafe"

	"github.com/nnc/nnc/internal/room"
)

// Tensor is a dense row-major value in the machine's byte order. Data is aligned to the element size,
// except in a large weight that is mapped from a file.
// A tensor that is part of a graph is never modified, so its pointer identifies its contents.
type Tensor struct {
	Type
	Data []byte

	// Half, if set, is a 16-bit float that float32 weights are stored as. A Conv or MatMul whose second operand they
	// are rounds them to it; anything else takes them as they are.
	Half DType
}

// Element is a Go type that holds one element. The 16-bit floats are viewed as uint16.
type Element interface {
	float32 | float64 | bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// New returns a tensor of zeros. If there is no room it panics, for [room.Catch].
func New(dtype DType, shape Shape) *Tensor {
	typ := Type{dtype, shape}
	room.Need(typ.Bytes())
	return &Tensor{Type: typ, Data: bytesOf(make([]uint64, (typ.Bytes()+7)/8))[:typ.Bytes()]}
}

// Allocate is New with an error if there is no room.
func Allocate(typ Type) (_ *Tensor, err error) {
	defer room.Catch(&err)
	return New(typ.DType, typ.Shape), nil
}

// Of wraps values, without copying them. Their count must fit the shape.
func Of[T Element](shape Shape, values []T) *Tensor {
	if shape.Count() != len(values) {
		panic(fmt.Sprintf("tensor.Of: %d values for shape %v", len(values), shape))
	}
	return &Tensor{Type: Type{DTypeOf[T](), shape}, Data: bytesOf(values)}
}

// Scalar returns a rank-0 tensor.
func Scalar(dtype DType, value float64) *Tensor {
	t := New(dtype, nil)
	t.SetFloat(0, value)
	return t
}

// DTypeOf returns the element type that T holds.
func DTypeOf[T Element]() DType {
	switch any(*new(T)).(type) {
	case float32:
		return Float32
	case float64:
		return Float64
	case bool:
		return Bool
	case int8:
		return Int8
	case int16:
		return Int16
	case int32:
		return Int32
	case int64:
		return Int64
	case uint8:
		return Uint8
	case uint16:
		return Uint16
	case uint32:
		return Uint32
	}
	return Uint64
}

// Elements views the tensor's data as a slice of T, which must have the size of an element.
func Elements[T Element](t *Tensor) []T {
	size := int(unsafe.Sizeof(*new(T)))
	if size != t.DType.Size() {
		panic(fmt.Sprintf("tensor.Elements: %v viewed as %v", t.DType, DTypeOf[T]()))
	}
	if len(t.Data) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&t.Data[0])), len(t.Data)/size)
}

func bytesOf[T Element](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(T))))
}

// Reshaped returns a tensor that shares t's data under a shape of the same count.
func (t *Tensor) Reshaped(shape Shape) *Tensor { return &Tensor{Type{t.DType, shape}, t.Data, t.Half} }

// Float returns element i as a float64.
func (t *Tensor) Float(i int) float64 {
	switch t.DType {
	case Float32:
		return float64(Elements[float32](t)[i])
	case Float64:
		return Elements[float64](t)[i]
	case Float16, BFloat16:
		return float64(t.DType.Widen(Elements[uint16](t)[i]))
	case Uint64:
		return float64(Elements[uint64](t)[i])
	}
	return float64(t.Int(i))
}

// Int returns element i as an int64. Floats are truncated; a uint64 keeps its bits.
func (t *Tensor) Int(i int) int64 {
	switch t.DType {
	case Bool:
		return int64(min(t.Data[i], 1)) // files and callers may write true as any byte but zero
	case Uint8:
		return int64(t.Data[i])
	case Int8:
		return int64(int8(t.Data[i]))
	case Int16:
		return int64(Elements[int16](t)[i])
	case Uint16:
		return int64(Elements[uint16](t)[i])
	case Int32:
		return int64(Elements[int32](t)[i])
	case Uint32:
		return int64(Elements[uint32](t)[i])
	case Int64, Uint64:
		return Elements[int64](t)[i]
	}
	return int64(t.Float(i))
}

// Ints returns all elements, as Int gives them.
func (t *Tensor) Ints() []int {
	values := make([]int, t.Count())
	for i := range values {
		values[i] = int(t.Int(i))
	}
	return values
}

// SetFloat stores value in element i: rounded to nearest in a float, truncated in an integer.
func (t *Tensor) SetFloat(i int, value float64) {
	switch t.DType {
	case Float32:
		Elements[float32](t)[i] = float32(value)
	case Float64:
		Elements[float64](t)[i] = value
	case Float16, BFloat16:
		Elements[uint16](t)[i] = t.DType.Narrow(float32(value))
	case Bool:
		Elements[bool](t)[i] = value != 0
	case Uint64:
		Elements[uint64](t)[i] = uint64(value)
	default:
		t.SetInt(i, int64(value))
	}
}

// SetInt stores value in element i. A narrower integer keeps the low bits.
func (t *Tensor) SetInt(i int, value int64) {
	switch t.DType {
	case Bool:
		Elements[bool](t)[i] = value != 0
	case Int8, Uint8:
		t.Data[i] = byte(value)
	case Int16, Uint16:
		Elements[int16](t)[i] = int16(value)
	case Int32, Uint32:
		Elements[int32](t)[i] = int32(value)
	case Int64, Uint64:
		Elements[int64](t)[i] = value
	case Float32:
		Elements[float32](t)[i] = float32(value)
	default:
		t.SetFloat(i, float64(value))
	}
}
