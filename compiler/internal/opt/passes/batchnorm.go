package passes

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// affineChain is a Conv or MatMul with constant weights,
// and the per-channel scales and shifts that alone read it in turn.
type affineChain struct {
	anchor *graph.Node
	steps  []*graph.Node
}

// foldBatchNorm turns each affine chain into scaled weights, or else one Mul, and one Add.
func foldBatchNorm(c *Config, g *graph.Graph) error {
	g.Prune()
	chains := map[*graph.Value]affineChain{} // by their last value
	for _, n := range g.Nodes {
		switch {
		case n.Info().Product:
			if isConstant(n.Inputs[1]) && n.Output().DType.IsFloat() {
				chains[n.Output()] = affineChain{anchor: n}
			}
		case isMap(n):
			for _, v := range n.Inputs {
				if chain, ok := chains[v]; ok && v.Uses() == 1 && chain.isExtendedBy(n) {
					delete(chains, v)
					chains[n.Output()] = affineChain{chain.anchor, append(chain.steps, n)}
				}
			}
		}
	}
	return rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) *graph.Value {
		if chain, ok := chains[v]; ok && !chain.isFolded() {
			return chain.fold(b)
		}
		return nil
	})
}

// axes returns where the channels are in the anchor's result and in its weights.
func (c affineChain) axes() (result, weights int) {
	if _, isConv := c.anchor.Op.(graph.Conv); isConv {
		return 1, 0
	}
	last := c.anchor.Output().Rank() - 1
	return last, last
}

func (c affineChain) isExtendedBy(n *graph.Node) bool {
	op, _ := scalarOpOf(n.Output())
	if op != graph.Add && op != graph.Sub && op != graph.Mul && op != graph.Div {
		return false
	}
	constant, isFirst := constantOperand(n)
	axis, _ := c.axes()
	return isConstant(constant) && (op != graph.Div || !isFirst) &&
		sym.Same(constant.Count(), constant.Shape[axis]) && n.Output().Shape.Same(c.anchor.Output().Shape)
}

// isFolded reports whether the chain is at most a bias already.
func (c affineChain) isFolded() bool {
	return len(c.steps) == 0 || len(c.steps) == 1 && unary(c.steps[0].Output(), graph.Add) != nil
}

func constantOperand(n *graph.Node) (constant *graph.Value, isFirst bool) {
	if isConstant(n.Inputs[0]) {
		return n.Inputs[0], true
	}
	return n.Inputs[1], false
}

// fold computes every constant through the builder, so that the folder remembers the new weights for the next shape.
func (c affineChain) fold(b *graph.Builder) *graph.Value {
	y, weights := c.anchor.Output(), c.anchor.Inputs[1]
	scale, shift := b.Scalar(y, 1), b.Scalar(y, 0)
	for _, n := range c.steps {
		constant, isFirst := constantOperand(n)
		switch op, _ := scalarOpOf(n.Output()); {
		case op == graph.Sub && isFirst:
			scale, shift = b.Apply(graph.Neg, scale), b.Sub(constant, shift)
		case op == graph.Add || op == graph.Sub:
			shift = b.Apply(op, shift, constant)
		default:
			scale, shift = b.Apply(op, scale, constant), b.Apply(op, shift, constant)
		}
	}
	switch {
	case magnitude(scale) > maxFactor || magnitude(shift) > maxFactor:
		return nil
	case !isSingle(scale) && isWorthScaling(weights, scale):
		axis, weightAxis := c.axes()
		perFilter := b.Reshape(scale, sym.Ones(y.Rank()).With(weightAxis, y.Shape[axis]))
		y = b.Node(c.anchor.Op, c.anchor.Inputs[0], b.Mul(weights, perFilter))[0]
	case len(c.steps) <= 1+oneIf(!isExactly(scale, 1)):
		return nil
	case !isExactly(scale, 1):
		y = b.Mul(y, scale)
	}
	if magnitude(shift) == 0 {
		return y
	}
	return b.Add(y, shift)
}

// isWorthScaling spares large weights a copy, where an epilogue would add one product to hundreds.
// Weights of 16 bits would be rounded a second time.
func isWorthScaling(weights, scale *graph.Value) bool {
	w := weights.Constant()
	return w.Half == 0 && (w.Count() <= 1<<16 || w.Count() < 256*scale.Constant().Count())
}

// maxFactor keeps scaled weights far from overflow.
const maxFactor = 1e15

// magnitude returns the size of a constant's largest element, counting NaN as infinite.
func magnitude(v *graph.Value) float64 {
	t, largest := v.Constant(), 0.0
	for i := range t.Count() {
		largest = max(largest, math.Abs(t.Float(i)))
	}
	if math.IsNaN(largest) {
		return math.Inf(1)
	}
	return largest
}
