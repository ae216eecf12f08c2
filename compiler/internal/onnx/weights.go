package onnx

import "github.com/nnc/nnc/compiler/internal/tensor"

// Weights implements frontend.Model: it returns the main graph's initializers.
func (m *Model) Weights() map[string]*tensor.Tensor {
	weights := make(map[string]*tensor.Tensor, len(m.main.weights))
	for name, w := range m.main.weights {
		weights[name] = w.tensor()
	}
	return weights
}
