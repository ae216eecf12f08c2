package savedmodel

import (
	"fmt"
	"strings"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/savedmodel/tfpb"
)

// MaxElements bounds any one tensor. Policies have thousands of weights.
const MaxElements = 1 << 24

// A Tensor is a constant of any numeric type.
type Tensor struct {
	Type  features.Type
	Shape []int
	Data  features.Values
}

var types = map[tfpb.DataType]features.Type{
	tfpb.DataType_DT_FLOAT: features.Float32, tfpb.DataType_DT_DOUBLE: features.Float64,
	tfpb.DataType_DT_INT8: features.Int8, tfpb.DataType_DT_UINT8: features.Uint8,
	tfpb.DataType_DT_INT16: features.Int16, tfpb.DataType_DT_UINT16: features.Uint16,
	tfpb.DataType_DT_INT32: features.Int32, tfpb.DataType_DT_UINT32: features.Uint32,
	tfpb.DataType_DT_INT64: features.Int64, tfpb.DataType_DT_UINT64: features.Uint64,
	tfpb.DataType_DT_BOOL: features.Boolean,
}

// TypeOf translates a TensorFlow type. One that is not numeric keeps its name and has size 0.
func TypeOf(dtype tfpb.DataType) features.Type {
	const referenceOffset = 100
	if t, ok := types[dtype%referenceOffset]; ok {
		return t
	}
	return features.Type(strings.ToLower(strings.TrimPrefix(dtype.String(), "DT_")))
}

// DataTypeOf is the inverse of TypeOf.
func DataTypeOf(t features.Type) tfpb.DataType {
	for dtype, candidate := range types {
		if candidate == t {
			return dtype
		}
	}
	return tfpb.DataType_DT_INVALID
}

// ShapeOf returns the extents, with -1 for an open one, or nil if even the rank is open.
func ShapeOf(shape *tfpb.Shape) []int {
	if shape.GetUnknownRank() {
		return nil
	}
	extents := []int{}
	for _, dim := range shape.GetDim() {
		extents = append(extents, int(dim.Size))
	}
	return extents
}

// Elements counts the elements of a shape, refusing one that is open or too large.
func Elements(shape []int) (int, error) {
	count, bound := 1, 1
	for _, extent := range shape {
		if extent < 0 || extent > MaxElements || bound*extent > MaxElements {
			return 0, fmt.Errorf("shape %v is negative or has more than %d elements", shape, MaxElements)
		}
		count, bound = count*extent, bound*max(extent, 1)
	}
	return count, nil
}

// DecodeTensor reads the value of a Const node.
func DecodeTensor(p *tfpb.Tensor) (*Tensor, error) {
	t := &Tensor{Type: TypeOf(p.GetDtype()), Shape: ShapeOf(p.GetTensorShape())}
	if t.Type.Size() == 0 {
		return nil, fmt.Errorf("tensors of type %s are not supported", t.Type)
	}
	count, err := Elements(t.Shape)
	if err != nil {
		return nil, err
	}
	if content := p.TensorContent; len(content) > 0 {
		if len(content) != count*t.Type.Size() {
			return nil, fmt.Errorf("%d bytes do not make a %s tensor of shape %v", len(content), t.Type, t.Shape)
		}
		t.Data = t.Type.Decode(nil, content)
		return t, nil
	}
	listed := appendNumbers(p.DoubleVal, p.FloatVal)
	listed = appendNumbers(appendNumbers(listed, p.IntVal), p.Int64Val)
	listed = appendNumbers(appendNumbers(listed, p.Uint32Val), p.Uint64Val)
	for _, b := range p.BoolVal {
		listed = append(listed, 0)
		if b {
			listed[len(listed)-1] = 1
		}
	}
	// A short list repeats its last value, and an empty one means zeros.
	t.Data = make(features.Values, count)
	if len(listed) > 0 {
		for i := range t.Data {
			t.Data[i] = listed[min(i, len(listed)-1)]
		}
	}
	return t, nil
}

func appendNumbers[T float32 | int32 | int64 | uint32 | uint64](list []float64, more []T) []float64 {
	for _, x := range more {
		list = append(list, float64(x))
	}
	return list
}
