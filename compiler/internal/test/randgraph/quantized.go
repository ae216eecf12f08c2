package randgraph

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// quantizedFamily is layers between Quantize and Dequantize. Every scale is a power of two, so nothing but a Quantize
// rounds, and its ties must go the right way.
func quantizedFamily(g *generator) []*graph.Value {
	channels := pick(g, 3, g.extent(40), 16*g.between(1, 3))
	batch := pick(g, 1, 1, 2)
	spatial := g.shape(pick(g, 2, 2, 2, 1), pick(g, 60, 400, 1200))
	shape := sym.Dims(g.openBatch(batch), channels, g.open(spatial...))
	x := g.chain(g.input(tensor.Float32, shape), g.between(1, 3),
		quantizedConv, quantizedConv, quantizedResidual, quantizedBranches, quantizedPool)
	x = g.chain(x, pick(g, 0, 0, 1, 2), quantizedMatMul)
	switch g.random.IntN(4) {
	case 0:
		x = g.requantized(x).Node.Inputs[0]
	case 1:
		x = g.take(x, integerSums)
	}
	return g.outputs(x)
}

func (g *generator) codeType() tensor.DType { return pick(g, tensor.Uint8, tensor.Int8) }

// codes returns a tensor of codes that lie within spread of the middle of their type.
func (g *generator) codes(dtype tensor.DType, shape tensor.Shape, spread int) *tensor.Tensor {
	low, high := graph.CodeRange(dtype)
	t := tensor.New(dtype, shape)
	for i := range t.Count() {
		t.SetInt(i, int64(min(int(low)+128+g.between(-spread, spread), int(high))))
	}
	return t
}

// powerAbove returns a power of two that no element of x exceeds in size.
func (g *generator) powerAbove(x *graph.Value) float64 {
	contents, largest := g.evaluate(x), 0x1p-6
	for i := range contents.Count() {
		largest = max(largest, math.Abs(contents.Float(i)))
	}
	return math.Exp2(math.Ceil(math.Log2(largest)))
}

// withinReach does what rescale would, by a power of two.
func (g *generator) withinReach(x *graph.Value) *graph.Value {
	if power := g.powerAbove(x); power > 8 {
		return g.Mul(x, g.Scalar(x, 4/power))
	}
	return x
}

// requantized rounds x to codes that cover most of its range.
func (g *generator) requantized(x *graph.Value) *graph.Value {
	if _, ok := graph.ProducedBy[graph.Dequantize](x); ok && !g.oneIn(4) {
		return x
	}
	dtype := g.codeType()
	low, _ := graph.CodeRange(dtype)
	scale := g.Scalar(x, g.powerAbove(x)/pick(g, 128.0, 256))
	zero := g.Constant(pick(g, tensor.Scalar(dtype, low), g.codes(dtype, nil, 100)))
	return g.Dequantize(g.Quantize(x, scale, zero), scale, zero)
}

// quantizedWeight has parameters for the whole, or for each position along the axis of filters.
func (g *generator) quantizedWeight(shape tensor.Shape, axis int) *graph.Value {
	dtype := g.codeType()
	each := slices.Repeat(tensor.Shape{1}, len(shape)).With(axis, pick(g, 1, shape[axis], shape[axis]))
	scale := tensor.New(tensor.Float32, each)
	for i := range scale.Count() {
		growthBits := math.Round(math.Log2(float64(shape.Count()/shape[axis])) / 2)
		scale.SetFloat(i, math.Exp2(-growthBits-float64(g.between(6, 7))))
	}
	codes := g.Constant(g.codes(dtype, shape, 128))
	return g.Dequantize(codes, g.Constant(scale), g.Constant(g.codes(dtype, each, pick(g, 0, 0, 8))))
}

// quantizedEpilogue may add a bias along an axis, and an activation.
func (g *generator) quantizedEpilogue(y *graph.Value, axis int) *graph.Value {
	if !g.oneIn(4) {
		each := slices.Repeat(tensor.Shape{1}, y.Rank()).With(axis, y.Shape[axis].Fix())
		bias := g.Cast(g.Constant(g.codes(tensor.Int8, each, 128)), tensor.Int32)
		y = g.Add(y, g.Dequantize(bias, g.Scalar(y, 0x1p-8), g.Constant(tensor.Scalar(tensor.Int32, 0))))
	}
	if g.oneIn(2) {
		y = g.Apply(graph.Maximum, y, g.Scalar(y, pick(g, 0, 0, -0.25)))
	}
	if g.oneIn(4) {
		y = g.Apply(graph.Minimum, y, g.Scalar(y, pick(g, 0.75, 6)))
	}
	if g.oneIn(6) {
		y = g.Mul(y, g.Scalar(y, pick(g, 0.5, -1)))
	}
	return g.withinReach(y)
}

