package passes

import (
	"bytes"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// makeIntegerProducts turns each Conv and MatMul of dequantised codes and weights into one of the codes themselves,
// and keeps what only moves or picks elements on codes too. The weights that are left over become floats.
func makeIntegerProducts(c *Config, g *graph.Graph) error {
	if !slices.ContainsFunc(g.Nodes, isQuantization) {
		return nil
	}
	origins := map[*graph.Node][]string{}
	err := rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) *graph.Value {
		in := v.Node.Inputs
		if y := blockProduct(c, b, v.Node); y != nil {
			origins[y.Node] = v.Node.Sources
			return y
		}
		if v.Node.Info().Product {
			if sums, scale := integerProduct(b, v.Node.Op, in[0], in[1]); sums != nil {
				origins[sums.Node] = v.Node.Sources
				return b.Mul(b.Cast(sums, tensor.Float32), scale)
			}
		}
		switch op := v.Node.Op.(type) {
		case graph.Quantize:
			return quantizeEarlier(b, in[0], in[1], in[2])
		case graph.Gather:
			if table, ok := codesOf(b, in[0]); ok && table.isUniform() && isConstant(table.codes) {
				return b.Dequantize(b.Node(op, table.codes, in[1])[0], table.scale, table.zero)
			}
		}
		return folded(c, b, v) // so that what follows sees its scales and zero points as constants
	})
	if err != nil {
		return err
	}
	// A kernel goes by its first source, which should be the layer and not a Dequantize ahead of it.
	for n, sources := range origins {
		n.Sources = graph.Union(sources, n.Sources)
	}
	return rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) *graph.Value {
		switch op := v.Node.Op.(type) {
		case graph.Dequantize, graph.Unblock:
			if isFoldable(v.Node) {
				return op.(graph.Composite).Expand(b, v.Node.Inputs)[0]
			}
		}
		return folded(c, b, v)
	})
}

func isQuantization(n *graph.Node) bool { return n.Info().Quantizing }

// quantized is the inputs of a Dequantize.
type quantized struct{ codes, scale, zero *graph.Value }

func (q quantized) isUniform() bool { return isSingle(q.scale) && isSingle(q.zero) }

// codesOf returns the 8-bit codes that v is a Dequantize of, or views of one.
func codesOf(b *graph.Builder, v *graph.Value) (q quantized, ok bool) {
	if _, ok := graph.ProducedBy[graph.Dequantize](v); ok {
		in := v.Node.Inputs
		return quantized{in[0], in[1], in[2]}, graph.IsCode(in[0].DType)
	}
	view, isView := graph.ProducedBy[graph.View](v)
	if !isView {
		return q, false
	}
	if q, ok = codesOf(b, v.Node.Inputs[0]); !ok {
		return q, false
	}
	scale := viewParameter(b, view, q.scale, q.codes.Shape, v.Rank())
	zero := viewParameter(b, view, q.zero, q.codes.Shape, v.Rank())
	if scale == nil || zero == nil {
		return q, false
	}
	return quantized{b.Node(view, q.codes)[0], scale, zero}, true
}

// viewParameter returns the scale or zero point that fits a view of codes of that shape, or nil.
func viewParameter(
	b *graph.Builder, view graph.View, parameter *graph.Value, shape sym.Shape, rank int,
) *graph.Value {
	if isSingle(parameter) {
		return b.WithRank(b.Reshape(parameter, nil), rank)
	}
	layout, ok := view.Apply(sym.RowMajor(parameter.Shape).Broadcast(shape))
	if !ok || !isConstant(parameter) {
		return nil
	}
	for axis, stride := range layout.Strides {
		if sym.Same(stride, 0) {
			layout = layout.Narrowed(axis, sym.Of(0), sym.Of(1))
		}
	}
	if !sym.Dims(layout.Shape, layout.Strides, layout.Offset).IsConst() {
		return nil
	}
	return b.Constant(layout.Select(parameter.Constant()))
}

const (
	// deepestSum is how many products of two centred codes always fit an int32.
	deepestSum = math.MaxInt32 / (255 * 255)
	// Groups with fewer channels than this are left to the float kernels, which have better forms for them.
	fewestGroupChannels = 4
)

