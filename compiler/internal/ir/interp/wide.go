package interp

import "github.com/nnc/nnc/compiler/internal/ir/tensor"

// wide is a type that operators compute in. Bool counts as a signed integer.
type wide interface{ float64 | int64 | uint64 }

// widen returns a copy of t's elements. W must be the wide type of t's kind.
func widen[W wide](t *tensor.Tensor) []W {
	values := make([]W, t.Count())
	switch {
	case t.DType == tensor.Float32:
		for i, x := range tensor.Elements[float32](t) {
			values[i] = W(x)
		}
	case t.DType.IsFloat():
		for i := range values {
			values[i] = W(t.Float(i))
		}
	default:
		for i := range values {
			values[i] = W(t.Int(i))
		}
	}
	return values
}

// narrow stores values in out, rounding floats and wrapping integers.
func narrow[W wide](out *tensor.Tensor, values []W) {
	switch {
	case out.DType == tensor.Float32:
		elements := tensor.Elements[float32](out)
		for i, x := range values {
			elements[i] = float32(x)
		}
	case out.DType.IsFloat():
		for i, x := range values {
			out.SetFloat(i, float64(x))
		}
	default:
		for i, x := range values {
			out.SetInt(i, int64(x))
		}
	}
}

func isNaN[W wide](x W) bool { return x != x }
