package driver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/suggest"
)

// ErrUnknownTensor is the error for a request whose Outputs has a name that the model does not.
var ErrUnknownTensor = errors.New("no output or intermediate tensor is named")

// namedValues returns a graph's tensors under the model's names for them, and the names of the computed ones in order.
func namedValues(g *graph.Graph) (values map[string]*graph.Value, computed []string) {
	values = map[string]*graph.Value{}
	add := func(name string, v *graph.Value) {
		if name != "" && values[name] == nil && (v.Node != nil || name != v.Name) && v.Constant() == nil {
			computed = append(computed, name)
		}
		values[name] = v
	}
	addAll := func(v *graph.Value) {
		add(v.Name, v)
		for _, alias := range v.Aliases {
			add(alias, v)
		}
	}
	for _, v := range g.Inputs {
		addAll(v)
	}
	for _, n := range g.Nodes {
		for _, v := range n.Outputs {
			addAll(v)
		}
	}
	for i, v := range g.Outputs {
		add(g.OutputNames[i], v)
	}
	delete(values, "")
	return values, computed
}

// chooseOutputs ends the model at the named tensors, if this stage has them all.
func chooseOutputs(stage *frontend.Stage, names []string) error {
	values, _ := namedValues(stage.Graph)
	var outputs []*graph.Value
	for _, name := range names {
		switch {
		case values[name] != nil:
			outputs = append(outputs, values[name])
		case stage.Need != nil:
			return nil
		default:
			return fmt.Errorf("%w %q%s", ErrUnknownTensor, name, suggest.Hint(name, slices.Sorted(maps.Keys(values))))
		}
	}
	stage.Graph.Outputs, stage.Graph.OutputNames, stage.Need = outputs, names, nil
	stage.Graph.Prune()
	return nil
}

// TensorNames lists the named tensors that a stage computes, in order.
func (p *Planner) TensorNames(ctx context.Context, r Request) ([]string, error) {
	stage, err := p.importStage(ctx, r)
	if err != nil || stage.Graph == nil {
		return nil, err
	}
	_, names := namedValues(stage.Graph)
	return names, nil
}

// Weights returns the model's weights, by name.
func (p *Planner) Weights() (map[string]*tensor.Tensor, error) {
	model, _, err := p.open()
	if err != nil {
		return nil, err
	}
	return model.Weights(), nil
}
