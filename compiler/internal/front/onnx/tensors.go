package onnx

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/front/modelfile"
	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

const externalLocation = 1

// DecodeTensor reads a tensor from the contents of a .pb file.
func DecodeTensor(data []byte) (name string, t *tensor.Tensor, err error) {
	message := &onnxpb.Tensor{}
	isValid := modelfile.CheckLimits(data, message) == nil && modelfile.Options.Unmarshal(data, message) == nil
	if !isValid || message.DataType == nil {
		return "", nil, errors.New("not an ONNX tensor, or one that is cut short")
	}
	t, err = decodeTensor(message, &externalFiles{})
	return message.GetName(), t, err
}

// EncodeTensor returns the contents of a .pb file.
func EncodeTensor(name string, t *tensor.Tensor) ([]byte, error) {
	return proto.Marshal(tensorMessage(name, t))
}

func tensorMessage(name string, t *tensor.Tensor) *onnxpb.Tensor {
	return &onnxpb.Tensor{
		Name: &name, DataType: proto.Int32(codeOf(t.DType)), Dims: convertAll[int64](t.Shape), RawData: t.Data,
	}
}

func decodeTensor(message *onnxpb.Tensor, external *externalFiles) (*tensor.Tensor, error) {
	typ := tensor.Type{DType: dtypeOf(message.GetDataType()), Shape: convertAll[int](message.Dims)}
	if typ.DType == 0 {
		return nil, fmt.Errorf("%s is not supported", missingType(message.GetDataType()))
	}
	if err := typ.Check(); err != nil {
		return nil, err
	}
	raw := message.RawData
	if message.GetDataLocation() == externalLocation {
		var err error
		if raw, err = external.read(message.ExternalData, typ.Bytes()); err != nil {
			return nil, err
		}
	} else if len(raw) == 0 {
		return decodeList(message, typ)
	}
	if len(raw) != typ.Bytes() {
		return nil, fmt.Errorf("%v takes %d bytes, but has %d", typ, typ.Bytes(), len(raw))
	}
	// Go reads unaligned numbers at full speed, and C sees a weight only once it is packed.
	const worthNotCopying = 16 << 10
	staysMapped := external != nil && len(raw) >= worthNotCopying && external.holds(raw)
	if typ.DType != tensor.Bool && (misalignment(raw, typ.DType.Size()) == 0 || staysMapped) {
		return &tensor.Tensor{Type: typ, Data: slices.Clip(raw)}, nil
	}
	t := tensor.New(typ.DType, typ.Shape)
	copy(t.Data, raw)
	external.evict(raw)
	if typ.DType == tensor.Bool {
		for i, truth := range t.Data {
			t.Data[i] = min(truth, 1)
		}
	}
	return t, nil
}

// decodeList reads a tensor whose elements are in the list for its type.
func decodeList(message *onnxpb.Tensor, typ tensor.Type) (*tensor.Tensor, error) {
	var list *tensor.Tensor
	switch typ.DType {
	case tensor.Float32:
		list = vector(message.FloatData)
	case tensor.Float64:
		list = vector(message.DoubleData)
	case tensor.Int64:
		list = vector(message.Int64Data)
	case tensor.Uint32, tensor.Uint64:
		list = vector(message.Uint64Data)
	default:
		list = vector(message.Int32Data)
	}
	if list.Count() != typ.Count() {
		return nil, fmt.Errorf("%v takes %d elements, but has %d", typ, typ.Count(), list.Count())
	}
	if list.DType == typ.DType {
		return list.Reshaped(typ.Shape), nil
	}
	t := tensor.New(typ.DType, typ.Shape)
	if t.DType.IsHalf() { // listed by their bits
		t.DType = tensor.Uint16
	}
	for i := range t.Count() {
		t.SetInt(i, list.Int(i))
	}
	t.DType = typ.DType
	return t, nil
}

// decodeSparse spreads a sparse tensor out. Its indices are either positions, or rows of coordinates.
func (p *parser) decodeSparse(message *onnxpb.SparseTensor) (*tensor.Tensor, error) {
	if message.Values == nil || message.Indices == nil {
		return nil, errors.New("a sparse tensor lacks its values or indices")
	}
	values, valuesErr := decodeTensor(message.Values, p.external)
	indices, indicesErr := decodeTensor(message.Indices, p.external)
	if err := errors.Join(valuesErr, indicesErr); err != nil {
		return nil, err
	}
	typ := tensor.Type{DType: values.DType, Shape: convertAll[int](message.Dims)}
	if err := typ.Check(); err != nil {
		return nil, err
	}
	if p.spread += typ.Count(); p.spread > ops.MaxTable {
		return nil, fmt.Errorf("%v is past the limit of %d elements for all sparse tensors", typ, ops.MaxTable)
	}
	extents := typ.Shape
	if indices.Rank() == 1 {
		extents = tensor.Shape{typ.Count()}
	}
	if indices.Count() != values.Count()*len(extents) {
		return nil, fmt.Errorf("indices %v do not fit values %v", indices.Type, values.Type)
	}
	dense, size := tensor.New(typ.DType, typ.Shape), typ.DType.Size()
	for i := range values.Count() {
		position := 0
		for axis, extent := range extents {
			index := int(indices.Int(i*len(extents) + axis))
			if index < 0 || index >= extent {
				return nil, fmt.Errorf("index %d lies outside %v", index, typ)
			}
			position = position*extent + index
		}
		copy(dense.Data[position*size:], values.Data[i*size:][:size])
	}
	return dense, nil
}

func vector[T tensor.Element](elements []T) *tensor.Tensor {
	return tensor.Of(tensor.Shape{len(elements)}, elements)
}

type number interface {
	~int | ~int64 | ~float32 | ~float64
}

func convertAll[To, From number](list []From) []To {
	converted := make([]To, len(list))
	for i, x := range list {
		converted[i] = To(x)
	}
	return converted
}
