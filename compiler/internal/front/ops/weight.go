package ops

import (
	"sync"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Computed returns the type in which values of a model's type are held: float32 for the 16-bit floats.
func Computed(dtype tensor.DType) tensor.DType {
	if dtype.IsHalf() {
		return tensor.Float32
	}
	return dtype
}

// Weight is a constant of the model. Every import gets the same tensor,
// since folding and packing are remembered by pointer.
type Weight struct {
	DType  tensor.DType
	Tensor func() *tensor.Tensor // in the computed type
}

// NewWeight widens a tensor of 16-bit floats when it is first wanted.
func NewWeight(stored *tensor.Tensor) *Weight {
	return &Weight{stored.DType, sync.OnceValue(func() *tensor.Tensor {
		if !stored.DType.IsHalf() {
			return stored
		}
		wide := tensor.New(tensor.Float32, stored.Shape)
		for i, elements := 0, tensor.Elements[float32](wide); i < len(elements); i++ {
			elements[i] = float32(stored.Float(i))
		}
		return wide
	})}
}