// integerProduct returns a product as sums and their scale, if it has that form and an integer kernel takes it.
func integerProduct(b *graph.Builder, op graph.Op, input, weights *graph.Value) (sums, scale *graph.Value) {
	w, ok := codesOf(b, weights)
	if !ok || !isConstant(w.codes) {
		return nil, nil
	}
	x, ok := codesOf(b, input)
	if !ok {
		return nil, nil
	}
	last := weights.Rank() - 1
	filterAxis, resultAxis, scalesFit := last, last, sym.Same(x.scale.Shape[last], 1)
	conv, isConv := op.(graph.Conv)
	if isConv {
		filterAxis, resultAxis, scalesFit = 0, 1, sym.Same(x.scale.Shape[1:].Count(), 1)
	}
	shape := w.codes.Constant().Shape
	if !scalesFit || !sym.Same(w.scale.Count(), w.scale.Shape[filterAxis]) ||
		shape.Count() > deepestSum*shape[filterAxis] {
		return nil, nil
	}
	sums = b.Node(graph.Centered{Product: op}, x.codes, w.codes, x.zero, w.zero)[0]
	family := kind.Of(sums.Node)
	if !family.IsTuned() || family == kind.Convolution && conv.Groups > 1 && shape[1] < fewestGroupChannels {
		return nil, nil
	}
	perFilter := b.Reshape(w.scale, sym.Ones(sums.Rank()).With(resultAxis, w.scale.Count()))
	return sums, b.Mul(x.scale, perFilter)
}

// blockProduct returns a MatMul by constant weights in blocks as one node, if a kernel takes it.
func blockProduct(c *Config, b *graph.Builder, n *graph.Node) *graph.Value {
	if _, isMatMul := n.Op.(graph.MatMul); !isMatMul || c.Decider != nil && c.Decider.Target.Device != nil {
		return nil
	}
	x, w := n.Inputs[0], n.Inputs[1]
	matrix, depthAxis := unreshaped(w), 0
	if !w.Shape[w.Rank()-2:].Same(matrix.Shape) || !kind.IsTuned(n) {
		return nil
	}
	if op, ok := graph.ProducedBy[graph.Transpose](matrix); ok {
		matrix, depthAxis = matrix.Node.Inputs[0], op.Perm[0]
	}
	op, ok := graph.ProducedBy[graph.Unblock](matrix)
	if !ok || op.DepthAxis != depthAxis || op.Size*op.Bits%32 != 0 || op.Size > 2*op.Depth+256 ||
		!isFoldable(matrix.Node) {
		return nil
	}
	return b.Node(graph.BlockProduct(op), append([]*graph.Value{x}, matrix.Node.Inputs...)...)[0]
}

// quantizeEarlier moves a Quantize ahead of what only rearranges elements or picks the greatest, where it can join an
// epilogue or cancel a Dequantize. It returns nil if it cannot move.
func quantizeEarlier(b *graph.Builder, x, scale, zero *graph.Value) *graph.Value {
	step, ok := uniform(scale)
	if !ok || !isUsualScale(step) || !isSingle(scale) || !isSingle(zero) || x.Node == nil {
		return nil
	}
	scale, zero = b.Reshape(scale, nil), b.Reshape(zero, nil)
	in := x.Node.Inputs
	switch op := x.Node.Op.(type) {
	case graph.Dequantize:
		if isSameNumber(in[1], scale) && isSameNumber(in[2], zero) {
			return in[0]
		}
		return nil
	case graph.Pool:
		if op.Kind != graph.Max || len(op.Size) > 2 || !graph.IsCode(zero.DType) {
			return nil
		}
	default:
		if !x.Node.Info().Rearranges {
			return nil
		}
	}
	if x.Uses() > 1 {
		return nil
	}
	codes := make([]*graph.Value, len(in))
	for i, part := range in {
		if codes[i] = quantizeEarlier(b, part, scale, zero); codes[i] == nil {
			codes[i] = b.Quantize(part, scale, zero)
		}
	}
	return b.Node(x.Node.Op, codes...)[0]
}

// isUsualScale reports whether a scale is positive, and far from where float32 overflows or loses precision.
func isUsualScale(scale float64) bool { return scale > 1/maxFactor && scale < maxFactor }

func isSameNumber(x, y *graph.Value) bool {
	return isConstant(x) && isConstant(y) && x.DType == y.DType && bytes.Equal(x.Constant().Data, y.Constant().Data)
}
