package onnx

import (
	"context"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// importer is the state that all builders of one import share.
type importer struct {
	ctx      context.Context
	folder   *interp.Folder
	scopes   []*scope // outermost first
	imported int      // nodes so far
	staging
}

// spend counts nodes against the limit, and stops an import that is cancelled.
func (im *importer) spend(nodes int) {
	if err := im.ctx.Err(); err != nil {
		failf("%w", err)
	}
	im.imported += nodes
	checkSize(im.imported)
}

// Import implements frontend.Model.
func (m *Model) Import(ctx context.Context, inputs []tensor.Type, folder *interp.Folder) (*frontend.Stage, error) {
	if len(inputs) != len(m.Inputs()) {
		return nil, fmt.Errorf("the model takes %d inputs, not %d", len(m.Inputs()), len(inputs))
	}
	defer m.firstImport.Do(m.external.evictAll) // what has been folded from the weights takes their place
	return m.importStage(ctx, inputs, folder, nil)
}

// importStage builds the stage that follows the known values.
func (m *Model) importStage(ctx context.Context, inputs []tensor.Type, folder *interp.Folder, known []*tensor.Tensor) (stage *frontend.Stage, err error) {
	b := &builder{Builder: graph.NewBuilder(m.main.name, folder), importer: &importer{ctx: ctx, folder: folder, staging: newStaging(m.main.name, known)}}
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case *frontend.Stage:
			stage = caught
			stage.Next = func(ctx context.Context, needed []*tensor.Tensor) (*frontend.Stage, error) {
				return m.importStage(ctx, inputs, folder, slices.Concat(known, needed))
			}
		default:
			panic(caught)
		}
	}()
	err = graph.Catch(func() {
		results := b.run(m.main, &frame{}, m.bindInputs(b, inputs))
		stage = b.lastStage(m.storeOutputs(b, results), portNames(m.Outputs()))
	})
	return stage, err
}

func (m *Model) bindInputs(b *builder, inputs []tensor.Type) map[string]binding {
	names := make(map[string]binding, len(m.main.lastRead))
	for i, port := range m.Inputs() {
		if inputs[i].DType != port.DType {
			failf("input %q is %v, but the model takes %v", port.Name, inputs[i].DType, port.DType)
		}
		x := b.Input(port.Name, inputs[i])
		b.store(x)
		b.Sources = []string{port.Name}
		if x.Count() == 0 {
			x = b.Constant(tensor.New(x.DType, x.Shape))
		}
		names[port.Name] = tensorBinding(b.Cast(x, computed(port.DType)), port.DType)
	}
	return names
}

func portNames(ports []frontend.Port) []string {
	names := make([]string, len(ports))
	for i, port := range ports {
		names[i] = port.Name
	}
	return names
}

// storeOutputs narrows the outputs that are 16-bit floats.
func (m *Model) storeOutputs(b *builder, results []binding) []value {
	outputs := make([]value, len(results))
	for i, port := range m.Outputs() {
		x, dtype := results[i].tensor(), results[i].dtype
		if computed(port.DType) == x.DType {
			dtype = port.DType
		}
		b.Sources = []string{port.Name}
		outputs[i] = b.Cast(x, dtype)
	}
	return outputs
}
