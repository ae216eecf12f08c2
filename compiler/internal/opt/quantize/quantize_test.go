package quantize

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func residualProfile(t *testing.T) string {
	return stored(t, record(t, residualNet(16), DefaultBins, noise(1, plain, 16, 3, 6, 6)))
}

func reasons(q *Quantizer) map[string]string {
	found := map[string]string{}
	for _, l := range q.Layers() {
		found[l.Node] = l.WhyFloat
	}
	return found
}

func TestEverySchemaAtAnotherBatchSize(t *testing.T) {
	profile, g, x := residualProfile(t), residualNet(2), noise(1, plain, 2, 3, 6, 6)
	for _, schema := range Schemas {
		for _, perTensor := range []bool{false, true} {
			converted, q := convert(t, g, Config{
				Profile: profile, Schema: schema, PerTensorConv: perTensor, PerTensorMatMul: perTensor,
				RequireInt8: true,
			})
			assert.Equal(t, map[string]string{"stem": "", "grouped": "", "head": ""}, reasons(q))
			loss := lossOn(t, x, converted, g)
			assert.True(t, loss > 1e-3 && loss < 0.06, "%s loses %v", schema, loss)
			for _, n := range nodesOf[graph.Dequantize](converted) {
				steps := n.Inputs[1].Constant()
				if n.Inputs[0].Constant() != nil {
					assert.Equal(t, perTensor, steps.Count() == 1)
				}
				fraction, _ := math.Frexp(steps.Float(0))
				assert.Equal(t, schema == PowerOfTwo, fraction == 0.5)
			}
		}
	}
}

// Glow's offset is the zero less 128.
func TestSchemasFitAsGlowsDo(t *testing.T) {
	for _, c := range []struct {
		schema                Schema
		low, high, step, zero float64
	}{
		{Asymmetric, -1, 4.1, 0.02, 50},
		{Asymmetric, 2, 5.1, 0.02, 0},
		{Asymmetric, -5.1, -2, 0.02, 255},
		{Asymmetric, 0, 0, 0.1, 0},
		{Symmetric, -1, 12.7, 0.1, 128},
		{Symmetric, 0, 12.7, 0.1, 128},
		{Symmetric, -12.8, 1, 0.1, 128},
		{SymmetricWithUint8, 1, 25.5, 0.1, 0},
		{SymmetricWithUint8, -1, 12.7, 0.1, 128},
		{PowerOfTwo, -1, 12.7, 0.125, 128},
	} {
		g := c.schema.fit(c.low, c.high)
		assert.InDelta(t, c.step, g.step, 1e-7, "%+v", c)
		assert.Equal(t, c.zero, g.zero, "%+v", c)
	}
}

func TestResidualSumReadsCodesUnlessItIsKept(t *testing.T) {
	profile := residualProfile(t)
	readsCodes := func(keep ...string) bool {
		converted, _ := convert(t, residualNet(1), Config{Profile: profile, KeepFloat: keep})
		at := slices.IndexFunc(converted.Nodes, func(n *graph.Node) bool { return n.Output().Name == "sum_out" })
		_, ok := graph.ProducedBy[graph.Dequantize](converted.Nodes[at].Inputs[1])
		return ok
	}
	assert.True(t, readsCodes())
	assert.False(t, readsCodes("Add", "Div"))
}

func TestKeepingNodes(t *testing.T) {
	profile, g, x := residualProfile(t), residualNet(1), noise(1, plain, 1, 3, 6, 6)
	const asked = "that was asked for"
	for request, want := range map[string]map[string]string{
		"Convolution":    {"stem": asked, "grouped": asked, "head": ""},
		"fullyconnected": {"stem": "", "grouped": "", "head": asked},
		"stem":           {"stem": asked, "grouped": "", "head": ""},
		"*d":             {"stem": "", "grouped": asked, "head": asked},
	} {
		_, q := convert(t, g, Config{Profile: profile, KeepFloat: []string{request}, RequireInt8: true})
		assert.Equal(t, want, reasons(q), request)
	}
	untouched, _ := convert(t, g, Config{Profile: profile, KeepFloat: []string{"Conv", "MatMul"}})
	assert.Zero(t, lossOn(t, x, untouched, g))

	_, _, err := tryConvert(t, g, Config{Profile: profile, KeepFloat: []string{"Convolutoin"}})
	assert.ErrorContains(t, err, `did you mean "Convolution"?`)
}

