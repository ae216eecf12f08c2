package onnx

import (
	"errors"
	"fmt"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/front/modelfile"
	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
)

// The fields that lead from a model to its weights.
const (
	graphField       = 7
	initializerField = 5
	rawDataField     = 9
)

// unmarshalModel decodes a model whose initializers point into data. The protobuf library would copy them all.
// If it may, it moves them within data until they are aligned.
func unmarshalModel(data []byte, mayMove bool) (*onnxpb.Model, error) {
	model := &onnxpb.Model{}
	if err := modelfile.CheckLimits(data, model); err != nil {
		return nil, err
	}
	err := unmarshalAround(data, model, graphField, func(data []byte) error {
		if model.Graph == nil {
			model.Graph = &onnxpb.Graph{}
		}
		return unmarshalAround(data, model.Graph, initializerField, func(data []byte) error {
			t := &onnxpb.Tensor{}
			model.Graph.Initializer = append(model.Graph.Initializer, t)
			err := unmarshalAround(data, t, rawDataField, func(raw []byte) error {
				t.RawData = raw
				return nil
			})
			if err == nil && mayMove {
				t.RawData = alignWithin(data, t.RawData, elementSize(t.GetDataType()))
			}
			return err
		})
	})
	if err == nil && model.Graph != nil {
		return model, nil
	}
	if kind := modelfile.Mistaken(data); kind != "" {
		return nil, fmt.Errorf("not an ONNX model: %s", kind)
	}
	if err == nil {
		return nil, errors.New("not an ONNX model: it holds no graph")
	}
	if model.IrVersion == nil {
		return nil, errors.New("not an ONNX model")
	}
	return nil, fmt.Errorf("the model is cut short or damaged: %w", err)
}

// unmarshalAround merges data into message, except that each occurrence of one field goes to take.
func unmarshalAround(data []byte, message proto.Message, field protowire.Number, take func([]byte) error) error {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		var err error
		if number == field && kind == protowire.BytesType {
			err = take(modelfile.FieldContents(data))
		} else {
			err = modelfile.Options.Unmarshal(data[:size], message)
		}
		if err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}

// alignWithin moves part, a slice of a message that has been decoded, back over the bytes before it until it is
// aligned. If there are too few of those, it stays where it is.
func alignWithin(message, part []byte, alignment int) []byte {
	start, excess := cap(message)-cap(part), misalignment(part, alignment)
	if len(part) == 0 || excess == 0 || excess > start {
		return part
	}
	moved := message[start-excess:][:len(part)]
	copy(moved, part)
	return moved
}

func address(data []byte) int { return int(uintptr(unsafe.Pointer(unsafe.SliceData(data)))) }

func misalignment(data []byte, alignment int) int { return address(data) % alignment }
