package passes

import (
	"bytes"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// rewriteValues is Rewrite for rules about nodes with one output. A rule returns nil to keep the value.
func rewriteValues(c *Config, g *graph.Graph, rule func(b *graph.Builder, v *graph.Value) *graph.Value) error {
	return g.Rewrite(c.Folder, func(b *graph.Builder, n *graph.Node) []*graph.Value {
		if len(n.Outputs) == 1 {
			if v := rule(b, n.Output()); v != nil {
				return []*graph.Value{v}
			}
		}
		return nil
	})
}

// scalarOpOf returns the one scalar operator that computes v, if there is one. V may be nil.
func scalarOpOf(v *graph.Value) (graph.ScalarOp, bool) {
	if v != nil {
		if op, ok := graph.ProducedBy[graph.Map](v); ok {
			if single, ok := op.Expr.Single(); ok && single.Arity() == len(v.Node.Inputs) {
				return single, true
			}
		}
	}
	return 0, false
}

// The matchers below take nil and give nil for no match, so that they nest.

// unary returns x if v is op(x).
func unary(v *graph.Value, op graph.ScalarOp) *graph.Value {
	x, _ := binary(v, op)
	return x
}

// binary returns x and y if v is op(x, y).
func binary(v *graph.Value, op graph.ScalarOp) (x, y *graph.Value) {
	if found, ok := scalarOpOf(v); !ok || found != op {
		return nil, nil
	}
	return v.Node.Inputs[0], v.Node.Inputs[len(v.Node.Inputs)-1]
}

// eitherOrder returns (x, y) and (y, x) if v is op(x, y).
func eitherOrder(v *graph.Value, op graph.ScalarOp) [][2]*graph.Value {
	if x, y := binary(v, op); x != nil {
		return [][2]*graph.Value{{x, y}, {y, x}}
	}
	return nil
}

// squared returns x if v is x*x.
func squared(v *graph.Value) *graph.Value {
	if x, y := binary(v, graph.Mul); x == y {
		return x
	}
	return nil
}

// reduced returns x and the axes if v is that reduction of x.
func reduced(v *graph.Value, kind graph.Reduction) (*graph.Value, []int) {
	if v != nil {
		if op, ok := graph.ProducedBy[graph.Reduce](v); ok && op.Kind == kind {
			return v.Node.Inputs[0], op.Axes
		}
	}
	return nil, nil
}

// uniform returns the number that all of v's elements are, if v is such a constant. V may be nil.
func uniform(v *graph.Value) (float64, bool) {
	if v == nil {
		return 0, false
	}
	t := v.Constant()
	if t == nil || t.Count() == 0 || !bytes.Equal(t.Data[t.DType.Size():], t.Data[:len(t.Data)-t.DType.Size()]) {
		return 0, false
	}
	return t.Float(0), true
}

// numberOf returns v's one element, if that is an int64 which is constant or follows from shapes. V may be nil.
func numberOf(v *graph.Value) (sym.Int, bool) {
	if v == nil || v.DType != tensor.Int64 || !isSingle(v) {
		return sym.Int{}, false
	}
	if op, ok := graph.ProducedBy[graph.Numbers](v); ok {
		return op.Values[0], true
	}
	if t := v.Constant(); t != nil && sym.AnyNumber.Holds(int(t.Int(0))) {
		return sym.Of(int(t.Int(0))), true
	}
	return sym.Int{}, false
}

// unreshaped returns what v is Reshapes of, or else v.
func unreshaped(v *graph.Value) *graph.Value {
	if _, ok := graph.ProducedBy[graph.Reshape](v); ok {
		return unreshaped(v.Node.Inputs[0])
	}
	return v
}

// isExactly tells 0 from -0.
func isExactly(v *graph.Value, want float64) bool {
	value, ok := uniform(v)
	return ok && math.Float64bits(value) == math.Float64bits(want)
}

// isNotNegative reports whether v plainly has no element under zero. It may have NaN.
func isNotNegative(v *graph.Value) bool { return isNotNegativeWithin(v, 5) }

func isNotNegativeWithin(v *graph.Value, depth int) bool {
	if value, ok := uniform(v); ok || depth == 0 || v.Node == nil || !v.DType.IsFloat() {
		return ok && value >= 0
	}
	holds := func(input *graph.Value) bool { return isNotNegativeWithin(input, depth-1) }
	in := v.Node.Inputs
	switch op := v.Node.Op.(type) {
	case graph.View:
		return holds(in[0])
	case graph.Reduce:
		return (op.Kind == graph.Sum || op.Kind == graph.Mean) && holds(in[0])
	}
	switch op, _ := scalarOpOf(v); op {
	case graph.Abs, graph.Exp, graph.Sigmoid:
		return true
	case graph.Maximum:
		return slices.ContainsFunc(in, holds)
	case graph.Add, graph.Minimum:
		return holds(in[0]) && holds(in[1])
	}
	return squared(v) != nil
}

func filled(b *graph.Builder, typ sym.Type, value float64) *graph.Value {
	return b.Broadcast(b.Constant(tensor.Scalar(typ.DType, value)), typ.Shape)
}

// isSingle reports whether v has one element in every run.
func isSingle(v *graph.Value) bool { return sym.Same(v.Count(), 1) }

// usualCount and usualBytes are for costs.
func usualCount(v *graph.Value) int { return v.Shape.Usual().Count() }
func usualBytes(v *graph.Value) int { return usualCount(v) * v.DType.Size() }

// narrow is Narrow for bounds that are the same in every run.
func narrow(b *graph.Builder, x *graph.Value, axis, start, count int) *graph.Value {
	return b.Narrow(x, axis, sym.Of(start), sym.Of(count))
}
