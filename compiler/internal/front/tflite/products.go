package tflite

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/fixed"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("CONV_2D", asStored, func(o *op) value {
		const activationField, dilationsField = 3, 4
		return o.convolve(o.channelsFirst, o.options.window(dilationsField), o.activationAt(activationField))
	})
	define("DEPTHWISE_CONV_2D", asStored, func(o *op) value {
		const activationField, dilationsField = 4, 5
		filtersFirst := func(w value) value { return o.Transpose(w, 3, 0, 1, 2) }
		return o.convolve(filtersFirst, o.options.window(dilationsField), o.activationAt(activationField))
	})
	define("CONV_3D", reals, convolve3D)
	define("TRANSPOSE_CONV", asStored, transposeConvolve)
	define("FULLY_CONNECTED", asStored, fullyConnected)
	define("BATCH_MATMUL", asStored, batchMatMul)
}

// window reads the padding and the strides, which come first, and the dilations unless their field is 0.
func (t table) window(dilationsField int) ops.Window {
	w := ops.Window{Padding: t.padding(), Strides: []int{t.int(2), t.int(1)}}
	if dilationsField > 0 {
		w.Dilations = []int{t.intOr(dilationsField+1, 1), t.intOr(dilationsField, 1)}
	}
	return w
}

func (t table) padding() ops.Padding { return []ops.Padding{ops.SameUpper, ops.Valid}[t.enum(0)] }

// A factor is one side of a product, with its tensor.
type factor struct {
	value
	*declared
}

func (o *op) factor(i int) factor { return factor{o.args[i], o.inputs[i]} }

// viewed returns the weights and their zero points as a view has them.
func (o *op) viewed(w factor, view func(value) value) (codes, zeros value) {
	_, zeros = o.parameters(w.declared)
	if slices.Min(w.zeros) == slices.Max(w.zeros) {
		return view(w.value), o.Integer(w.dtype, w.zero())
	}
	return view(w.value), view(zeros)
}

// factorsOf returns what takes the sums of a product to steps of a scale. Its filters lie along an axis of the sums.
func factorsOf(x, w *declared, scale float64, sums value, axis int) fixed.Factors {
	if len(w.scales) == 1 {
		return fixed.Factor(x.scale() * w.scale() / scale)
	}
	f := fixed.Factors{Shape: slices.Repeat(tensor.Shape{1}, sums.Rank()).With(axis, len(w.scales))}
	for _, step := range w.scales {
		f.List = append(f.List, fixed.MultiplierOf(x.scale()*step/scale))
	}
	return f
}

// requantized adds the bias, which may be nil, to a layer's sums, and gives the codes of its result.
func (o *op) requantized(sums, bias value, axis int, f fixed.Factors, a activation) value {
	if bias != nil {
		sums = o.AddWithin(sums, o.Along(o.Cast(bias, sums.DType), axis, sums.Rank()))
	}
	return o.fixed.ToCodes(sums, f, o.codesWithin(a.bounds()))
}

// hybrid returns floats as a layer with quantised weights sees them: rounded to 8 bits, with a scale for each index of
// the axes before one.
func (o *op) hybrid(x value, weights *declared, axis int, isAsymmetric bool) value {
	if !weights.isQuantized() {
		return x
	}
	axes, origin := ops.AxesFrom(axis, x.Rank()), o.Scalar(x, 0)
	low, high := o.Smaller(o.Reduce(graph.Min, x, axes...), origin), o.Relu(o.Reduce(graph.Max, x, axes...))
	step := o.Div(o.Apply(graph.Maximum, o.Apply(graph.Neg, low), high), o.Scalar(x, math.MaxInt8))
	if isAsymmetric {
		step = o.Div(o.Sub(high, low), o.Scalar(x, math.MaxUint8))
	}
	step, zero := o.KeepWhere(o.Less(origin, step), step, 1), o.Integer(tensor.Int8, 0)
	if isAsymmetric {
		zero = o.Saturate(o.Sub(o.Scalar(x, math.MinInt8), o.Div(low, step)), tensor.Int8)
	}
	return o.Dequantize(o.Quantize(x, step, zero), step, zero)
}

