package cgen

import (
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// IsHalf reports whether weights, which may be nil, are packed in 16 bits.
func IsHalf(weights *tensor.Tensor) bool { return weights != nil && weights.Half != 0 }

// halfPrelude makes half.h read the weights' type, and the register tile read panels of it.
func halfPrelude(weights *tensor.Tensor) string {
	if !IsHalf(weights) {
		return ""
	}
	return halfType(weights) + defineInt("HALF_PANELS", 1)
}

func halfType(weights *tensor.Tensor) string {
	return defineInt("HALF_IS_BFLOAT16", flag(weights.Half == tensor.BFloat16))
}

// narrowed returns the same arrangement in the weights' own type.
func (p *Packed) narrowed() *Packed {
	if !IsHalf(p.Source) {
		return p
	}
	return &Packed{p.Source, p.Name + " half", p.Floats / 2, func(dst []float32) {
		wide := make([]float32, p.Floats)
		p.Fill(wide)
		data := tensor.Of(tensor.Shape{len(dst)}, dst).Data
		bits := tensor.Elements[uint16](&tensor.Tensor{Type: tensor.Type{DType: p.Source.Half}, Data: data})
		for i, x := range wide {
			bits[i] = p.Source.Half.Narrow(x)
		}
	}}
}
