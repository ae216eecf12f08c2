package passes

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// chooseLayouts gives every value a Place. Images are channels-last, elementwise kernels follow their inputs, views
// only change strides, and the parts of a concatenation are written where they belong. Where a kernel cannot read
// a layout, a reorder is added: a Map that copies.
func chooseLayouts(c *Config, g *graph.Graph) error {
	p := placer{
		decider:  c.Decider,
		wishes:   wishedOrders(g),
		parts:    concatParts(g),
		reorders: map[reorder]*graph.Value{},
	}
	for _, v := range g.Inputs {
		own(v, nil)
	}
	p.placeCaches(g)
	err := graph.Catch(func() {
		for position, n := range g.Nodes {
			p.position = position
			p.place(n)
			p.nodes = append(p.nodes, n)
		}
	})
	if err != nil {
		return err
	}
	g.Nodes = p.nodes
	g.Prune()
	return nil
}

type placer struct {
	decider  *decide.Decider
	position int // of the node that is being placed
	nodes    []*graph.Node
	wishes   map[*graph.Value][]int
	parts    map[*graph.Value]concatPart
	reorders map[reorder]*graph.Value
}

type reorder struct {
	of    *graph.Value
	order string
}

// own gives v storage of its own, with its axes in that order, or row-major for nil.
func own(v *graph.Value, order []int) {
	if order == nil {
		order = tensor.Axes(v.Rank())
	}
	v.Place = &graph.Place{Storage: v, Layout: sym.Ordered(v.Shape, order)}
}

func channelsLast(rank int) []int { return innermost(tensor.Axes(rank), 1) }

// innermost moves axes to the end of order.
func innermost(order []int, axes ...int) []int {
	others := slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return slices.Contains(axes, axis) })
	return append(others, axes...)
}

func (p *placer) place(n *graph.Node) {
	if view, ok := n.Op.(graph.View); ok {
		p.placeView(n, view)
		return
	}
	if family := kind.Of(n); family.IsTuned() {
		p.placeTuned(n, family)
		return
	}
	anchor := n.Op
	if fused, ok := n.Op.(graph.Fused); ok {
		anchor = fused.Anchor
	}
	switch anchor.(type) {
	case graph.Map:
		order := p.chooseOrder(n)
		for i, v := range n.Inputs {
			p.require(n, i, order, v.Constant() == nil || sym.Ordered(v.Shape, order).IsRowMajor())
		}
		p.store(n.Output(), order, nil)
	case graph.Concat:
		p.placeConcat(n.Output(), p.commonOrder(n))
	default:
		if graph.InfoOf(anchor).ReadsAnyLayout {
			p.store(n.Output(), n.Inputs[0].Place.Order(), nil)
			return
		}
		for i, v := range n.Inputs {
			p.require(n, i, tensor.Axes(v.Rank()), v.Place.IsRowMajor())
		}
		for _, v := range n.Outputs {
			own(v, nil)
		}
	}
}

func (p *placer) placeView(n *graph.Node, view graph.View) {
	if _, fits := view.Apply(n.Inputs[0].Place.Layout); !fits {
		p.require(n, 0, p.orderForReshape(n.Inputs[0], n.Output()), false)
	}
	layout, _ := view.Apply(n.Inputs[0].Place.Layout)
	n.Output().Place = &graph.Place{Storage: n.Inputs[0].Place.Storage, Layout: layout}
}

// orderForReshape returns an order of x in which the axes that the reshape merges are adjacent.
// The runs are nested as y's reader wishes, or else as they are now.
func (p *placer) orderForReshape(x, y *graph.Value) []int {
	depth := func(group sym.AxisGroup) int {
		return slices.Max(tensor.Permute(tensor.Invert(x.Place.Order()), group.From))
	}
	if wish := p.wishes[y]; wish != nil {
		depth = func(group sym.AxisGroup) int { return slices.Max(tensor.Permute(tensor.Invert(wish), group.To)) }
	}
	groups := sym.ReshapeGroups(x.Shape, y.Shape)
	slices.SortStableFunc(groups, func(a, b sym.AxisGroup) int { return cmp.Compare(depth(a), depth(b)) })
	order := tensor.Axes(x.Rank())
	for _, group := range groups {
		order = innermost(order, group.From...)
	}
	return order
}