func (o *op) convolve(filtersFirst func(value) value, window ops.Window, a activation) value {
	x, w, bias := o.channelsFirst(o.args[0]), o.factor(1), o.optional(2)
	c := ops.Convolution{Window: window, Groups: x.Shape[1].Fix() / filtersFirst(w.value).Shape[1].Fix()}
	if !o.inputs[0].isQuantized() {
		x = o.hybrid(x, w.declared, 1, len(w.scales) > 1 || o.name != "CONV_2D")
		return o.channelsLast(o.activated(o.Conv(x, filtersFirst(o.real(w.value, w.declared)), bias, c), a))
	}
	codes, zeros := o.viewed(w, filtersFirst)
	x, conv := o.Placed(x, codes, c, o.Integer(x.DType, o.inputs[0].zero()))
	sums := o.fixed.Sums(conv, x, o.inputs[0].zero(), codes, zeros)
	return o.channelsLast(
		o.requantized(sums, bias, 1, factorsOf(o.inputs[0], w.declared, o.outputs[0].scale(), sums, 1), a),
	)
}

func convolve3D(o *op) value {
	const activationField = 4
	t := o.options
	window := ops.Window{
		Padding: t.padding(), Strides: []int{t.int(1), t.int(3), t.int(2)},
		Dilations: []int{t.intOr(5, 1), t.intOr(7, 1), t.intOr(6, 1)},
	}
	x, w := o.channelsFirst(o.args[0]), o.Transpose(o.args[1], 4, 3, 0, 1, 2)
	y := o.Conv(x, w, o.optional(2), ops.Convolution{Window: window, Groups: 1})
	return o.channelsLast(o.activated(y, o.activationAt(activationField)))
}

func transposeConvolve(o *op) value {
	const activationField = 3
	x, w, bias := o.channelsFirst(o.args[2]), o.factor(1), o.optional(3)
	window, extents, a := o.options.window(0), o.list(0)[1:3], o.activationAt(activationField)
	// The padding is that of the convolution which would go the other way.
	pads, extra := make([]int, 4), make([]int, 2)
	for axis, stride := range window.Strides {
		size := w.shape[1+axis]
		if window.Padding == ops.SameUpper {
			pads[axis] = max((ops.CeilDiv(extents[axis], stride)-1)*stride+size-extents[axis], 0) / 2
		}
		rest := (x.Shape[2+axis].Fix()-1)*stride + size - pads[axis] - extents[axis]
		pads[2+axis], extra[axis] = max(rest, 0), max(-rest, 0)
	}
	if o.inputs[2].isQuantized() {
		return o.channelsLast(o.transposeConvolveCodes(x, window.Strides, pads, extents, a))
	}
	window.Padding, window.Pads = ops.Explicit, pads
	c := ops.TransposedConvolution{Convolution: ops.Convolution{Window: window, Groups: 1}, OutputPadding: extra}
	filters := o.Transpose(o.real(w.value, w.declared), 3, 0, 1, 2)
	return o.channelsLast(o.activated(o.ConvTranspose(o.hybrid(x, w.declared, 1, true), filters, bias, c), a))
}

