package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// viewChain is a run of views, as the layout that they make of a row-major root.
type viewChain struct {
	root   *graph.Value
	layout sym.Layout
	length int
}

// mergeViews shortens chains of views. Transposes that undo each other vanish, even with Reshapes between them.
func mergeViews(c *Config, g *graph.Graph) error {
	chains := map[*graph.Value]viewChain{}
	return rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) *graph.Value {
		op, isView := v.Node.Op.(graph.View)
		if !isView || v.Shape.IsEmpty() {
			return nil
		}
		x := v.Node.Inputs[0]
		chain, ok := chains[x]
		if ok {
			chain.layout, ok = op.Apply(chain.layout)
		}
		if !ok {
			chain = viewChain{root: x}
			chain.layout, _ = op.Apply(sym.RowMajor(x.Shape))
		}
		chain.length++
		merged, length := chain.shortened(b)
		if merged == nil {
			if merged = mergeAlike(b, op, x); merged == nil {
				chains[v] = chain
				return nil
			}
			length = chain.length - 1
		}
		if chain.length = length; length > 0 {
			chains[merged] = chain
		}
		return merged
	})
}

// shortened rebuilds a chain that only reorders its root as a Reshape and a Transpose, or less, if that saves a view.
func (c viewChain) shortened(b *graph.Builder) (v *graph.Value, length int) {
	order := c.layout.Order()
	stored := c.layout.Transposed(order)
	if !sym.Same(c.layout.Shape.Count(), c.root.Count()) || !stored.IsRowMajor() {
		return nil, 0
	}
	if order, ok := matchAxes(c.root.Shape, stored.Shape, order); ok {
		if length = oneIf(!slices.IsSorted(order)); length < c.length {
			return b.Transpose(c.root, tensor.Invert(order)...), length
		}
		return nil, 0
	}
	if length = 1 + oneIf(!slices.IsSorted(order)); length < c.length {
		return b.Transpose(b.Reshape(c.root, stored.Shape), tensor.Invert(order)...), length
	}
	return nil, 0
}

// matchAxes moves the axes of extent 1 within order, whose extents are stored, so that they become those of want.
func matchAxes(want, stored sym.Shape, order []int) (matched []int, ok bool) {
	taken := make([]bool, len(stored))
	for _, extent := range want {
		i := 0
		for i < len(stored) && (taken[i] || stored[i].Is(1) != extent.Is(1)) {
			i++
		}
		if i == len(stored) || !sym.Same(stored[i], extent) {
			return nil, false
		}
		taken[i] = true
		matched = append(matched, order[i])
	}
	return matched, len(want) == len(stored)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// mergeAlike joins op to the view of the same kind that gives x.
func mergeAlike(b *graph.Builder, op graph.View, x *graph.Value) *graph.Value {
	switch op := op.(type) {
	case graph.Reshape:
		if _, ok := graph.ProducedBy[graph.Reshape](x); ok {
			return b.Reshape(x, op.Shape)
		}
	case graph.Broadcast:
		if _, ok := graph.ProducedBy[graph.Broadcast](x); ok {
			return b.Broadcast(x.Node.Inputs[0], op.Shape)
		}
	case graph.Transpose:
		if inner, ok := graph.ProducedBy[graph.Transpose](x); ok {
			return b.Transpose(x.Node.Inputs[0], tensor.Permute(inner.Perm, op.Perm)...)
		}
	case graph.Slice:
		if inner, ok := graph.ProducedBy[graph.Slice](x); ok {
			both := graph.Slice{Shape: op.Shape}
			for axis, extent := range op.Shape {
				step := 1
				if !extent.Is(1) {
					step = inner.Step[axis] * op.Step[axis]
				}
				both.Start = append(both.Start, sym.Add(inner.Start[axis], sym.Mul(op.Start[axis], inner.Step[axis])))
				both.Step = append(both.Step, step)
			}
			return b.Node(both, x.Node.Inputs[0])[0]
		}
	}
	return nil
}
