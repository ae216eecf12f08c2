package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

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
type linearTerm struct {
	value, factor *graph.Value
	most          float64 // that the size of an integer can be; 0 for a float
}

func (f linearForm) over(b *graph.Builder, divisor *graph.Value) linearForm {
	return f.with(b.Div, divisor)
}

func (f linearForm) times(b *graph.Builder, factor *graph.Value) linearForm {
	return f.with(b.Mul, factor)
}

func (f linearForm) with(op func(x, y *graph.Value) *graph.Value, constant *graph.Value) linearForm {
	scaled := linearForm{offset: op(f.offset, constant)}
	for _, t := range f.terms {
		scaled.terms = append(scaled.terms, linearTerm{t.value, op(t.factor, constant), t.most})
	}
	return scaled
}

// mostOf bounds the size of a value's integers, if int32 holds them.
func mostOf(x *graph.Value) float64 {
	if product, ok := graph.ProducedBy[graph.Centered](x); ok && x.Node.Inputs[1].Shape.IsConst() {
		w := x.Node.Inputs[1].Shape.Fix()
		depth := w[max(len(w)-2, 0)]
		if _, isConv := product.Product.(graph.Conv); isConv {
			depth = w[1:].Count()
		}
		return 255 * 255 * float64(max(depth, 1))
	}
	if !x.DType.IsInteger() || x.DType.Size() > 2 && x.DType != tensor.Int32 {
		return 0
	}
	low, high := graph.CodeRange(x.DType)
	return max(-low, high)
}

// linearFormOf looks through the arithmetic that only v needs, and through any Dequantize:
// codes are cheap to read again.
func (r requantizer) linearFormOf(v *graph.Value) linearForm {
	b := r.Builder.Builder
	itself := func(x *graph.Value) linearForm {
		return linearForm{[]linearTerm{{x, b.Scalar(v, 1), mostOf(x)}}, b.Scalar(v, 0)}
	}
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
		return r.linearFormOf(x).times(b, constant)
	} else if op == graph.Div && isModerate(b.Div(b.Scalar(v, 1), constant)) {
		return r.linearFormOf(x).times(b, b.Div(b.Scalar(v, 1), constant))
	}
	if total, most, step := r.integerBehind(v); total != nil {
		return linearForm{[]linearTerm{{total, b.Scalar(v, step), most}}, b.Scalar(v, 0)}
	}
	switch op, _ := scalarOpOf(v); {
	case v.Uses() > 1:
	case op == graph.Cast && v.Node.Inputs[0].DType == tensor.Int32:
		return itself(v.Node.Inputs[0])
	case op == graph.Add || op == graph.Sub:
		left, right := r.linearFormOf(v.Node.Inputs[0]), r.linearFormOf(v.Node.Inputs[1])
		if op == graph.Sub {
			right = right.times(b, b.Scalar(v, -1))
		}
		return linearForm{slices.Concat(left.terms, right.terms), b.Add(left.offset, right.offset)}
	}
	return itself(v)
}

// integerBehind returns v as int32 times a step, if it is a product of two tensors of codes, or a sum or a mean of one.
func (r requantizer) integerBehind(v *graph.Value) (total *graph.Value, most, step float64) {
	const mostTerms = 1 << 16 // float32 adds up so many codes exactly
	if v.Node == nil || v.Uses() > 1 || len(v.Node.Inputs) == 0 {
		return nil, 0, 0
	}
	x, ok := uniformCodes(v.Node.Inputs[0])
	if !ok {
		return nil, 0, 0
	}
	if _, other := binary(v, graph.Mul); other != nil {
		if y, ok := uniformCodes(other); ok {
			return r.Mul(r.Centered(x.codes, x.zero), r.Centered(y.codes, y.zero)), 255 * 255, x.step * y.step
		}
	}
	inFloats := func() *graph.Value { return r.Cast(r.Centered(x.codes, x.zero), tensor.Float32) }
	switch op := v.Node.Op.(type) {
	case graph.Reduce:
		count, isFixed := tensor.Permute(x.codes.Shape, op.Axes).Count().Const()
		if !isFixed || count == 0 || count > mostTerms || op.Kind != graph.Sum && op.Kind != graph.Mean {
			break
		}
		if op.Kind == graph.Mean {
			x.step /= float64(count)
		}
		if r.usesFloats {
			return r.Cast(r.Reduce(graph.Sum, inFloats(), op.Axes...), tensor.Int32), float64(255 * count), x.step
		}
		return r.Total(x.codes, x.zero, op.Axes), float64(255 * count), x.step
	case graph.Pool:
		count := tensor.Shape(op.Size).Count()
		if op.Kind == graph.Sum && len(op.Size) <= 2 && count <= mostTerms && x.codes.Shape[1].IsConst() {
			return r.WindowTotals(x.codes, x.zero, op.Window), float64(255 * count), x.step
		}
	}
	return nil, 0, 0
}