func (p *placer) placeTuned(n *graph.Node, family kind.Family) {
	x, out := n.Inputs[0], n.Output()
	last := out.Rank() - 1
	order, axis, fits := channelsLast(out.Rank()), 1, kind.IsPixelMatrix
	if !kind.IsImage(n) {
		order, axis = tensor.Axes(out.Rank()), last
		fits = func(l sym.Layout) bool { return kind.HasVectorAxis(l, last) }
	}
	// A direct convolution stages its input anyway,
	// and a few channels of floats are staged fast enough from any layout.
	stagesAnyLayout := family == kind.Convolution && sym.Less(x.Shape[1], p.decider.Target.Lanes) && !kind.IsInteger(n)
	if kind.IsDeviceLayer(p.decider.Target, n) {
		stagesAnyLayout = family == kind.Convolution || family == kind.MatrixProduct
	}
	p.require(n, 0, order, x.Place.IsContiguous(axis) || stagesAnyLayout)
	arity := graph.AsFused(n).Arity
	if family == kind.Attention {
		arity = graph.AttentionArity
	}
	for i := arity; i < len(n.Inputs); i++ {
		p.require(n, i, order, fits(n.Inputs[i].Place.Layout))
	}
	if wish := p.wishes[out]; !kind.IsImage(n) && wish != nil && wish[last] == last {
		order = wish
	}
	p.store(out, order, fits)
}

// chooseOrder asks whether a Map is to rearrange its result, if its reader wishes another order than its inputs have.
func (p *placer) chooseOrder(n *graph.Node) []int {
	out, common := n.Output(), p.commonOrder(n)
	wish := p.wishes[out]
	if wish == nil || !out.Shape.IsConst() {
		return common
	}
	layout, wished := sym.Ordered(out.Shape, common), sym.Ordered(out.Shape, wish)
	if slices.Equal(layout.Order(), wished.Order()) {
		return common
	}
	site := &decide.Placement{Bytes: usualBytes(out), Inner: innerExtent(layout), WishedInner: innerExtent(wished)}
	for _, v := range n.Inputs {
		site.AlignedBytes += oneIf(slices.Equal(v.Place.Order(), layout.Order())) * usualBytes(v)
	}
	if p.suitsReader(n, " (order)", site) {
		return wish
	}
	return common
}

func innerExtent(l sym.Layout) int {
	for _, axis := range slices.Backward(l.Order()) {
		if extent := l.Shape[axis].Usual(); extent > 1 {
			return extent
		}
	}
	return 1
}

func (p *placer) suitsReader(n *graph.Node, question string, site *decide.Placement) bool {
	decision, err := p.decider.Place(n.Label()+question, site)
	if err != nil {
		graph.Failf("%w", err)
	}
	n.Sites = append(slices.Clip(n.Sites), decision.ID())
	return decision.Index == 1
}

// commonOrder returns the order that most of n's input bytes have. If none says how all axes nest, n's reader decides.
func (p *placer) commonOrder(n *graph.Node) []int {
	out := n.Output()
	best, most := p.wishes[out], 0
	votes := map[string]int{}
	for _, v := range n.Inputs {
		isSilent := false
		for axis, extent := range out.Shape {
			isRepeated := sym.Same(v.Shape[axis], 1) || sym.Same(v.Place.Strides[axis], 0)
			isSilent = isSilent || isRepeated && !sym.NeverMore(extent, 1)
		}
		if isSilent || v.Constant() != nil {
			continue
		}
		order := v.Place.Order()
		key := fmt.Sprint(order)
		if votes[key] += usualBytes(v); votes[key] > most {
			best, most = order, votes[key]
		}
	}
	if best == nil {
		byCount := func(a, b *graph.Value) int { return cmp.Compare(usualCount(a), usualCount(b)) }
		return slices.MaxFunc(n.Inputs, byCount).Place.Order()
	}
	return best
}

// require makes n read a copy of input i in that order, unless it fits as it is. A constant is rearranged for nothing.
func (p *placer) require(n *graph.Node, i int, order []int, fits bool) {
	v := n.Inputs[i]
	if fits {
		return
	}
	key := reorder{v, fmt.Sprint(order)}
	if p.reorders[key] == nil {
		identity := graph.Map{Expr: graph.Identity(v.DType)}
		copier := &graph.Node{Op: identity, Inputs: []*graph.Value{v}, Sources: n.Sources}
		if v.Constant() != nil {
			copier.Op, copier.Inputs = v.Node.Op, nil
		}
		copier.Outputs = []*graph.Value{{Type: v.Type, Node: copier, Name: v.Name}}
		own(copier.Output(), order)
		p.nodes, p.reorders[key] = append(p.nodes, copier), copier.Output()
	}
	n.Inputs[i] = p.reorders[key]
}
