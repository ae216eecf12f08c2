package cgen

import (
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// IsHalf reports whether weights, which may be nil, are packed in 16 bits.
func IsHalf(weights *tensor.Tensor) bool { return weights != nil && weights.Half != 0 }

func halfType(half tensor.DType) string {
	return defineInt("HALF_IS_BFLOAT16", flag(half == tensor.BFloat16))
}

// narrowed returns the same arrangement in a 16-bit type, unless that is 0.
func (p *Packed) narrowed(half tensor.DType) *Packed {
	if half == 0 {
		return p
	}
	return &Packed{
		Source: p.Source,
		Name:   p.Name + " half",
		Floats: tensor.CeilDiv(p.Floats, 2),
		Fill: func(dst []float32) {
			wide := make([]float32, p.Floats)
			p.Fill(wide)
			data := tensor.Of(tensor.Shape{len(dst)}, dst).Data
			bits := tensor.Elements[uint16](&tensor.Tensor{Type: tensor.Type{DType: half}, Data: data})
			for i, x := range wide {
				bits[i] = half.Narrow(x)
			}
		},
	}
}
