package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// simplify replaces nodes by cheaper ones that give the same results, also on NaN and infinities.
func simplify(c *Config, g *graph.Graph) error {
	return rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) *graph.Value {
		if constant := folded(c, b, v); constant != nil {
			return constant
		}
		return simpler(b, v)
	})
}

// folded returns v as a constant, or nil.
func folded(c *Config, b *graph.Builder, v *graph.Value) *graph.Value {
	if isFoldable(v.Node) {
		if contents := c.Folder.Fold(v.Node); contents != nil {
			return b.Constant(contents[0])
		}
	}
	return nil
}

func simpler(b *graph.Builder, v *graph.Value) *graph.Value {
	in := v.Node.Inputs
	switch op := v.Node.Op.(type) {
	case graph.Map:
		return simplerMap(b, op, v)
	case graph.Reduce:
		return simplerReduce(b, op, v)
	case graph.Scan:
		if sym.Same(v.Shape[op.Axis], 1) {
			return in[0]
		}
	case graph.Pool:
		if tensor.Shape(op.Size).Count() == 1 && !op.IsPadded() {
			steps := slices.Concat([]int{1, 1}, op.Strides)
			return b.Node(graph.Slice{Start: make([]sym.Int, v.Rank()), Step: steps, Shape: v.Shape}, in[0])[0]
		}
	case graph.Pad:
		if v.Shape.Same(in[0].Shape) {
			return in[0]
		}
	case graph.Gather:
		return gatherAsView(b, in[0], op.Axis, in[1])
	case graph.Concat:
		return flattenConcat(b, op, in)
	case graph.View:
		if _, repeated := graph.ProducedBy[graph.Broadcast](in[0]); repeated && isSingle(in[0].Node.Inputs[0]) {
			return b.Broadcast(b.Reshape(in[0].Node.Inputs[0], nil), v.Shape)
		}
		if slice, ok := op.(graph.Slice); ok {
			return sliceOfConcat(b, slice, in[0])
		}
	}
	return nil
}

func simplerReduce(b *graph.Builder, op graph.Reduce, v *graph.Value) *graph.Value {
	x := v.Node.Inputs[0]
	axes := slices.DeleteFunc(slices.Clone(op.Axes), func(axis int) bool { return sym.Same(x.Shape[axis], 1) })
	switch {
	case len(axes) == 0 && (op.Kind == graph.ArgMax || op.Kind == graph.ArgMin):
		return filled(b, v.Type, 0)
	case len(axes) == 0:
		return x
	case len(axes) < len(op.Axes):
		return b.Reduce(op.Kind, x, axes...)
	}
	return nil
}

// maxParts bounds the work on one Concat, which keeps the pass linear on long chains of them.
const maxParts = 64

func flattenConcat(b *graph.Builder, op graph.Concat, in []*graph.Value) *graph.Value {
	var parts []*graph.Value
	for _, part := range in {
		inner, isConcat := graph.ProducedBy[graph.Concat](part)
		if isConcat && inner == op && part.Uses() == 1 && len(part.Node.Inputs) < maxParts {
			parts = append(parts, part.Node.Inputs...)
		} else {
			parts = append(parts, part)
		}
	}
	if len(parts) == len(in) {
		return nil
	}
	return b.Concat(op.Axis, parts...)
}

// sliceOfConcat reads a slice that lies within one part from that part.
func sliceOfConcat(b *graph.Builder, op graph.Slice, x *graph.Value) *graph.Value {
	concat, ok := graph.ProducedBy[graph.Concat](x)
	if !ok || len(x.Node.Inputs) > maxParts {
		return nil
	}
	axis := concat.Axis
	first, span := op.Start[axis], sym.Mul(sym.Sub(op.Shape[axis], 1), op.Step[axis])
	for _, part := range x.Node.Inputs {
		lowest, highest := first, sym.Add(first, span)
		if op.Step[axis] < 0 {
			lowest, highest = highest, lowest
		}
		if sym.NeverMore(0, lowest) && sym.AlwaysLess(highest, part.Shape[axis]) {
			op.Start = sym.Shape(op.Start).With(axis, first)
			return b.Node(op, part)[0]
		}
		first = sym.Sub(first, part.Shape[axis])
	}
	return nil
}
