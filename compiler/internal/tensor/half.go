package tensor

import (
	"math"

	"github.com/x448/float16"
)

// LeastNarrowed is the size of the smallest constant that is worth a step of its own to widen.
const LeastNarrowed = 1 << 12

// Narrow returns the bits of the nearest value of a 16-bit float type.
func (d DType) Narrow(x float32) uint16 {
	if d == BFloat16 {
		return roundToBFloat16(x)
	}
	return float16.Fromfloat32(x).Bits()
}

// Widen returns the value that some bits have in a 16-bit float type.
func (d DType) Widen(bits uint16) float32 {
	if d == BFloat16 {
		return math.Float32frombits(uint32(bits) << 16)
	}
	return float16.Frombits(bits).Float32()
}

// FitsHalf reports whether t is float32, and a 16-bit float type holds each of its elements exactly.
func (t *Tensor) FitsHalf(half DType) bool {
	if t.DType != Float32 || !half.IsHalf() {
		return false
	}
	const leastNormal, greatest, spareBits = 0x38800000, 0x477fe000, 0x1fff // float16's, as the bits of a float32
	for _, bits := range Elements[uint32](t) {
		if size := bits &^ (1 << 31); half == Float16 && size >= leastNormal && size <= greatest && bits&spareBits == 0 {
			continue
		}
		if math.Float32bits(half.Widen(half.Narrow(math.Float32frombits(bits)))) != bits {
			return false
		}
	}
	return true
}