func TestLayersThatStayFloatSayWhy(t *testing.T) {
	n := newNet()
	x := n.input(4, 4)
	square := n.node("square", func() *graph.Value { return n.MatMul(x, x) })
	left := n.node("left", func() *graph.Value { return n.MatMul(n.weight("w", 4, 4), square) })
	masked := n.node("masked", func() *graph.Value {
		return n.MatMul(x, n.Constant(tensor.Of(tensor.Shape{4, 1}, []float32{1, 2, 3, float32(math.Inf(-1))})))
	})
	g := n.finish(n.dense("dense", left, 3), masked)
	config := Config{Profile: stored(t, record(t, g, 10, noise(1, plain, 4, 4)))}
	_, q := convert(t, g, config)
	assert.Equal(t, map[string]string{
		"square": "it multiplies two computed tensors", "left": "its weights are the left operand",
		"masked": "its weights hold NaN or infinity", "dense": "",
	}, reasons(q))
	config.RequireInt8 = true
	_, _, err := tryConvert(t, g, config)
	assert.ErrorContains(t, err, `3 of 4 layers cannot be quantised: node "square"`)
}

func denseNet(rows, depth, columns int) *graph.Graph {
	n := newNet()
	return n.finish(n.dense("dense", n.input(rows, depth), columns))
}

func withoutChannels(p *Profile) *Profile {
	for _, r := range p.Tensors {
		r.Channels = nil
	}
	return p
}

func TestEstimatedLossIsNearTheMeasuredOne(t *testing.T) {
	g, x := denseNet(256, 64, 32), noise(1, plain, 256, 64)
	converted, q := convert(t, g, Config{Profile: stored(t, record(t, g, DefaultBins, x))})
	assert.InEpsilon(t, lossOn(t, x, converted, g), q.Layers()[0].Loss, 0.1)
}

func TestWideChannelsAreEvenedOut(t *testing.T) {
	g := denseNet(256, 64, 32)
	// One channel has an outlier in a few rows, which the comparison leaves out.
	spiked := noise(1, func(i int, x float64) float64 { return x + 100*float64(1-min(i%(64*128), 1)) }, 256, 64)
	x := noise(2, plain, 256, 64)
	even, _ := convert(t, g, Config{Profile: stored(t, record(t, g, 10, spiked))})
	uneven, _ := convert(t, g, Config{Profile: stored(t, withoutChannels(record(t, g, 10, spiked)))})
	assert.Less(t, lossOn(t, x, even, g), lossOn(t, x, uneven, g)/2)
}

func TestMeanErrorIsTakenOff(t *testing.T) {
	g := denseNet(64, 256, 32)
	x := noise(1, func(_ int, x float64) float64 { return 10 + x/4 }, 64, 256)
	corrected, _ := convert(t, g, Config{Profile: stored(t, record(t, g, 10, x))})
	biased, _ := convert(t, g, Config{Profile: stored(t, withoutChannels(record(t, g, 10, x)))})
	assert.Less(t, lossOn(t, x, corrected, g), lossOn(t, x, biased, g)/2)
}

func TestBalanceCancelsAWindowsErrors(t *testing.T) {
	codes, errors := []int8{5, 5, 5, -127}, []float64{0.4, 0.45, 0.3, 0.1}
	balance(codes, errors)
	assert.Equal(t, []int8{5, 4, 5, -127}, codes)
	assert.InDeltaSlice(t, []float64{0.4, -0.55, 0.3, 0.1}, errors, 1e-9)
}

func TestKLClipsALongTail(t *testing.T) {
	g := denseNet(2048, 16, 8)
	sample := noise(1, func(i int, x float64) float64 { return x + 30*float64(1-min(i, 1)) }, 2048, 16)
	profile, x := stored(t, withoutChannels(record(t, g, DefaultBins, sample))), noise(2, plain, 2048, 16)
	for _, schema := range []Schema{Asymmetric, Symmetric} {
		whole, _ := convert(t, g, Config{Profile: profile, Schema: schema})
		clipped, _ := convert(t, g, Config{Profile: profile, Schema: schema, KL: true})
		assert.Less(t, lossOn(t, x, clipped, g), lossOn(t, x, whole, g)/2, schema)
	}
}

func TestPaddingAndFunctionsAndUnnamedInputs(t *testing.T) {
	inner := newNet()
	x := inner.input(1, 6, 6, 3)
	inner.Sources = []string{"f/pad"}
	pad := graph.Pad{Before: sym.Ints(0, 1, 1, 0), After: sym.Ints(0, 0, 0, 0)}
	padded := inner.Node(pad, inner.Mul(x, x), inner.Scalar(x, 0))[0]
	body := inner.finish(inner.conv("f/conv", inner.Transpose(padded, 0, 3, 1, 2), 4, 1))
	n := newNet()
	g := n.finish(n.Node(graph.Call{Body: body}, n.input(1, 6, 6, 3))...)

	sample := noise(1, plain, 1, 6, 6, 3)
	profile := record(t, g, 10, sample)
	require.Equal(t, "f/conv:input0", profile.Tensors[1].Name)
	assert.Equal(t, 3, profile.Tensors[1].Channels.Axis)
	converted, _ := convert(t, g, Config{Profile: stored(t, profile)})
	_, isPaddedAfter := graph.ProducedBy[graph.Dequantize](nodesOf[graph.Pad](converted)[0].Inputs[0])
	assert.True(t, isPaddedAfter)
	assert.Less(t, lossOn(t, sample, converted, g), 0.02)
}

