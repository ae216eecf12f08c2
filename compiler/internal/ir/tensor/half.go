package tensor

import (
	"math"

	"github.com/x448/float16"
)

// Narrow returns the bits of the nearest value of a 16-bit float type.
func (d DType) Narrow(x float32) uint16 {
	if d == BFloat16 {
		return roundToBFloat16(x)
	}
	return float16.Fromfloat32(x).Bits()
}

func roundToBFloat16(value float32) uint16 {
	bits := math.Float32bits(value)
	if math.IsNaN(float64(value)) {
		return uint16(bits>>16) | 0x40
	}
	return uint16((bits + 0x7fff + (bits>>16)&1) >> 16)
}

// Widen returns the value that some bits have in a 16-bit float type.
func (d DType) Widen(bits uint16) float32 {
	if d == BFloat16 {
		return math.Float32frombits(uint32(bits) << 16)
	}
	return float16.Frombits(bits).Float32()
}

// AsWeights returns the values that t has as the weights of a product: see Half.
func (t *Tensor) AsWeights() *Tensor {
	if t.Half == 0 {
		return t
	}
	rounded := New(Float32, t.Shape)
	elements := Elements[float32](rounded)
	for i, x := range Elements[float32](t) {
		elements[i] = t.Half.Widen(t.Half.Narrow(x))
	}
	return rounded
}
