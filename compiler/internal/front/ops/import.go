package ops

import (
	"context"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Signature is the outside of a model.
type Signature struct {
	Name            string
	Inputs, Outputs []frontend.Port
}

// Operand is a value with the model's own type for it. The value is float32 where that is a 16-bit float.
type Operand struct {
	Value value
	Own   tensor.DType
}

// Body builds a model. It runs once for each stage, and must build the same nodes in the same order each time.
type Body func(b *Builder, inputs []Operand) (outputs []Operand)

// importer is the state that all builders of one import share.
type importer struct {
	ctx      context.Context
	folder   *interp.Folder
	imported int // nodes so far
	staging
}

// Spend counts nodes against the limit, and stops an import that is cancelled.
func (im *importer) Spend(nodes int) {
	if err := im.ctx.Err(); err != nil {
		failf("%w", err)
	}
	im.imported += nodes
	CheckSize(im.imported)
}

// Spent returns the count of nodes so far, which tells each node of an import from the others.
func (im *importer) Spent() int { return im.imported }

// Import does the work of frontend.Model's Import.
func (s Signature) Import(
	ctx context.Context, inputs []tensor.Type, folder *interp.Folder, body Body,
) (*frontend.Stage, error) {
	if len(inputs) != len(s.Inputs) {
		return nil, fmt.Errorf("the model takes %d inputs, not %d", len(s.Inputs), len(inputs))
	}
	build := func(b *Builder) *frontend.Stage {
		return b.lastStage(b.storeOutputs(s.Outputs, body(b, b.bindInputs(s.Inputs, inputs))))
	}
	return stager{s.Name, folder, build}.after(ctx, nil)
}

// OutputTypes returns the types in which the outputs are computed. Nothing is folded, so the weights are not touched.
// It fails for a model of several stages.
func (s Signature) OutputTypes(inputs []tensor.Type, body Body) (types []tensor.Type, err error) {
	im := &importer{ctx: context.Background(), folder: interp.NewFolder(), staging: newStaging("", nil)}
	b := &Builder{Builder: graph.NewBuilder("", nil), importer: im, inRegion: true}
	err = graph.Catch(func() {
		for _, y := range body(b, b.bindInputs(s.Inputs, inputs)) {
			types = append(types, y.Value.Type)
		}
	})
	return types, err
}

// stager imports the stages of one model for one set of input types.
type stager struct {
	name   string
	folder *interp.Folder
	build  func(*Builder) *frontend.Stage
}

// after builds the stage that follows the known values.
func (s stager) after(ctx context.Context, known []*tensor.Tensor) (stage *frontend.Stage, err error) {
	im := &importer{ctx: ctx, folder: s.folder, staging: newStaging(s.name, known)}
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case *frontend.Stage:
			stage = caught
			stage.Next = func(ctx context.Context, needed []*tensor.Tensor) (*frontend.Stage, error) {
				return s.after(ctx, slices.Concat(known, needed))
			}
		default:
			panic(caught)
		}
	}()
	err = graph.Catch(func() { stage = s.build(&Builder{Builder: graph.NewBuilder(s.name, s.folder), importer: im}) })
	return stage, err
}

func (b *Builder) bindInputs(ports []frontend.Port, types []tensor.Type) (inputs []Operand) {
	for i, port := range ports {
		if types[i].DType != port.DType {
			failf("input %q is %v, but the model takes %v", port.Name, types[i].DType, port.DType)
		}
		x := b.Input(port.Name, types[i])
		b.store(x)
		b.Sources = []string{port.Name}
		if x.Count() == 0 {
			x = b.Constant(tensor.New(x.DType, x.Shape))
		}
		inputs = append(inputs, Operand{b.Cast(x, Computed(port.DType)), port.DType})
	}
	return inputs
}

// storeOutputs narrows the outputs that are 16-bit floats.
func (b *Builder) storeOutputs(ports []frontend.Port, results []Operand) (outputs []value, names []string) {
	for i, port := range ports {
		x, dtype := results[i].Value, results[i].Own
		if Computed(port.DType) == x.DType {
			dtype = port.DType
		}
		b.Sources = []string{port.Name}
		outputs, names = append(outputs, b.Cast(x, dtype)), append(names, port.Name)
	}
	return outputs, names
}
