package quantize

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// A Form is the precision of one layer.
type Form int

// The forms.
const (
	Float         Form = iota
	HalfWeights        // of 16 bits
	ByteWeights        // with a scale for each column; the arithmetic is float
	NibbleWeights      // likewise, with a scale for each block
	Static             // int8 throughout, with the input's scale from the profile
	Dynamic            // int8 throughout, with a scale for each row of the input that each run finds
)

// FormNames are kept in replay files.
var FormNames = []string{"float32", "float16-weights", "int8-weights", "int4-weights", "int8", "int8-dynamic"}

func (f Form) String() string { return FormNames[f] }

// WeightBytes returns what a weight takes, with its share of the scales of blocks.
func (f Form) WeightBytes() float64 { return [...]float64{4, 2, 1, 0.5 + 4.0/nibbleBlock, 1, 1}[f] }

// Forms gives layers their precision. One that is not listed stays in float.
type Forms map[LayerID]Form

// LayerID tells apart the layers of one of the model's nodes.
type LayerID struct {
	Node    string
	Ordinal int
}

func identifyLayers(layers []*layer) {
	ordinals := map[string]int{}
	for _, l := range layers {
		l.id = LayerID{l.node.Label(), ordinals[l.node.Label()]}
		ordinals[l.id.Node]++
	}
}

// offers lists what a layer that can be quantised may become.
func (l *layer) offers() []Form {
	switch _, isMatMul := l.node.Op.(graph.MatMul); {
	case isMatMul:
		return []Form{HalfWeights, ByteWeights, NibbleWeights, Static, Dynamic}
	case isDepthwise(l.node):
		return []Form{Static}
	}
	return []Form{HalfWeights, Static}
}

// quantizeRows returns x as codes with a scale for each row, after the gains of its channels.
func (p *plan) quantizeRows(b *graph.Builder, x *graph.Value, e *encoding) coded {
	const zero, largestCode, leastPeak = 128, 127, 1e-30
	last := x.Rank() - 1
	if e.gains != nil {
		shrinking := p.vectors.get(e.steps, "shrinking", func() *tensor.Tensor {
			t := tensor.New(tensor.Float32, tensor.Shape{len(e.gains)})
			for i, gain := range e.gains {
				t.SetFloat(i, 1/gain)
			}
			return t
		})
		x = b.Mul(x, b.Constant(p.reshaped(shrinking, slices.Repeat(tensor.Shape{1}, last+1).With(last, len(e.gains)))))
	}
	peak := b.Apply(graph.Maximum, b.Reduce(graph.Max, x, last), b.Apply(graph.Neg, b.Reduce(graph.Min, x, last)))
	peak = b.Apply(graph.Maximum, peak, b.Scalar(x, leastPeak))
	steps := b.Apply(graph.Round, b.Mul(x, b.Div(b.Scalar(x, largestCode), peak)))
	return coded{
		encoding: e, codes: b.Saturate(b.Add(steps, b.Scalar(x, zero)), tensor.Uint8),
		steps: b.Mul(peak, b.Scalar(x, 1.0/largestCode)), zero: b.Constant(single(tensor.Uint8, zero, x)),
	}
}