// transposeConvolveCodes computes each phase of the result as further channels of a plain convolution.
func (o *op) transposeConvolveCodes(x value, strides, starts, extents []int, a activation) value {
	w, bias := o.factor(1), o.optional(3)
	filters, phases := w.shape[0], strides[0]*strides[1]
	window := graph.NewWindow(ops.CeilDiv(w.shape[1], strides[0]), ops.CeilDiv(w.shape[2], strides[1]))
	fill := sym.Dims(0, window.Size[0]*strides[0]-w.shape[1], window.Size[1]*strides[1]-w.shape[2], 0)
	zero := o.Integer(w.dtype, w.zero())
	codes := o.Pad(w.value, sym.Dims(0, 0, 0, 0), fill, zero)
	codes = o.Transpose(o.Shaped(codes, filters, window.Size[0], strides[0], window.Size[1], strides[1], w.shape[3]),
		2, 4, 0, 5, 1, 3)
	codes = o.Reverse(o.Reverse(o.Shaped(codes, phases*filters, w.shape[3], window.Size[0], window.Size[1]), 2), 3)
	for axis, size := range window.Size {
		places := ops.CeilDiv(starts[axis]+extents[axis], strides[axis])
		window.Before[axis], window.After[axis] = size-1, max(places-x.Shape[2+axis].Fix(), 0)
	}
	sums := o.fixed.Sums(graph.Conv{Window: window, Groups: 1}, x, o.inputs[2].zero(), codes, zero)
	repeated := *w.declared
	if len(w.scales) > 1 {
		repeated.scales = slices.Repeat(w.scales, phases)
	}
	if bias != nil {
		bias = o.Tile(bias, 0, sym.Of(phases))
	}
	y := o.requantized(sums, bias, 1, factorsOf(o.inputs[2], &repeated, o.outputs[0].scale(), sums, 1), a)
	height, width := y.Shape[2], y.Shape[3]
	y = o.Transpose(o.Shaped(y, y.Shape[0], strides[0], strides[1], filters, height, width), 0, 3, 4, 1, 5, 2)
	y = o.Shaped(y, y.Shape[0], filters, sym.Mul(height, strides[0]), sym.Mul(width, strides[1]))
	return o.Part(o.Part(y, 2, starts[0], extents[0]), 3, starts[1], extents[1])
}

func (o *op) transposed(matrix value) value {
	return o.MoveAxis(matrix, matrix.Rank()-1, matrix.Rank()-2)
}

// project multiplies rows of floats by weights [outputs, inputs], which may be quantised.
func (o *op) project(rows value, w factor, isAsymmetric bool) value {
	return o.MatMul(o.hybrid(rows, w.declared, 1, isAsymmetric), o.transposed(o.real(w.value, w.declared)))
}

// projectCodes is project for rows of codes, and gives the sums.
func (o *op) projectCodes(rows, w factor) value {
	codes, zeros := o.viewed(w, o.transposed)
	return o.fixed.Sums(graph.MatMul{}, rows.value, rows.zero(), codes, zeros)
}

func fullyConnected(o *op) value {
	const activationField, formatField, keepsAxesField, asymmetricField = 0, 1, 2, 3
	x, w, bias, a := o.factor(0), o.factor(1), o.optional(2), o.activationAt(activationField)
	depth := w.Shape[1]
	if o.options.flag(formatField) || !ops.Divides(depth, x.Count()) {
		graph.Failf("its weights %v are shuffled, or do not fit %v", w.Type, x.Type)
	}
	rows := factor{o.Shaped(x.value, sym.Div(x.Count(), depth), depth), x.declared}
	var y value
	if x.isQuantized() {
		sums := o.projectCodes(rows, w)
		f := factorsOf(x.declared, w.declared, o.outputs[0].scale(), sums, 1)
		f.Rounding = fixed.TiesAway // as in LiteRT, whose other layers round twice
		y = o.requantized(sums, bias, 1, f, a)
	} else {
		y = o.activated(o.Plus(o.project(rows.value, w, o.options.flag(asymmetricField)), bias), a)
	}
	if o.options.flag(keepsAxesField) {
		return o.Reshape(y, x.Shape.With(x.Rank()-1, y.Shape[1]))
	}
	return y
}

func batchMatMul(o *op) value {
	const leftField, rightField, asymmetricField = 0, 1, 2
	rank := max(o.args[0].Rank(), o.args[1].Rank())
	view := func(field int) func(value) value {
		return func(x value) value {
			if o.options.flag(field) {
				x = o.transposed(x)
			}
			return o.WithRank(x, rank)
		}
	}
	x, w := view(leftField)(o.args[0]), o.factor(1)
	if !o.inputs[0].isQuantized() {
		x = o.hybrid(x, w.declared, rank-1, o.options.flag(asymmetricField))
		return o.MatMul(x, view(rightField)(o.real(w.value, w.declared)))
	}
	codes, zeros := o.viewed(w, view(rightField))
	sums := o.fixed.Sums(graph.MatMul{}, x, o.inputs[0].zero(), codes, zeros)
	if o.outputs[0].dtype == tensor.Int32 {
		return sums
	}
	return o.requantized(sums, nil, 0, factorsOf(o.inputs[0], w.declared, o.outputs[0].scale(), sums, rank-1), linear)
}
