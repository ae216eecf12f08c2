package ops

import (
	"context"
	"fmt"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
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
	scope    *sym.Scope // nil if there are no symbols
	imported int        // nodes so far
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
func (s Signature) Import(ctx context.Context, r frontend.Request, body Body) (stage *frontend.Stage, err error) {
	if len(r.Inputs) != len(s.Inputs) {
		return nil, fmt.Errorf("the model takes %d inputs, not %d", len(s.Inputs), len(r.Inputs))
	}
	im := &importer{ctx: ctx, folder: r.Folder, scope: r.Scope, staging: newStaging(s.Name, r.Answers)}
	b := &Builder{Builder: graph.NewBuilder(s.Name, r.Folder), importer: im}
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case *frontend.Stage:
			stage = caught
		default:
			panic(caught)
		}
	}()
	err = graph.Catch(func() {
		stage = b.lastStage(b.storeOutputs(s.Outputs, body(b, b.bindInputs(s.Inputs, r.Inputs))))
	})
	return stage, err
}

// OutputTypes returns the types in which the outputs are computed. Nothing is folded, so the weights are not touched.
// It fails for a model of several stages.
func (s Signature) OutputTypes(inputs []sym.Type, body Body) (types []tensor.Type, err error) {
	im := &importer{ctx: context.Background(), folder: interp.NewFolder(), staging: newStaging("", nil)}
	b := &Builder{Builder: graph.NewBuilder("", nil), importer: im, inRegion: true}
	err = graph.Catch(func() {
		for _, y := range body(b, b.bindInputs(s.Inputs, inputs)) {
			types = append(types, y.Value.Fix())
		}
	})
	return types, err
}

func (b *Builder) bindInputs(ports []frontend.Port, types []sym.Type) (inputs []Operand) {
	for i, port := range ports {
		if types[i].DType != port.DType {
			failf("input %q is %v, but the model takes %v", port.Name, types[i].DType, port.DType)
		}
		x := b.Input(port.Name, types[i])
		b.store(x)
		b.Sources = []string{port.Name}
		if x.Shape.IsEmpty() {
			x = b.Full(x.DType, x.Shape, 0)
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
