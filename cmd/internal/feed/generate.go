package feed

import (
	"fmt"
	"math/rand/v2"

	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
)

// Complete lists a plan's inputs in order, making up those that are not given:
// floats uniform in [-1, 1), and integers 0 or 1, which are valid as masks and as indices.
func Complete(ports []compiler.Port, given map[string]*compiler.Tensor, seed uint64) ([]*compiler.Tensor, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	inputs := make([]*compiler.Tensor, len(ports))
	for i, port := range ports {
		if inputs[i] = given[port.Name]; inputs[i] != nil {
			continue
		}
		t, err := compiler.NewRawTensor(port.DType, port.Shape, nil)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", port.Name, err)
		}
		isFloat := tensorfile.IsFloat(port.DType)
		for j := range t.Len() {
			if isFloat {
				t.SetFloat(j, 2*random.Float64()-1)
			} else {
				t.SetFloat(j, float64(random.IntN(2)))
			}
		}
		inputs[i] = t
	}
	return inputs, nil
}
