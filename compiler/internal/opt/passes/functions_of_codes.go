package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/fixed"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// tabulate returns the codes of x by way of a table, if x is an elementwise function of one tensor of codes.
func tabulate(b *graph.Builder, x, scale, zero *graph.Value) *graph.Value {
	const mostSteps = 24
	var source *graph.Value
	var steps []*graph.Node
	var visit func(v *graph.Value) bool
	visit = func(v *graph.Value) bool {
		_, isUniform := uniform(v)
		if isUniform || slices.Contains(steps, v.Node) {
			return true
		}
		if _, ok := uniformCodes(v); ok {
			if source == nil {
				source = v
			}
			return source == v
		}
		if _, isMap := graph.ProducedBy[graph.Map](v); !isMap || !v.Shape.Same(x.Shape) {
			return false
		}
		isFunction := !slices.ContainsFunc(v.Node.Inputs, func(input *graph.Value) bool { return !visit(input) })
		steps = append(steps, v.Node)
		return isFunction && len(steps) <= mostSteps
	}
	if !isOneNumber(scale, zero) || !visit(x) || source == nil || !source.Shape.Same(x.Shape) {
		return nil
	}
	in := source.Node.Inputs
	return fixed.Builder{Builder: b}.Tabulated(in[0], func(own *graph.Builder, codes *graph.Value) *graph.Value {
		copies := map[*graph.Value]*graph.Value{}
		copyOf := func(v *graph.Value) *graph.Value {
			if number, ok := uniform(v); ok {
				return own.WithRank(own.Constant(tensor.Scalar(v.DType, number)), 1)
			}
			return copies[v]
		}
		copies[source] = own.Dequantize(codes, copyOf(in[1]), copyOf(in[2]))
		for _, n := range steps {
			inputs := make([]*graph.Value, len(n.Inputs))
			for i, input := range n.Inputs {
				inputs[i] = copyOf(input)
			}
			copies[n.Output()] = own.Node(n.Op, inputs...)[0]
		}
		return own.Quantize(copies[x], copyOf(scale), copyOf(zero))
	})
}

// softmaxOfCodes returns the codes of x, if that is a softmax of codes along a fixed axis.
func softmaxOfCodes(b *graph.Builder, x, scale, zero *graph.Value) *graph.Value {
	op, isSoftmax := graph.ProducedBy[graph.Softmax](x)
	if !isSoftmax || !isOneNumber(scale, zero) || !x.Shape[op.Axis].IsConst() {
		return nil
	}
	from, ok := uniformCodes(x.Node.Inputs[0])
	step, _ := uniform(scale)
	origin, _ := uniform(zero)
	const finestStep = 1.0 / (1 << 16)
	if !ok || step < finestStep {
		return nil
	}
	return fixed.Builder{
		Builder: b,
	}.Softmax(
		from.codes,
		op.Axis,
		from.step,
		step,
		fixed.CodesOf(zero.DType, int(origin)),
	)
}

func isOneNumber(values ...*graph.Value) bool {
	return !slices.ContainsFunc(values, func(v *graph.Value) bool { _, ok := uniform(v); return !ok })
}

// plainCodes are 8-bit codes with one scale and zero point.
type plainCodes struct {
	codes *graph.Value
	step  float64
	zero  int
}

// uniformCodes returns what v is a Dequantize of.
func uniformCodes(v *graph.Value) (_ plainCodes, ok bool) {
	if _, ok := graph.ProducedBy[graph.Dequantize](v); !ok {
		return plainCodes{}, false
	}
	in := v.Node.Inputs
	step, hasOneScale := uniform(in[1])
	zero, hasOneZero := uniform(in[2])
	return plainCodes{
			in[0],
			step,
			int(zero),
		}, hasOneScale && hasOneZero && isUsualScale(step) &&
			graph.IsCode(in[0].DType)
}
