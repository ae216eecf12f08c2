package modelfile

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Limits on a model's file. docs/reference/onnx.md states them.
const (
	MaxBytes   = 1<<31 - 1 // protobuf's own limit; larger models keep their weights in other files
	MaxNesting = 64        // subgraphs and function calls, one inside another
	MaxFields  = 4_000_000 // names, attributes and other parts, each of which takes far more memory than file space
)

// ErrTooDeep is the error for a model that is past MaxNesting.
var ErrTooDeep = fmt.Errorf("subgraphs and functions nest past the limit of %d", MaxNesting)

// Options decode a message, or a part of one, and keep only the fields that nnc knows.
var Options = proto.UnmarshalOptions{Merge: true, DiscardUnknown: true}

// Unmarshal decodes a binary message within the limits.
func Unmarshal(data []byte, message proto.Message) error {
	if err := CheckLimits(data, message); err != nil {
		return err
	}
	if err := Options.Unmarshal(data, message); err != nil {
		return errors.New("it is cut short, damaged or of another kind")
	}
	return nil
}

// FieldContents returns the bytes of the whole, length-delimited field with which data starts.
func FieldContents(data []byte) []byte {
	_, _, tagSize := protowire.ConsumeTag(data)
	contents, _ := protowire.ConsumeBytes(data[tagSize:])
	return contents
}

// CheckLimits refuses a message that is too deep or has too many parts, before any memory is spent on it.
// It leaves damage for the decoder to report.
func CheckLimits(data []byte, message proto.Message) error {
	const maxDepth = 3*MaxNesting + 16 // a subgraph takes three levels: graph, node and attribute
	count := 0
	var walk func(data []byte, fields protoreflect.FieldDescriptors, depth int) error
	walk = func(data []byte, fields protoreflect.FieldDescriptors, depth int) error {
		if depth > maxDepth {
			return ErrTooDeep
		}
		for len(data) > 0 {
			number, kind, size := protowire.ConsumeField(data)
			if size < 0 {
				break
			}
			if kind != protowire.BytesType {
				data = data[size:]
				continue
			}
			if field := fields.ByNumber(number); field != nil {
				if count += partsOf(field); count > MaxFields*wholePart {
					return fmt.Errorf("the file is past the limit of %d nodes, names and attributes", MaxFields)
				}
				if inner := field.Message(); inner != nil {
					if err := walk(FieldContents(data), inner.Fields(), depth+1); err != nil {
						return err
					}
				}
			}
			data = data[size:]
		}
		return nil
	}
	return walk(data, message.ProtoReflect().Descriptor().Fields(), 0)
}

const wholePart = 16

// partsOf counts an element of an attribute's list of strings for little. A forest has one for each of its nodes.
func partsOf(field protoreflect.FieldDescriptor) int {
	if field.Name() == "strings" {
		return 1
	}
	return wholePart
}
