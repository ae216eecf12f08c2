package quantize

import (
	"cmp"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

const nibbleBlock = 32

// inBlocks is a matrix of weights as codes with no zero point.
type inBlocks struct {
	graph.Blocks
	codes, scales *tensor.Tensor
}

// toBlocks rounds the weights of the matrix products that have such a form. Their inputs stay in float.
func (q *Quantizer) toBlocks(g *graph.Graph, layers []*layer) error {
	forms := map[*graph.Node]*layer{}
	for _, l := range layers {
		if l.form == ByteWeights || l.form == NibbleWeights {
			forms[l.node] = l
		}
	}
	if len(forms) == 0 {
		return nil
	}
	return g.Rewrite(nil, func(b *graph.Builder, n *graph.Node) []*graph.Value {
		l := forms[n]
		if l == nil {
			return nil
		}
		w := filtersOf(l)
		r := q.blocks.get(
			w.Tensor,
			l.form.String(),
			func() *inBlocks { return w.roundInBlocks(l.form, q.importance(l)) },
		)
		codes := b.Constant(r.codes)
		codes.Name = n.Inputs[1].Name
		weights := b.Node(
			graph.Unblock{Blocks: r.Blocks},
			codes,
			b.Constant(r.scales),
			b.Constant(single(tensor.Int8, 0, codes)),
		)
		return []*graph.Value{b.MatMul(n.Inputs[0], weights[0])}
	})
}

// importance returns the mean square of each of a layer's input channels, as far as the profile tells.
func (q *Quantizer) importance(l *layer) []float64 {
	squares := slices.Repeat([]float64{1}, filtersOf(l).channels)
	if r := q.rangeOf(
		l,
	); r != nil && r.Channels != nil && r.Channels.Axis == l.axis &&
		len(r.Channels.Mean) == len(squares) {
		for i, mean := range r.Channels.Mean {
			squares[i] = float64(mean*mean + r.Channels.Deviation[i]*r.Channels.Deviation[i])
		}
		// A channel that was quiet on the samples may not always be.
		floor := 0.1 * slices.Sorted(slices.Values(squares))[len(squares)/2]
		for i := range squares {
			squares[i] += floor + math.SmallestNonzeroFloat32
		}
	}
	return squares
}

func (w filters) roundInBlocks(form Form, importance []float64) *inBlocks {
	const wordCodes = 4
	k := graph.Blocks{Depth: w.channels, Size: wordCodes * tensor.CeilDiv(w.channels, wordCodes), Bits: 8}
	if form == NibbleWeights {
		k.Size, k.Bits = nibbleBlock, 4
	}
	codes, scales := make([]int8, w.Count()), make([]float32, k.Count()*w.count)
	filter := make([]float64, w.channels)
	for f := range w.count {
		w.read(f, nil, filter)
		for block := range k.Count() {
			from, to := block*k.Size, min((block+1)*k.Size, k.Depth)
			step, code := bestStep(filter[from:to], importance[from:to], k.Bits)
			scales[block*w.count+f] = float32(step)
			for i := from; i < to; i++ {
				codes[i*w.count+f] = int8(code(filter[i]))
			}
		}
	}
	return &inBlocks{
		k,
		tensor.Of(tensor.Shape{k.Depth, w.count}, codes),
		tensor.Of(tensor.Shape{k.Count(), w.count}, scales),
	}
}

// bestStep tries a few ways to round a block, which put its largest weight near the lowest code and may clip others.
// It fits a step to each, and returns the one that changes the layer's result least.
func bestStep(weights, importance []float64, bits int) (step float64, code func(float64) float64) {
	largest := slices.MaxFunc(weights, func(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) })
	half, best := float64(int(1)<<(bits-1)), 0.0
	code = func(float64) float64 { return 0 }
	for _, reach := range []float64{half - 1, half - 0.5, half, half + 0.5}[:1+3*min(8-bits, 1)] {
		perUnit := -reach / largest
		rounded := func(x float64) float64 { return min(max(math.RoundToEven(x*perUnit), -half), half-1) }
		var products, squares float64
		for i, x := range weights {
			c := rounded(x)
			products, squares = products+importance[i]*c*x, squares+importance[i]*c*c
		}
		if explained := products * products / squares; explained > best {
			best, step, code = explained, products/squares, rounded
		}
	}
	return step, code
}
