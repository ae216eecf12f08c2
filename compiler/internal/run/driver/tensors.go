package driver

import (
	"context"
	"errors"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Tensors runs the model with every named tensor as an output, and passes them to visit in order.
func (s *Session) Tensors(
	ctx context.Context, inputs []*tensor.Tensor, visit func(name string, t *tensor.Tensor) error,
) error {
	seen := map[string]bool{} // a later stage may compute a tensor again
	return s.rerun(ctx, inputs, func(
		l *loader, lowering Lowering, reads []*tensor.Tensor,
	) ([]*tensor.Tensor, error) {
		g := lowering.Graph
		own := len(g.Outputs)
		values, names := namedValues(g)
		names = slices.DeleteFunc(names, func(name string) bool { return seen[name] })
		for _, name := range names {
			g.Outputs, seen[name] = append(slices.Clip(g.Outputs), values[name]), true
		}
		g.OutputNames = slices.Concat(g.OutputNames, names)
		g.Prune()
		outputs, err := l.Backend.evaluate(ctx, l, lowering, reads)
		if err != nil {
			return nil, err
		}
		for i, name := range names {
			if err := visit(name, clone(outputs[own+i])); err != nil {
				return nil, err
			}
		}
		return outputs[:own], nil
	})
}

// rerun imports each stage of a run anew, and leaves it to compute to find the stage's outputs.
func (s *Session) rerun(
	ctx context.Context, inputs []*tensor.Tensor,
	compute func(*loader, Lowering, []*tensor.Tensor) ([]*tensor.Tensor, error),
) (err error) {
	if s.planner == nil {
		return errors.New("a saved folder holds no graph; use the original model")
	}
	if slices.Contains(inputs, nil) {
		return errors.New("an input is nil")
	}
	// A planner of its own leaves the session's plans and weights alone.
	p, err := s.planner.sibling()
	if err != nil {
		return err
	}
	l := newLoader(p)
	_, err = p.walk(ctx, inputs, func(d *draft, reads []*tensor.Tensor) ([]*tensor.Tensor, error) {
		return compute(l, Lowering{Graph: d.Graph, Folder: d.folder, Context: p.contextOf(d.Request)}, reads)
	})
	return errors.Join(err, l.close())
}
