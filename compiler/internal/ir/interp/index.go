package interp

import (
	"fmt"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func concat(axis int, parts []*tensor.Tensor, out *tensor.Tensor) {
	outer, rest := out.Shape[:axis].Count(), out.Data
	for i := range outer {
		for _, part := range parts {
			size := len(part.Data) / outer
			rest = rest[copy(rest, part.Data[i*size:(i+1)*size]):]
		}
	}
}

func gather(axis int, data, indices, out *tensor.Tensor) error {
	extent, size := data.Shape[axis], data.Shape[axis+1:].Count()*data.DType.Size()
	picks, err := resolve(indices, extent)
	if err != nil {
		return err
	}
	rest := out.Data
	for i := range data.Shape[:axis].Count() {
		for _, pick := range picks {
			rest = rest[copy(rest, data.Data[(i*extent+pick)*size:][:size]):]
		}
	}
	return nil
}

func scatter[W wide](op graph.Scatter, data, indices, updates, out *tensor.Tensor) error {
	rows, err := resolve(indices, data.Shape[0])
	if err != nil {
		return err
	}
	combine, _ := combiner[W](op.Kind, data.DType)
	elements, width := widen[W](data), data.Shape[1]
	for i, update := range widen[W](updates) {
		target := &elements[rows[i/width]*width+i%width]
		*target = combine(*target, update)
	}
	narrow(out, elements)
	return nil
}

// resolve checks indices, and counts the negative ones from the end.
func resolve(indices *tensor.Tensor, extent int) ([]int, error) {
	resolved := indices.Ints()
	for i, index := range resolved {
		if index < -extent || index >= extent {
			return nil, fmt.Errorf("index %d is out of range for an axis of %d elements", index, extent)
		}
		if index < 0 {
			resolved[i] += extent
		}
	}
	return resolved, nil
}
