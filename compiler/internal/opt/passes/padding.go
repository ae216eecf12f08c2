package passes

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// foldPadding moves a Pad into the window of the Conv or Pool that reads it, where that changes no result.
func foldPadding(c *Config, g *graph.Graph) error {
	return rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) *graph.Value {
		switch op := v.Node.Op.(type) {
		case graph.Conv:
			if p, ok := paddingOf(v.Node.Inputs[0]); ok && p.value == 0 {
				op.Window = p.addTo(op.Window)
				return b.Node(op, b.Transpose(p.x, p.perm...), v.Node.Inputs[1])[0]
			}
		case graph.Pool:
			if p, ok := paddingOf(v.Node.Inputs[0]); ok {
				if op.Window = p.addTo(op.Window); p.isIgnoredBy(op) {
					return b.Node(op, b.Transpose(p.x, p.perm...))[0]
				}
			}
		}
		return nil
	})
}

// padding describes x, transposed by perm and then padded along its spatial axes only.
type padding struct {
	x             *graph.Value
	perm          []int
	before, after []int
	value         float64
}

// maxFoldedPadding keeps the sum with a window's own padding inside the limits of a Window.
const maxFoldedPadding = 1 << 10

func paddingOf(v *graph.Value) (padding, bool) {
	perm := tensor.Axes(v.Rank())
	if transpose, ok := graph.ProducedBy[graph.Transpose](v); ok {
		v, perm = v.Node.Inputs[0], transpose.Perm
	}
	pad, ok := graph.ProducedBy[graph.Pad](v)
	if !ok || !sym.Dims(pad.Before, pad.After).IsConst() {
		return padding{}, false
	}
	x := v.Node.Inputs[0]
	before, after := tensor.Permute(sym.Shape(pad.Before).Fix(), perm), tensor.Permute(sym.Shape(pad.After).Fix(), perm)
	value, ok := uniform(v.Node.Inputs[1])
	ok = ok && !x.Shape.IsEmpty() && max(before[0], before[1], after[0], after[1]) == 0 &&
		max(slices.Max(before), slices.Max(after)) <= maxFoldedPadding
	return padding{x, perm, before[2:], after[2:], value}, ok
}

func (p padding) addTo(w graph.Window) graph.Window {
	w.Before, w.After = slices.Clone(w.Before), slices.Clone(w.After)
	for axis := range w.Size {
		w.Before[axis] += p.before[axis]
		w.After[axis] += p.after[axis]
	}
	return w
}

// isIgnoredBy takes a pool whose window includes the padding already.
func (p padding) isIgnoredBy(op graph.Pool) bool {
	if op.Kind == graph.Sum {
		return p.value == 0
	}
	if math.IsInf(p.value, -1) {
		return true
	}
	// Zeros around a ReLU's output never win, provided that every window holds an element of it.
	for axis, size := range op.Size {
		if op.Dilations[axis] > 1 || max(op.Before[axis], op.After[axis]) >= size {
			return false
		}
	}
	return p.value <= 0 && isNotNegative(p.x) && sym.Less(0, tensor.Permute(p.x.Shape, p.perm[2:]).Count())
}