func tableNet() *graph.Graph {
	n := newNet()
	ids := n.Input("ids", sym.Type{DType: tensor.Int64, Shape: sym.Dims(3)})
	return n.finish(n.node("embed", func() *graph.Value { return n.Gather(n.weight("table", 2048, 32), 0, ids) }))
}

func TestEmbeddingsAreStoredAsCodes(t *testing.T) {
	g, ids := tableNet(), tensor.Of(tensor.Shape{3}, []int64{7, -1, 900})
	converted, _ := convert(t, g, Config{Profile: stored(t, record(t, g, 10, ids))})
	assert.Equal(t, tensor.Int8, nodesOf[graph.Gather](converted)[0].Inputs[0].DType)
	assert.InDelta(t, 0.005, lossOn(t, ids, converted, g), 0.004)
}

func TestAllShapesShareTheCodes(t *testing.T) {
	g := residualNet(1)
	first, q := convert(t, g, Config{Profile: residualProfile(t)})
	second := g.Clone()
	require.NoError(t, q.Apply(t.Context(), Subject{Graph: second}))
	codesOf := func(g *graph.Graph) *tensor.Tensor {
		return nodesOf[graph.MatMul](g)[0].Inputs[1].Node.Inputs[0].Constant()
	}
	assert.Same(t, codesOf(first), codesOf(second))
	assert.Len(t, q.Layers(), 3)
}

func TestHalfWeights(t *testing.T) {
	g, x := residualNet(1), noise(1, plain, 1, 3, 6, 6)
	for dtype, step := range map[tensor.DType]float64{tensor.Float16: 0x1p-11, tensor.BFloat16: 0x1p-8} {
		converted, _ := convert(t, g, Config{WeightType: dtype, KeepFloat: []string{"stem"}})
		convs := nodesOf[graph.Conv](converted)
		assert.Zero(t, convs[0].Inputs[1].Constant().Half)
		assert.Equal(t, dtype, convs[1].Inputs[1].Constant().Half)
		loss := lossOn(t, x, converted, g)
		assert.True(t, loss > step/10 && loss < 2*step, "%v loses %v", dtype, loss)
	}
}

func TestWeightsBeyondFloat16StayAsTheyAre(t *testing.T) {
	for _, size := range []float64{1e6, 1e-9} {
		n := newNet()
		weights := noise(1, func(_ int, x float64) float64 { return size * x }, 8, 8)
		g := n.finish(n.MatMul(n.input(2, 8), n.Constant(weights)))
		converted, _ := convert(t, g, Config{WeightType: tensor.Float16})
		assert.Zero(t, lossOn(t, noise(2, plain, 2, 8), converted, g))
	}
}

func TestHalfTable(t *testing.T) {
	g := tableNet()
	converted, _ := convert(t, g, Config{WeightType: tensor.BFloat16})
	assert.Equal(t, tensor.BFloat16, nodesOf[graph.Gather](converted)[0].Inputs[0].DType)
	assert.InDelta(t, 0.002, lossOn(t, tensor.Of(tensor.Shape{3}, []int64{7, -1, 900}), converted, g), 0.001)
}

func TestOnlyExactLosesNothing(t *testing.T) {
	n := newNet()
	exact := n.Constant(markHalf(noise(1, plain, 8, 8), tensor.Float16).AsWeights())
	g := n.finish(n.dense("dense", n.MatMul(n.input(2, 8), exact), 4))
	converted, _ := convert(t, g, Config{WeightType: tensor.Float16, OnlyExact: true})
	assert.Equal(t, tensor.Float16, nodesOf[graph.MatMul](converted)[0].Inputs[1].Constant().Half)
	assert.Zero(t, lossOn(t, noise(2, plain, 2, 8), converted, g))
}

func TestPairsOfCodesCannotSaturate(t *testing.T) {
	for _, channels := range []int{3, 4} {
		n := newNet()
		g := n.finish(n.conv("conv", n.input(1, channels, 4, 4), 64, 1))
		converted, _ := convert(t, g, Config{Profile: stored(t, record(t, g, 10, noise(1, plain, 1, channels, 4, 4)))})
		codes := tensor.Elements[int8](nodesOf[graph.Conv](converted)[0].Inputs[1].Node.Inputs[0].Constant())
		for filter := range slices.Chunk(codes, channels*9) {
			at := func(k int) int { return int(filter[k%channels*9+k/channels]) } // the kernels take channels innermost
			for k := 0; k+1 < len(filter); k += 2 - channels%2 {
				assert.LessOrEqual(t, max(at(k)+at(k+1), -at(k)-at(k+1)), 128)
			}
		}
	}
}
