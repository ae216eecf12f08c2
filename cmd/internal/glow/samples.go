package glow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nnc/nnc/compiler"
)

// RunSamples runs the model on every sample of the datasets, which are one for each input, and returns their number.
func RunSamples(
	ctx context.Context, model *compiler.Model, shapes compiler.Shapes,
	datasets []Dataset, progress func(done, total int),
) (int, error) {
	datasets, files, err := matchDatasets(model.Inputs(), datasets)
	if err != nil {
		return 0, err
	}
	shapes, parts := splitBatch(model.Inputs(), shapes)
	plan, err := model.Compile(ctx, shapes)
	if err != nil {
		return 0, err
	}
	for sample := range files[0] {
		runs := make([][]*compiler.Tensor, parts)
		for i, port := range plan.Inputs {
			shape := port.Shape
			if parts > 1 {
				shape = slices.Concat([]int{parts * shape[0]}, shape[1:])
			}
			whole, err := datasets[i].read(files[i][sample], port.DType, shape)
			for part := 0; part < parts && err == nil; part++ {
				var t *compiler.Tensor
				size := len(whole.Bytes()) / parts
				t, err = compiler.NewRawTensor(port.DType, port.Shape, whole.Bytes()[part*size:][:size])
				runs[part] = append(runs[part], t)
			}
			if err != nil {
				return 0, fmt.Errorf("input %q: %w", port.Name, err)
			}
		}
		for _, inputs := range runs {
			if _, err := model.Run(ctx, inputs...); err != nil || ctx.Err() != nil {
				return 0, fmt.Errorf("%s: %w", files[0][sample], errors.Join(err, ctx.Err()))
			}
		}
		progress(sample+1, len(files[0]))
	}
	return len(files[0]), nil
}

// matchDatasets puts the datasets and their files in the order of the inputs.
func matchDatasets(ports []compiler.Port, given []Dataset) ([]Dataset, [][]string, error) {
	datasets, files := make([]Dataset, len(ports)), make([][]string, len(ports))
	for _, d := range given {
		i, err := findPort("input-dataset", d.input, "inputs", ports)
		if err == nil && files[i] != nil {
			err = fmt.Errorf("-input-dataset: input %q is given twice", d.input)
		}
		if err == nil {
			datasets[i] = d
			files[i], err = d.files()
		}
		if err != nil {
			return nil, nil, err
		}
	}
	for i, port := range ports {
		if files[i] == nil {
			return nil, nil, fmt.Errorf("input %q has no -input-dataset", port.Name)
		}
		if len(files[i]) != len(files[0]) {
			return nil, nil, fmt.Errorf("input %q has %d samples, but input %q has %d",
				port.Name, len(files[i]), ports[0].Name, len(files[0]))
		}
	}
	return datasets, files, nil
}

// splitBatch serves a model of a fixed batch that is given some multiple of it, as Glow allows, with that many runs.
func splitBatch(ports []compiler.Port, shapes compiler.Shapes) (_ compiler.Shapes, parts int) {
	split := shapes
	split.Inputs = maps.Clone(shapes.Inputs)
	for _, port := range ports {
		given := shapes.Inputs[port.Name]
		if port.Resizable || len(given) == 0 || len(port.Shape) == 0 || port.Shape[0] < 1 ||
			given[0]%port.Shape[0] != 0 {
			return shapes, 1
		}
		multiple := given[0] / port.Shape[0]
		if multiple < 2 || parts != 0 && parts != multiple {
			return shapes, 1
		}
		parts, split.Inputs[port.Name] = multiple, slices.Concat(port.Shape[:1], given[1:])
	}
	return split, parts
}
