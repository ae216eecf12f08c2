package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// concatPart says where in a concatenation a value belongs.
type concatPart struct {
	whole    *graph.Value
	axis     int
	start    sym.Int
	position int // of the concatenation among the nodes
}

// concatParts maps each value to the first concatenation that takes it.
func concatParts(g *graph.Graph) map[*graph.Value]concatPart {
	parts := map[*graph.Value]concatPart{}
	for position, n := range slices.Backward(g.Nodes) {
		if op, ok := n.Op.(graph.Concat); ok {
			var start sym.Int
			for _, v := range n.Inputs {
				parts[v] = concatPart{n.Output(), op.Axis, start, position}
				start = sym.Add(start, v.Shape[op.Axis])
			}
		}
	}
	return parts
}

// store places a kernel's result, whose axes nest in order: inside the concatenation that takes it if they nest so
// there, the kernel can write that layout and the advisor agrees, and otherwise on its own. A nil fits allows any.
func (p *placer) store(v *graph.Value, order []int, fits func(sym.Layout) bool) {
	own(v, order)
	part, isPart := p.parts[v]
	// Interleaving one element at a time is better left to a copy, which keeps v's own kernel on vectors.
	if !isPart || sym.Same(v.Shape[part.axis], 1) &&
		sym.Same(sym.Ordered(part.whole.Shape, order).Strides[part.axis], 1) {
		return
	}
	p.placeConcat(part.whole, order)
	window := part.whole.Place.Narrowed(part.axis, part.start, v.Shape[part.axis])
	site := &decide.Placement{
		Bytes: usualBytes(v), IsPart: true, WholeBytes: usualBytes(part.whole), Distance: part.position - p.position,
		Inner: innerExtent(v.Place.Layout), WishedInner: innerExtent(window),
		IsInterleaved: window.Shape.IsConst() && !window.IsContiguous(window.Order()...),
	}
	if slices.Equal(window.Order(), v.Place.Order()) && (fits == nil || fits(window)) &&
		p.suitsReader(v.Node, " (in place)", site) {
		v.Place = &graph.Place{Storage: part.whole.Place.Storage, Layout: window}
	}
}

// placeConcat places a concatenation, unless its first part has done so.
func (p *placer) placeConcat(whole *graph.Value, order []int) {
	if whole.Place == nil {
		p.store(whole, order, nil)
	}
}

// placeCaches makes row-major each output that extends an input, as a decoder's keys and values do. It is then joined
// straight into the caller's memory, whichever order its new part would prefer.
func (p *placer) placeCaches(g *graph.Graph) {
	isInput := func(v *graph.Value) bool { return v.Node == nil }
	for _, v := range g.Outputs {
		_, isConcat := graph.ProducedBy[graph.Concat](v)
		if _, isPart := p.parts[v]; isConcat && !isPart && slices.ContainsFunc(v.Node.Inputs, isInput) {
			own(v, nil)
		}
	}
}
