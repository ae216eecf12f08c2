package quantize

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// coded is a tensor in codes.
type coded struct {
	*encoding
	codes, steps, zero *graph.Value
}

// rewrite gives each integer layer dequantised codes for both operands,
// which is the form that becomes an integer kernel.
// Results stay in float: fusion joins whatever follows, up to the next Quantize, to that kernel.
func (p *plan) rewrite(g *graph.Graph, keeper keeper) error {
	readers := g.Readers()
	// Rewrite replaces a node's inputs before it is visited, so what depends on the old values is settled here.
	sharers, biased := map[*graph.Node][]operand{}, map[*graph.Node]*graph.Node{}
	for key := range p.encodings {
		if p.isOnlyStoredAsCodes(key, g, readers, keeper) {
			for _, n := range readers[key.value] {
				if sharers[n] == nil {
					sharers[n] = make([]operand, len(n.Inputs))
				}
				for i, v := range n.Inputs {
					if v == key.value && !p.readsCodes(n, key, readers) {
						sharers[n][i] = key
					}
				}
			}
		}
	}
	for n, l := range p.layers {
		next := readers[n.Output()]
		if !l.isTable() && n.Output().Uses() == 1 && len(next) == 1 && addsBias(next[0], l) {
			biased[n], biased[next[0]] = next[0], n
		}
	}
	encoded := map[operand]coded{}
	encode := func(b *graph.Builder, key operand, x *graph.Value) coded {
		if encoded[key].encoding == nil && key.isDynamic {
			encoded[key] = p.quantizeRows(b, x, p.encodings[key])
		} else if encoded[key].encoding == nil {
			encoded[key] = p.quantizeInput(b, x, key.axis, p.encodings[key])
		}
		return encoded[key]
	}
	paths := map[*graph.Node][]*graph.Node{}
	for n, l := range p.layers {
		for v := n.Inputs[0]; !l.isTable() && v != l.input; v = v.Node.Inputs[0] {
			paths[n] = slices.Insert(paths[n], 0, v.Node)
		}
	}
	// No folder, or the weights would be dequantised here and now.
	return g.Rewrite(nil, func(b *graph.Builder, n *graph.Node) []*graph.Value {
		l := p.layers[n]
		switch {
		case l == nil && biased[n] != nil:
			return []*graph.Value{p.addShiftedBias(b, n, p.weights[biased[n]].shift)}
		case l == nil:
			for i, key := range sharers[n] {
				if key.value != nil {
					c := encode(b, key, n.Inputs[i])
					n.Inputs[i] = b.Dequantize(c.codes, c.steps, c.zero)
				}
			}
			return nil
		case l.isTable():
			return []*graph.Value{lookUp(b, n, p.weights[n])}
		}
		c := encode(b, l.operand(), append(paths[n], n)[0].Inputs[0])
		step := c.steps
		if l.form == Static { // the weights make up for the gains
			step = b.Constant(single(tensor.Float32, c.step, c.codes))
		}
		x := b.Dequantize(c.codes, step, c.zero)
		for _, step := range paths[n] {
			x = b.Node(step.Op, append([]*graph.Value{x}, step.Inputs[1:]...)...)[0]
		}
		w := p.weights[n]
		codes := b.Constant(w.codes)
		codes.Name = n.Inputs[1].Name
		y := b.Node(n.Op, x, b.Dequantize(codes, b.Constant(w.steps), b.Constant(single(tensor.Int8, 0, codes))))[0]
		if biased[n] == nil {
			y = b.Add(y, b.Constant(p.reshaped(w.shift, channelShape(l))))
		}
		return []*graph.Value{y}
	})
}

// single returns one number with the rank of a value.
func single(dtype tensor.DType, number float64, like *graph.Value) *tensor.Tensor {
	return tensor.Scalar(dtype, number).Reshaped(slices.Repeat(tensor.Shape{1}, like.Rank()))
}

func (p *plan) quantizeInput(b *graph.Builder, x *graph.Value, axis int, e *encoding) coded {
	steps := single(tensor.Float32, e.step, x)
	if e.gains != nil {
		steps = p.reshaped(e.steps, slices.Repeat(tensor.Shape{1}, x.Rank()).With(axis, len(e.gains)))
	}
	c := coded{encoding: e, steps: b.Constant(steps), zero: b.Constant(single(tensor.Uint8, e.zero, x))}
	c.codes = b.Quantize(x, c.steps, c.zero)
	return c
}

