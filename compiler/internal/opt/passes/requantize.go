package passes

import (
	"cmp"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/fixed"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// foldRequantization computes a Quantize from the integers behind it. Where it has only those behind it, the result is
// the same on every target, and a microcontroller needs no floats.
func foldRequantization(c *Config, g *graph.Graph) error {
	if !slices.ContainsFunc(g.Nodes, isQuantization) {
		return nil
	}
	r := requantizer{usesFloats: c.Decider == nil || c.Decider.Target.Device == nil}
	return rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) *graph.Value {
		if _, ok := v.Node.Op.(graph.Quantize); !ok {
			return nil
		}
		r.Builder = fixed.Builder{Builder: b}
		return r.requantize(v.Node.Inputs[0], v.Node.Inputs[1], v.Node.Inputs[2])
	})
}

// A requantizer that uses floats does so only where they are exact, and quicker than integers.
type requantizer struct {
	fixed.Builder
	usesFloats bool
}

// expandQuantization leaves no Quantize or Dequantize, and only the products of codes that have a kernel.
func expandQuantization(c *Config, g *graph.Graph) error {
	if !slices.ContainsFunc(g.Nodes, isQuantization) {
		return nil
	}
	return g.Rewrite(c.Folder, func(b *graph.Builder, n *graph.Node) []*graph.Value {
		if !isQuantization(n) || kind.IsTuned(n) {
			return nil
		}
		return n.Op.(graph.Composite).Expand(b, n.Inputs)
	})
}

// clamp is a Maximum or Minimum with a constant.
type clamp struct {
	op    graph.ScalarOp
	bound *graph.Value
}

func (r requantizer) requantize(x, scale, zero *graph.Value) *graph.Value {
	b := r.Builder.Builder
	origin, hasOneZero := uniform(zero)
	if !hasOneZero || !isModerate(scale) ||
		!isUsualScale(float64(slices.Min(tensor.Elements[float32](scale.Constant())))) {
		return nil
	}
	inner, gain, clamps := peelClamps(b, x)
	sum := r.linearFormOf(inner).times(b, gain).over(b, scale)
	for i, c := range clamps {
		clamps[i].bound = b.Apply(graph.Round, b.Div(c.bound, scale))
	}
	isInteger := func(t linearTerm) bool { return t.value.DType.IsInteger() }
	var steps *graph.Value
	if graph.IsCode(zero.DType) {
		if steps = r.nearest(sum); steps == nil {
			if codes := cmp.Or(tabulate(b, x, scale, zero), softmaxOfCodes(b, x, scale, zero)); codes != nil {
				return codes
			}
		}
	}
	if steps == nil && !slices.ContainsFunc(sum.terms, isInteger) {
		return nil
	} else if steps == nil {
		steps = sum.offset
		for _, t := range sum.terms {
			steps = b.Add(b.Mul(b.Cast(t.value, tensor.Float32), t.factor), steps)
		}
		steps = b.Apply(graph.Round, steps)
	}
	if origin != 0 {
		steps = b.Add(steps, b.Scalar(steps, origin))
	}
	low, high := graph.CodeRange(zero.DType)
	for _, c := range slices.Backward(clamps) {
		code := b.Add(c.bound, b.Scalar(c.bound, origin))
		if value, ok := uniform(
			code,
		); ok &&
			(c.op == graph.Maximum && value <= low || c.op == graph.Minimum && value >= high) {
			continue
		}
		steps = b.Apply(c.op, steps, b.Cast(b.Saturate(code, zero.DType), steps.DType))
	}
	return b.Broadcast(b.Saturate(steps, zero.DType), x.Shape)
}

// nearest returns nil unless the sum is of integers alone.
func (r requantizer) nearest(sum linearForm) *graph.Value {
	l := fixed.Linear{Offset: sum.offset.Constant()}
	for _, t := range sum.terms {
		if t.most == 0 || t.factor.Constant() == nil || t.factor.Shape.IsEmpty() {
			return nil
		}
		l.Terms = append(l.Terms, fixed.Term{Value: t.value, Most: t.most, Factor: t.factor.Constant()})
	}
	if l.Terms == nil || l.Offset == nil || l.Offset.Count() == 0 {
		return nil
	}
	slices.SortStableFunc(l.Terms, func(a, b fixed.Term) int { return cmp.Compare(b.Most, a.Most) })
	return r.Nearest(l, r.usesFloats)
}

// peelClamps returns v as clamps, the outermost first, of x times a positive constant.
func peelClamps(b *graph.Builder, v *graph.Value) (x, gain *graph.Value, clamps []clamp) {
	for gain = b.Scalar(v, 1); ; v = x {
		op, inner, constant := withConstant(v)
		switch x = inner; {
		case op == graph.Maximum || op == graph.Minimum:
			clamps = append(clamps, clamp{op, b.Mul(constant, gain)})
		case op == graph.Mul && slices.Min(tensor.Elements[float32](constant.Constant())) > 0:
			gain = b.Mul(gain, constant)
		default:
			return v, gain, clamps
		}
	}
}