func (g *generator) quantizedConvolve(x *graph.Value, op graph.Conv, filters int) *graph.Value {
	w := g.quantizedWeight(slices.Concat(tensor.Shape{filters, channelsOf(x) / op.Groups}, op.Size), 0)
	y := g.Node(op, x, w)[0]
	if count(y) > maxElements || count(y)*w.Shape[1:].Count().Fix() > maxProducts {
		return nil
	}
	return g.quantizedEpilogue(y, 1)
}

func quantizedConv(g *generator, x *graph.Value) *graph.Value {
	channels := channelsOf(x)
	op := graph.Conv{Window: g.window(x), Groups: pick(g, 1, 1, 1, channels, g.divisor(channels))}
	filters := op.Groups * pick(g, g.extent(max(1, 40/op.Groups)), max(1, 32/op.Groups))
	if op.Groups == channels {
		filters = channels
	}
	return g.quantizedConvolve(g.requantized(x), op, filters)
}

// quantizedSameConv keeps x's shape.
func (g *generator) quantizedSameConv(x *graph.Value) *graph.Value {
	size := pick(g, 1, 3, 3)
	w := graph.NewWindow(slices.Repeat([]int{size}, x.Rank()-2)...)
	for axis := range w.Size {
		w.Before[axis], w.After[axis] = size/2, size/2
	}
	return g.quantizedConvolve(x, graph.Conv{Window: w, Groups: pick(g, 1, 1, channelsOf(x))}, channelsOf(x))
}

func quantizedResidual(g *generator, x *graph.Value) *graph.Value {
	x = g.requantized(x)
	y, shortcut := g.quantizedSameConv(x), pick(g, x, x, g.quantizedSameConv(x))
	if y == nil || shortcut == nil {
		return nil
	}
	return g.quantizedEpilogue(g.Add(pick(g, y, g.requantized(y)), g.requantized(shortcut)), 1)
}

func quantizedBranches(g *generator, x *graph.Value) *graph.Value {
	x = g.requantized(x)
	y := g.quantizedSameConv(x)
	if y == nil {
		return nil
	}
	return g.withinReach(g.Concat(1, pick(g, y, g.requantized(y)), x))
}

func quantizedPool(g *generator, x *graph.Value) *graph.Value {
	x = g.requantized(x)
	scale, zero := x.Node.Inputs[1], x.Node.Inputs[2]
	y := g.Node(graph.Pool{Window: g.window(x), Kind: graph.Max}, x)[0]
	return g.withinReach(g.Dequantize(g.Quantize(y, scale, zero), scale, zero))
}

func quantizedMatMul(g *generator, x *graph.Value) *graph.Value {
	x = g.requantized(x)
	if g.oneIn(2) {
		x = g.Transpose(x, g.random.Perm(x.Rank())...)
	}
	depth, isConst := x.Shape[x.Rank()-1].Const()
	if !isConst {
		return nil
	}
	columns := g.extent(max(1, min(100, maxElements*depth/count(x))))
	plain := g.quantizedWeight(tensor.Shape{depth, columns}, 1)
	w := pick(g, plain, g.Transpose(g.quantizedWeight(tensor.Shape{columns, depth}, 0), 1, 0))
	return g.quantizedEpilogue(g.MatMul(x, w), x.Rank()-1)
}

// integerSums is ConvInteger, with a zero point that is known only at run time.
func integerSums(g *generator, x *graph.Value) *graph.Value {
	if !hasChannels(x) {
		return nil
	}
	op := graph.Conv{Window: g.window(x), Groups: pick(g, 1, 1, channelsOf(x))}
	shape := slices.Concat(tensor.Shape{op.Groups * g.extent(max(1, 24/op.Groups)), channelsOf(x) / op.Groups}, op.Size)
	if count(x)*shape.Count()/channelsOf(x) > maxProducts {
		return nil
	}
	codes, dtype, ones := g.requantized(x).Node.Inputs[0], g.codeType(), sym.Ones(x.Rank())
	zero := g.inputOf(ones, func(shape tensor.Shape, _ func(sym.Int) int) *tensor.Tensor {
		return g.codes(codes.DType, shape, 128)
	})
	return g.Node(graph.Centered{Product: op}, codes, g.Constant(g.codes(dtype, shape, 128)),
		zero, g.Constant(g.codes(dtype, ones.Fix(), pick(g, 0, 128))))[0]
}
