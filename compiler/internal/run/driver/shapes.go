package driver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/suggest"
)

// Shapes settles what a model leaves open about its inputs.
type Shapes struct {
	Inputs map[string][]int
	Dims   map[string]int
	Values map[string]*tensor.Tensor
	Ranges map[string][2]int // only for saving
}

// ErrOpen is the error for an extent that the shapes do not settle.
var ErrOpen = errors.New("its open extent")

// Settle returns the type of each input. An open extent is taken from the input's own shape or example, or else from
// a dimension of the same name. Failing those, a first axis is 1, and a name such as past + new is worked out.
func (s Shapes) Settle(ports []frontend.Port) ([]tensor.Type, error) {
	dims, err := s.namedDims(ports)
	if err != nil {
		return nil, err
	}
	for name := range s.Ranges {
		return nil, fmt.Errorf("dimension %q has a range, which only a saved folder can have: set %w to one size",
			name, ErrOpen)
	}
	formulas := frontend.Formulas(ports)
	for _, port := range ports {
		if len(port.Dims) > 0 && port.Dims[0].Name != "" && formulas[port.Dims[0].Name] == nil {
			if _, isSet := dims[port.Dims[0].Name]; !isSet {
				dims[port.Dims[0].Name] = max(port.Dims[0].Extent, 1)
			}
		}
	}
	workOut(ports, formulas, dims)
	types := make([]tensor.Type, len(ports))
	for i, port := range ports {
		var isGiven bool
		if types[i], isGiven = s.given(port); isGiven {
			continue
		}
		if types[i], err = fill(port, dims); err != nil {
			return nil, err
		}
	}
	return types, nil
}

// namedDims checks the shapes, and returns the dimensions that they set, directly or by an input's shape.
func (s Shapes) namedDims(ports []frontend.Port) (map[string]int, error) {
	if err := cmp.Or(s.checkNames(ports), s.checkRanges()); err != nil {
		return nil, err
	}
	dims := map[string]int{}
	for _, port := range ports {
		if typ, isGiven := s.given(port); isGiven {
			if err := checkInput(port, typ); err != nil {
				return nil, err
			}
			for axis, dim := range port.Dims {
				dims[dim.Name] = typ.Shape[axis]
			}
		}
	}
	maps.Copy(dims, s.Dims)
	delete(dims, "")
	return dims, nil
}

// workOut adds the dimensions whose names are formulas over those that are set.
func workOut(ports []frontend.Port, formulas map[string]frontend.Formula, dims map[string]int) {
	scope, named := sym.NewScope(), map[string]sym.Int{}
	for _, port := range ports {
		for _, dim := range port.Dims {
			if extent, isSet := dims[dim.Name]; isSet {
				named[dim.Name] = sym.Of(extent)
			} else {
				named[dim.Name] = scope.Symbol(dim.Name, sym.AnyExtent, 0, 0)
			}
		}
	}
	for name, formula := range formulas {
		if extent, ok := formula(named).Const(); ok && !named[name].IsConst() {
			dims[name] = extent
		}
	}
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
			return typ, fmt.Errorf("input %q is %v: set %w with -dim %s=N, or its shape with -shape",
				port.Name, port, ErrOpen, dim.Name)
		default:
			return typ, fmt.Errorf("input %q is %v: set %w by giving its shape with -shape", port.Name, port, ErrOpen)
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
	for _, name := range slices.AppendSeq(slices.Sorted(maps.Keys(s.Dims)), maps.Keys(s.Ranges)) {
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

// examples returns a tensor for each input. One that was not given has no data.
func (s Shapes) examples(ports []frontend.Port, types []tensor.Type) (examples []*tensor.Tensor) {
	for i, port := range ports {
		examples = append(examples, cmp.Or(s.Values[port.Name], &tensor.Tensor{Type: types[i]}))
	}
	return examples
}

// exampleFor returns nil unless a stage needs an input that has been given.
func exampleFor(need *frontend.Need, examples []*tensor.Tensor) *tensor.Tensor {
	if need == nil || need.At >= len(examples) || examples[need.At].Data == nil || !examples[need.At].Equal(need.Type) {
		return nil
	}
	return examples[need.At]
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
