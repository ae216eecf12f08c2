package driver

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/suggest"
)

// Shapes settles what a model leaves open about its inputs.
type Shapes struct {
	Inputs map[string][]int
	Dims   map[string]int
	Values map[string]*tensor.Tensor
}

// Settle returns the type of each input. An open extent is taken from the input's own shape or example, or else from
// a dimension of the same name. Failing those, a first axis is 1.
func (s Shapes) Settle(ports []frontend.Port) ([]tensor.Type, error) {
	if err := s.checkNames(ports); err != nil {
		return nil, err
	}
	types := make([]tensor.Type, len(ports))
	dims := map[string]int{}
	for i, port := range ports {
		if typ, isGiven := s.given(port); isGiven {
			if err := checkInput(port, typ); err != nil {
				return nil, err
			}
			types[i] = typ
			for axis, dim := range port.Dims {
				dims[dim.Name] = typ.Shape[axis]
			}
		}
	}
	maps.Copy(dims, s.Dims)
	for _, port := range ports {
		if len(port.Dims) > 0 {
			if _, isSet := dims[port.Dims[0].Name]; !isSet {
				dims[port.Dims[0].Name] = max(port.Dims[0].Extent, 1)
			}
		}
	}
	delete(dims, "")
	for i, port := range ports {
		if types[i].DType != 0 {
			continue
		}
		var err error
		if types[i], err = fill(port, dims); err != nil {
			return nil, err
		}
	}
	return types, nil
}

func (s Shapes) given(port frontend.Port) (tensor.Type, bool) {
	if example := s.Values[port.Name]; example != nil {
		return example.Type, true
	}
	shape, ok := s.Inputs[port.Name]
	return tensor.Type{DType: port.DType, Shape: slices.Clone(shape)}, ok
}

func fill(port frontend.Port, dims map[string]int) (tensor.Type, error) {
	typ := tensor.Type{DType: port.DType}
	if port.AnyRank {
		return typ, fmt.Errorf("input %q declares no shape: give one with -shape", port.Name)
	}
	for axis, dim := range port.Dims {
		extent, isSet := dims[dim.Name]
		switch {
		case dim.Extent >= 0 && (!isSet || !port.Resizable):
			extent = dim.Extent
		case isSet:
		case axis == 0:
			extent = 1
		case dim.Name != "":
			return typ, fmt.Errorf("input %q is %v: set its open extent with -dim %s=N, or its shape with -shape",
				port.Name, port, dim.Name)
		default:
			return typ, fmt.Errorf("input %q is %v: give its shape with -shape", port.Name, port)
		}
		typ.Shape = append(typ.Shape, extent)
	}
	return typ, checkInput(port, typ)
}

func (s Shapes) checkNames(ports []frontend.Port) error {
	var inputs, dims []string
	for _, port := range ports {
		inputs = append(inputs, port.Name)
		for _, dim := range port.Dims {
			if dim.Name != "" && !slices.Contains(dims, dim.Name) {
				dims = append(dims, dim.Name)
			}
		}
	}
	for _, name := range slices.AppendSeq(slices.Sorted(maps.Keys(s.Inputs)), maps.Keys(s.Values)) {
		if !slices.Contains(inputs, name) {
			return fmt.Errorf("the model's inputs are %q, and none is named %q%s",
				inputs, name, suggest.Hint(name, inputs))
		}
		if shape, ok := s.Inputs[name]; ok && s.Values[name] != nil && !s.Values[name].Shape.Equal(shape) {
			return fmt.Errorf("input %q is given the shape %v, but its example is %v",
				name, tensor.Shape(shape), s.Values[name].Type)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Dims)) {
		if !slices.Contains(dims, name) {
			return fmt.Errorf("the model's open dimensions are %q, and none is named %q%s",
				dims, name, suggest.Hint(name, dims))
		}
	}
	return nil
}

// contentsError names an input that has no example.
type contentsError string

func (e contentsError) Error() string {
	return fmt.Sprintf("shapes depend on the contents of input %q", string(e))
}

// examples returns the contents of some inputs.
func (s Shapes) examples(ports []frontend.Port, inputs []int) ([]*tensor.Tensor, error) {
	examples := make([]*tensor.Tensor, len(inputs))
	for i, input := range inputs {
		if examples[i] = s.Values[ports[input].Name]; examples[i] == nil {
			return nil, fmt.Errorf("%w: give them with -input", contentsError(ports[input].Name))
		}
	}
	return examples, nil
}

func checkInput(port frontend.Port, typ tensor.Type) error {
	if err := typ.Check(); err != nil {
		return fmt.Errorf("input %q: %w", port.Name, err)
	}
	if !port.Fits(typ) {
		return fmt.Errorf("input %q is %v, but the model takes %v", port.Name, typ, port)
	}
	return nil
}

func checkInputs(ports []frontend.Port, types []tensor.Type) error {
	if err := checkCount(ports, len(types)); err != nil {
		return err
	}
	for i, typ := range types {
		if err := checkInput(ports[i], typ); err != nil {
			return err
		}
	}
	return nil
}

func checkCount(ports []frontend.Port, given int) error {
	if given == len(ports) {
		return nil
	}
	names := make([]string, len(ports))
	for i, port := range ports {
		names[i] = port.Name
	}
	return fmt.Errorf("the model takes the inputs %q, but got %d", names, given)
}
