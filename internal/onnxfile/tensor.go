package onnxfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/onnxfile/graphpb"
	"github.com/nnc/nnc/internal/savedmodel"
)

var types = map[int]features.Type{
	1: features.Float32, 2: features.Uint8, 3: features.Int8, 4: features.Uint16, 5: features.Int16,
	6: features.Int32, 7: features.Int64, 8: "string", 9: features.Boolean, 10: "float16", 11: features.Float64,
	12: features.Uint32, 13: features.Uint64, 16: "bfloat16",
}

// TypeOf translates ONNX's number for a type. One that a policy cannot use has size 0.
func TypeOf(number int) features.Type {
	return cmp.Or(types[number], features.Type(fmt.Sprint("number ", number)))
}

// Decode reads a weight or a constant.
func (m *Model) Decode(p *graphpb.Tensor) (*savedmodel.Tensor, error) {
	t := &savedmodel.Tensor{Type: TypeOf(int(p.GetElement())), Shape: []int{}}
	if t.Type.Size() == 0 {
		return nil, fmt.Errorf("tensors of type %s are not supported", t.Type)
	}
	for _, extent := range p.Dims {
		t.Shape = append(t.Shape, int(extent))
	}
	count, err := savedmodel.Elements(t.Shape)
	raw := p.Raw
	if err == nil && p.IsExternal {
		raw, err = m.readExternal(p, count*t.Type.Size())
	}
	if err != nil {
		return nil, err
	}
	t.Data = appendNumbers(appendNumbers(t.Type.Decode(nil, raw), p.Floats), p.Doubles)
	t.Data = appendNumbers(appendNumbers(appendNumbers(t.Data, p.Int32S), p.Int64S), p.Uint64S)
	if len(t.Data) != count || len(raw)%t.Type.Size() != 0 {
		return nil, fmt.Errorf("its data do not make a %s tensor of shape %v", t.Type, t.Shape)
	}
	return t, nil
}

func appendNumbers[T float32 | float64 | int32 | int64 | uint64](list []float64, more []T) []float64 {
	for _, x := range more {
		list = append(list, float64(x))
	}
	return list
}

func externalField(p *graphpb.Tensor, key string) string {
	for _, entry := range p.GetExternal() {
		if entry.Key == key {
			return entry.Value
		}
	}
	return ""
}

func (m *Model) readExternal(p *graphpb.Tensor, size int) (_ []byte, err error) {
	name := externalField(p, "location")
	offset, err := strconv.ParseInt(cmp.Or(externalField(p, "offset"), "0"), 10, 64)
	switch length := cmp.Or(externalField(p, "length"), "0"); {
	case !filepath.IsLocal(name):
		return nil, fmt.Errorf("its data are in %q, which lies outside the policy's folder", name)
	case err != nil || length != "0" && length != strconv.Itoa(size):
		return nil, fmt.Errorf("its offset or length in %q is wrong", name)
	}
	file, err := os.Open(filepath.Join(m.dir, name))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	data := make([]byte, size)
	if _, err := file.ReadAt(data, offset); err != nil {
		return nil, fmt.Errorf("%s is cut short or unreadable: %w", file.Name(), err)
	}
	return data, nil
}