func lookUp(b *graph.Builder, n *graph.Node, table *rounded) *graph.Value {
	pick := func(t *tensor.Tensor) *graph.Value { return b.Node(n.Op, b.Constant(t), n.Inputs[1])[0] }
	return b.Mul(b.Cast(pick(table.codes), tensor.Float32), pick(table.steps))
}

// channelShape is that of one number for each of a layer's output channels, which its weights fix.
func channelShape(l *layer) tensor.Shape {
	y := l.node.Output()
	axis := 1
	if _, isProduct := l.node.Op.(graph.MatMul); isProduct {
		axis = y.Rank() - 1
	}
	return slices.Repeat(tensor.Shape{1}, y.Rank()).With(axis, y.Shape[axis].Fix())
}

func (p *plan) reshaped(vector *tensor.Tensor, shape tensor.Shape) *tensor.Tensor {
	return p.vectors.get(vector, fmt.Sprint(shape), func() *tensor.Tensor { return vector.Reshaped(shape) })
}

func addsBias(n *graph.Node, l *layer) bool {
	op, isMap := n.Op.(graph.Map)
	if !isMap {
		return false
	}
	scalarOp, _ := op.Expr.Single()
	isBias := func(v *graph.Value) bool { return v.Constant() != nil && v.Constant().Shape.Equal(channelShape(l)) }
	return scalarOp == graph.Add && slices.ContainsFunc(n.Inputs, isBias)
}

func (p *plan) addShiftedBias(b *graph.Builder, n *graph.Node, shift *tensor.Tensor) *graph.Value {
	y, bias := n.Inputs[0], n.Inputs[1]
	if y.Constant() != nil {
		y, bias = bias, y
	}
	return b.Add(y, b.Constant(p.vectors.get(shift, bias.String()+string(bias.Constant().Data), func() *tensor.Tensor {
		sum := tensor.New(tensor.Float32, bias.Constant().Shape)
		for i := range sum.Count() {
			sum.SetFloat(i, bias.Constant().Float(i)+shift.Float(i))
		}
		return sum
	})))
}

// readsCodes reports whether n is an integer layer with that operand, or padding that leads to one.
func (p *plan) readsCodes(n *graph.Node, key operand, readers map[*graph.Value][]*graph.Node) bool {
	switch n.Op.(type) {
	case graph.Pad, graph.Transpose:
		next := readers[n.Output()]
		return len(next) == 1 && n.Output().Uses() == 1 && p.readsCodes(next[0], key, readers)
	}
	l := p.layers[n]
	return l != nil && l.operand() == key
}

// isOnlyStoredAsCodes reports whether a tensor's other readers, such as a residual sum, are to read its codes too.
// Between convolutions that saves a pass over a float image.
// A transformer's residual stream is cheap to keep, and dear to round.
func (p *plan) isOnlyStoredAsCodes(
	key operand, g *graph.Graph, readers map[*graph.Value][]*graph.Node, keeper keeper,
) bool {
	wantsFloat := func(n *graph.Node) bool { return !p.readsCodes(n, key, readers) && (keeper.keeps(n) || isLayer(n)) }
	return key.axis == 1 && key.value.Rank() > 2 && p.followsConv(key.value, mostStepsAfterConv) &&
		!slices.Contains(g.Outputs, key.value) && !slices.ContainsFunc(readers[key.value], wantsFloat)
}

const mostStepsAfterConv = 8

// followsConv reports whether v is an integer convolution's result, after at most so many pools and elementwise steps.
func (p *plan) followsConv(v *graph.Value, steps int) bool {
	if v.Node == nil || steps < 0 {
		return false
	}
	switch v.Node.Op.(type) {
	case graph.Conv:
		return p.layers[v.Node] != nil
	case graph.Map, graph.Pool, graph.Concat:
		return slices.ContainsFunc(v.Node.Inputs, func(x *graph.Value) bool { return p.followsConv(x, steps-1) })
	}
	return false
}
