package quantize

import "math"

// Schema is one of Glow's rules for fitting codes to a range.
type Schema string

// The schemas.
const (
	Asymmetric         Schema = "asymmetric"
	Symmetric          Schema = "symmetric"
	SymmetricWithUint8 Schema = "symmetric_with_uint8"
	PowerOfTwo         Schema = "symmetric_with_power2_scale"
)

// Schemas lists them, the default first.
var Schemas = []Schema{Asymmetric, Symmetric, SymmetricWithUint8, PowerOfTwo}

// grid gives the unsigned byte c the value (c - zero) * step. Glow's offset for int8 is zero - 128.
type grid struct{ step, zero float64 }

const (
	lastCode = 255
	// Far enough inside float32 that the product of two steps, and the inverse of one, are normal numbers.
	leastStep = 0x1p-60
)

// fit returns the grid that covers a range, widened to hold zero.
func (s Schema) fit(low, high float64) grid {
	low, high = min(low, 0), max(high, 0)
	g := grid{max(low/-128, high/127), 128}
	if s == Asymmetric || s == SymmetricWithUint8 && low == 0 {
		g = grid{(high - low) / lastCode, 0}
	}
	if g.step == 0 {
		g.step = 0.1
	}
	if g.step = s.step(g.step); s == Asymmetric {
		g.zero = math.Round(-low / g.step)
	}
	return g
}

// step returns the float32 to use where a step must be at least so large.
func (s Schema) step(least float64) float64 {
	least = max(least, leastStep)
	if s == PowerOfTwo {
		return math.Exp2(math.Ceil(math.Log2(least)))
	}
	return float64(float32(least))
}
