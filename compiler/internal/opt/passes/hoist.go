package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// hoistMaps turns Map(view(x), y) into view(Map(x, inverse view(y))), so that the Map can fuse with x's producer.
func hoistMaps(c *Config, g *graph.Graph) error {
	// A value counts as read only by Maps if its own readers are, and so do the values that replace it.
	onlyMapsRead := make(map[*graph.Value]bool, len(g.Nodes))
	for _, n := range g.Nodes {
		for _, v := range n.Inputs {
			soFar, isRead := onlyMapsRead[v]
			onlyMapsRead[v] = isMap(n) && (soFar || !isRead)
		}
	}
	return rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) *graph.Value {
		if !isMap(v.Node) {
			return nil
		}
		for _, x := range v.Node.Inputs {
			if x.Shape.Same(v.Shape) && onlyMapsRead[x] && viewsFusableValue(x) {
				if hoisted := hoistAbove(b, v.Node.Op, v.Node.Inputs, x); hoisted != nil {
					onlyMapsRead[hoisted] = onlyMapsRead[v]
					return hoisted
				}
			}
		}
		return nil
	})
}

// viewsFusableValue reports whether v is Reshapes and Transposes of the result of a kernel that takes an epilogue.
func viewsFusableValue(v *graph.Value) bool {
	views := 0
	for ; isPermutingView(v) && views < mostViewsCrossed; views++ {
		v = v.Node.Inputs[0]
	}
	return views > 0 && v.Node != nil && (isMap(v.Node) || takesEpilogue(v.Node))
}

// Each hoist rebuilds the views that it crosses, so without a limit a chain of views and Maps takes quadratic time.
const mostViewsCrossed = 8

func isPermutingView(v *graph.Value) bool {
	return v.Node != nil && v.Node.Info().View && v.Node.Info().Rearranges
}

// hoistAbove applies op ahead of the views that give its input x, as far up as it can.
// It returns nil if it cannot at all.
func hoistAbove(b *graph.Builder, op graph.Op, inputs []*graph.Value, x *graph.Value) *graph.Value {
	if !isPermutingView(x) {
		return nil
	}
	source := x.Node.Inputs[0]
	undone := make([]*graph.Value, len(inputs))
	for i, v := range inputs {
		if undone[i] = undoView(b, x, v); undone[i] == nil {
			return nil
		}
	}
	result := hoistAbove(b, op, undone, source)
	if result == nil {
		result = b.Node(op, undone...)[0]
	}
	return b.Node(x.Node.Op, result)[0]
}

// undoView returns the operand that broadcasts against view's input as v does against view, or nil if there is none.
func undoView(b *graph.Builder, view, v *graph.Value) *graph.Value {
	source := view.Node.Inputs[0]
	if v == view {
		return source
	}
	if op, ok := view.Node.Op.(graph.Transpose); ok {
		if other, ok := graph.ProducedBy[graph.Transpose](v); ok && slices.Equal(other.Perm, op.Perm) {
			return v.Node.Inputs[0]
		}
		return b.Transpose(v, tensor.Invert(op.Perm)...)
	}
	shape := sym.Ones(source.Rank())
	for _, group := range sym.ReshapeGroups(source.Shape, view.Shape) {
		switch count := tensor.Permute(v.Shape, group.To).Count(); {
		case sym.Same(count, 1):
		case sym.Same(count, tensor.Permute(view.Shape, group.To).Count()):
			// Merging axes of an image's channels and pixels would cost a copy.
			if len(group.To) > 1 && v.Constant() == nil && !isPermutingView(v) &&
				group.To[len(group.To)-1] == view.Rank()-1 {
				return nil
			}
			for _, axis := range group.From {
				shape[axis] = source.Shape[axis]
			}
		default:
			return nil
		}
	}
	return b.Reshape(v, shape)
}
