package driver

import (
	"context"
	"reflect"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// InferOutputs fills in what the model does not declare about its outputs. One import speaks only for the shapes that
// pass its guards, so it is tried with several extents for the inputs' open dimensions. An output's extent is taken to
// be fixed, or to be one of those, if it is so every time.
func (p *Planner) InferOutputs(ctx context.Context) ([]frontend.Port, error) {
	dims := openDims(p.Inputs)
	if !slices.ContainsFunc(p.Outputs, dims.leavesUnknown) ||
		slices.ContainsFunc(p.Inputs, func(port frontend.Port) bool { return port.AnyRank || port.Resizable }) {
		return p.Outputs, nil
	}
	model, _, err := p.open()
	if err != nil {
		return nil, err
	}
	var trials []trial
	inferred := p.Outputs
	try := func(extent func(dim int) int) {
		const leastTrials = 2
		if len(trials) >= leastTrials && reflect.DeepEqual(inferred, p.Outputs) {
			return // further trials can only refute
		}
		t := trial{extents: make([]int, len(dims.names))}
		for dim := range t.extents {
			t.extents[dim] = extent(dim)
		}
		var err error
		if t.outputs, err = outputTypes(ctx, model, dims.types(p.Inputs, t.extents)); err != nil || t.outputs == nil {
			return // few models take every shape
		}
		if trials = append(trials, t); len(trials) >= leastTrials {
			inferred = make([]frontend.Port, len(p.Outputs))
			for i, declared := range p.Outputs {
				inferred[i] = dims.complete(declared, trials, i)
			}
		}
	}
	// Networks for images want multiples of their stride, and dimensions with different names may have to be equal.
	const stride, large = 32, 129 * 32
	try(func(dim int) int { return dim + 2 })
	try(func(dim int) int { return (dim + 2) * stride })
	try(func(int) int { return 1 })
	try(func(int) int { return 7 * stride })
	for grown := 0; grown < len(dims.names) && len(trials) > 0; grown++ {
		try(func(dim int) int {
			if dim == grown {
				return large
			}
			return trials[0].extents[dim]
		})
	}
	return inferred, ctx.Err()
}

type trial struct {
	extents []int // of the open dimensions
	outputs []tensor.Type
}

// outputTypes returns nothing if they depend on the inputs' contents.
func outputTypes(ctx context.Context, model frontend.Model, inputs []tensor.Type) (outputs []tensor.Type, err error) {
	defer reportBug(&err)
	for _, typ := range inputs {
		if err := typ.Check(); err != nil {
			return nil, err
		}
	}
	_, request := Request{Inputs: inputs}.retrace(interp.NewFolder())
	stage, err := model.Import(ctx, request)
	if err != nil || stage.Need != nil {
		return nil, err
	}
	for _, output := range stage.Graph.Outputs {
		outputs = append(outputs, output.Fix())
	}
	return outputs, nil
}

// dimensions numbers the open dimensions of a model's inputs. Those of one name are one.
type dimensions struct {
	names   []string       // empty for one that has none
	numbers map[[2]int]int // by input and axis
}

func openDims(inputs []frontend.Port) dimensions {
	d := dimensions{numbers: map[[2]int]int{}}
	for i, port := range inputs {
		for axis, dim := range port.Dims {
			if dim.Extent >= 0 {
				continue
			}
			number := slices.Index(d.names, dim.Name)
			if number < 0 || dim.Name == "" {
				number, d.names = len(d.names), append(d.names, dim.Name)
			}
			d.numbers[[2]int{i, axis}] = number
		}
	}
	return d
}

func (d dimensions) leavesUnknown(output frontend.Port) bool {
	return output.DType == 0 || output.AnyRank || slices.ContainsFunc(output.Dims, func(dim frontend.Dim) bool {
		return dim.Extent < 0 && (dim.Name == "" || !slices.Contains(d.names, dim.Name))
	})
}

func (d dimensions) types(inputs []frontend.Port, extents []int) []tensor.Type {
	types := make([]tensor.Type, len(inputs))
	for i, port := range inputs {
		types[i].DType = port.DType
		for axis, dim := range port.Dims {
			if dim.Extent < 0 {
				dim.Extent = extents[d.numbers[[2]int{i, axis}]]
			}
			types[i].Shape = append(types[i].Shape, dim.Extent)
		}
	}
	return types
}

// complete keeps a declared name unless the extent is fixed, as onnxruntime does.
func (d dimensions) complete(port frontend.Port, trials []trial, output int) frontend.Port {
	always := func(holds func(t trial, shape tensor.Shape) bool) bool {
		return !slices.ContainsFunc(trials, func(t trial) bool { return !holds(t, t.outputs[output].Shape) })
	}
	first := trials[0].outputs[output]
	port.DType, port.Dims = first.DType, slices.Clone(port.Dims)
	if !always(func(_ trial, shape tensor.Shape) bool { return len(shape) == first.Rank() }) {
		return port
	}
	if port.AnyRank || len(port.Dims) != first.Rank() {
		port.AnyRank, port.Dims = false, slices.Repeat([]frontend.Dim{{Extent: -1}}, first.Rank())
	}
	for axis, extent := range first.Shape {
		dim := &port.Dims[axis]
		if always(func(_ trial, shape tensor.Shape) bool { return shape[axis] == extent }) {
			*dim = frontend.Dim{Extent: extent}
			continue
		}
		for number, name := range d.names {
			follows := func(t trial, shape tensor.Shape) bool { return shape[axis] == t.extents[number] }
			if dim.Name == "" && always(follows) {
				*dim = frontend.Dim{Extent: -1, Name: name}
			}
		}
	}
	return port
}
