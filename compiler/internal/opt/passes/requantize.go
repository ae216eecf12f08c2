package passes

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// foldRequantization merges all the constant scales and shifts between integers and a Quantize. Most layers are then
// left with one multiply-add and a saturation, which also does their ReLU.
func foldRequantization(c *Config, g *graph.Graph) error {
	if !slices.ContainsFunc(g.Nodes, isQuantization) {
		return nil
	}
	return rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) *graph.Value {
		if _, ok := v.Node.Op.(graph.Quantize); ok {
			return requantize(b, v.Node.Inputs[0], v.Node.Inputs[1], v.Node.Inputs[2])
		}
		return nil
	})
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

func requantize(b *graph.Builder, x, scale, zero *graph.Value) *graph.Value {
	step, hasOneScale := uniform(scale)
	origin, hasOneZero := uniform(zero)
	if !hasOneScale || !hasOneZero || !isUsualScale(step) {
		return nil
	}
	x, gain, clamps := peelClamps(b, x)
	sum := linearFormOf(b, x).times(b, gain)
	if !slices.ContainsFunc(sum.terms, func(t linearTerm) bool { return t.value.DType.IsInteger() }) {
		return nil
	}
	// Adding an odd number ahead of the rounding would send ties the other way.
	odd := math.Mod(origin, 2)
	inSteps := func(v *graph.Value) *graph.Value { return b.Div(v, b.Scalar(v, step)) }
	shifted := func(v *graph.Value) *graph.Value { return b.Add(inSteps(v), b.Scalar(v, origin-odd)) }
	steps := shifted(sum.offset)
	for _, t := range sum.terms {
		steps = b.Add(b.Mul(b.Cast(t.value, tensor.Float32), inSteps(t.factor)), steps)
	}
	low, high := graph.CodeRange(zero.DType)
	for _, c := range slices.Backward(clamps) {
		bound := shifted(c.bound)
		value, ok := uniform(bound)
		code := math.RoundToEven(value) + odd
		if ok && (c.op == graph.Maximum && code <= low || c.op == graph.Minimum && code >= high) {
			continue
		}
		steps = b.Apply(c.op, steps, bound)
	}
	if odd != 0 {
		steps = b.Add(b.Apply(graph.Round, steps), b.Scalar(steps, odd))
	}
	return b.Saturate(steps, zero.DType)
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

// withConstant returns the parts of v if it has one reader, and is a scalar operator on x and then a moderate constant,
// or either way round where that is the same.
func withConstant(v *graph.Value) (op graph.ScalarOp, x, constant *graph.Value) {
	op, ok := scalarOpOf(v)
	if !ok || op.Arity() != 2 || v.Uses() > 1 {
		return graph.Operand, nil, nil
	}
	x, constant = v.Node.Inputs[0], v.Node.Inputs[1]
	if isConstant(x) && op != graph.Sub && op != graph.Div {
		x, constant = constant, x
	}
	if !isModerate(constant) {
		return graph.Operand, nil, nil
	}
	return op, x, constant
}

func isModerate(v *graph.Value) bool { return isConstant(v) && magnitude(v) < maxFactor }

// linearForm is a constant offset plus terms.
type linearForm struct {
	terms  []linearTerm
	offset *graph.Value
}

// linearTerm is a value, of any type, times a constant.
type linearTerm struct{ value, factor *graph.Value }

func (f linearForm) times(b *graph.Builder, factor *graph.Value) linearForm {
	scaled := linearForm{offset: b.Mul(f.offset, factor)}
	for _, t := range f.terms {
		scaled.terms = append(scaled.terms, linearTerm{t.value, b.Mul(t.factor, factor)})
	}
	return scaled
}

// linearFormOf looks through the arithmetic that only v needs, and through any Dequantize:
// codes are cheap to read again.
func linearFormOf(b *graph.Builder, v *graph.Value) linearForm {
	itself := func(x *graph.Value) linearForm { return linearForm{[]linearTerm{{x, b.Scalar(v, 1)}}, b.Scalar(v, 0)} }
	if isModerate(v) {
		return linearForm{offset: v}
	}
	_, isDequantized := graph.ProducedBy[graph.Dequantize](v)
	if isDequantized && isModerate(v.Node.Inputs[1]) && isConstant(v.Node.Inputs[2]) {
		in := v.Node.Inputs
		centered := itself(in[0])
		centered.offset = b.Apply(graph.Neg, b.Cast(in[2], tensor.Float32))
		return centered.times(b, in[1])
	}
	if op, x, constant := withConstant(v); op == graph.Mul {
		return linearFormOf(b, x).times(b, constant)
	} else if op == graph.Div && isModerate(b.Div(b.Scalar(v, 1), constant)) {
		return linearFormOf(b, x).times(b, b.Div(b.Scalar(v, 1), constant))
	}
	switch op, _ := scalarOpOf(v); {
	case v.Uses() > 1:
	case op == graph.Cast && v.Node.Inputs[0].DType == tensor.Int32:
		return itself(v.Node.Inputs[0])
	case op == graph.Add || op == graph.Sub:
		left, right := linearFormOf(b, v.Node.Inputs[0]), linearFormOf(b, v.Node.Inputs[1])
		if op == graph.Sub {
			right = right.times(b, b.Scalar(v, -1))
		}
		return linearForm{slices.Concat(left.terms, right.terms), b.Add(left.offset, right.offset)}
	}
	return itself(v)
}
