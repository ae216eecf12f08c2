package onnx

import (
	"fmt"
	"slices"
	"sync"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// ONNX's numbers for integers of 4 bits. nnc reads them only as the weights of operators that dequantise.
const uint4Code, int4Code = 21, 22

var takesNibbles = []string{"DequantizeLinear", "com.microsoft.DequantizeLinear", "com.microsoft.GatherBlockQuantized"}

// initializer decodes one, and gives each integer of 4 bits a byte of its own.
func (p *parser) initializer(message *onnxpb.Tensor, where string) *ops.Weight {
	code := message.GetDataType()
	if code != uint4Code && code != int4Code {
		return p.weight(message, nil, where)
	}
	typ := tensor.Type{DType: map[int32]tensor.DType{uint4Code: tensor.Uint8, int4Code: tensor.Int8}[code]}
	typ.Shape = convertAll[int](message.Dims)
	if err := typ.Check(); err != nil {
		failf("%s: %w", where, err)
	}
	message.DataType, message.Dims = new(codeOf(tensor.Uint8)), []int64{int64(tensor.CeilDiv(typ.Count(), 2))}
	pairs := p.weight(message, nil, where).Tensor()
	p.nibbles = append(p.nibbles, message.GetName())
	return &ops.Weight{DType: typ.DType, Tensor: sync.OnceValue(func() *tensor.Tensor {
		t := tensor.New(typ.DType, typ.Shape)
		for i := range t.Data {
			if t.Data[i] = pairs.Data[i/2] >> (i % 2 * 4) & 15; code == int4Code {
				t.Data[i] = t.Data[i] ^ 8 - 8
			}
		}
		return t
	})}
}

// checkNibbles refuses a step that would take such an initializer for bytes.
func (p *parser) checkNibbles(s *step) {
	isNibbles := func(name string) bool { return slices.Contains(p.nibbles, name) }
	s.hasNibbles = slices.ContainsFunc(s.inputs, isNibbles)
	if s.hasNibbles && !slices.Contains(takesNibbles, s.opType) {
		p.Unsupported("integers of 4 bits in "+frontend.Printable(s.opType), fmt.Sprintf("node %q", s.label))
	}
}
