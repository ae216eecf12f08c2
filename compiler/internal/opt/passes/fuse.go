package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// Past these, a kernel runs out of registers and takes long to compile.
const (
	mostFusedSteps    = 96
	mostFusedOperands = 10
)

// fuse works from the last node up. Each Map that is still needed absorbs the Maps that feed it, latest first, so that
// a value which forks and joins again is seen to have one reader. Then it becomes the epilogue of a producer.
func fuse(c *Config, g *graph.Graph) error {
	g.Prune()
	size := len(g.Nodes)
	f := fuser{
		decider:  c.Decider,
		census:   takeCensus(c, g),
		readers:  make(map[*graph.Value]int, size),
		position: make(map[*graph.Node]int, size),
		labels:   map[*graph.Node]string{},
	}
	for _, v := range g.Outputs {
		f.readers[v]++
	}
	for i, n := range g.Nodes {
		if f.position[n] = i; len(n.Inputs) > 0 {
			f.labels[n] = n.Label()
		}
		if op, ok := n.Op.(graph.Map); ok {
			op.Expr, n.Inputs = substitute(op.Expr, n.Inputs, nil)
			n.Op = op
		}
		f.countReads(n.Inputs, 1)
	}
	for _, n := range slices.Backward(g.Nodes) {
		if !isMap(n) || f.readers[n.Output()] == 0 {
			continue
		}
		if err := f.absorbMaps(n); err != nil {
			return err
		}
		if err := f.becomeEpilogue(n); err != nil {
			return err
		}
	}
	g.Prune()
	for _, n := range g.Nodes {
		if err := f.becomeAttention(n); err != nil {
			return err
		}
	}
	g.Prune()
	return nil
}

type fuser struct {
	decider  *decide.Decider
	census   census
	readers  map[*graph.Value]int // inputs of live nodes, and graph outputs; a Map lists each of its inputs once
	position map[*graph.Node]int
	labels   map[*graph.Node]string // from before fusion, so that a site keeps its name whatever was decided elsewhere
}

func (f *fuser) countReads(values []*graph.Value, by int) {
	for _, v := range values {
		f.readers[v] += by
	}
}

// latest returns the wanted input of n that is computed last.
func (f *fuser) latest(n *graph.Node, wanted func(*graph.Value) bool) (found *graph.Value) {
	for _, v := range n.Inputs {
		if v.Node != nil && (found == nil || f.position[v.Node] > f.position[found.Node]) && wanted(v) {
			found = v
		}
	}
	return found
}

func (f *fuser) absorbMaps(n *graph.Node) error {
	seen := map[*graph.Value]bool{}
	for {
		v := f.latest(n, func(v *graph.Value) bool { return isMap(v.Node) && !seen[v] })
		if v == nil {
			return nil
		}
		seen[v] = true
		if graph.IsCode(v.DType) && readsIntegerSums(n) {
			continue // n can be the epilogue of one product only, and another's sums are best stored as these codes
		}
		consumer, producer := n.Op.(graph.Map).Expr, v.Node.Op.(graph.Map).Expr
		expr, inputs := substitute(consumer, n.Inputs, v)
		if len(expr) > mostFusedSteps || len(inputs) > mostFusedOperands {
			continue
		}
		edge := f.edge(v, n, inputs)
		edge.Producer, edge.ProducerCost = kind.Elementwise, producer.Cost()
		needsVectors := func(e graph.Expr) bool { return e.FitsEpilogue() && e.Cost() > kind.RoundTripCost }
		edge.Devectorizes = !expr.FitsEpilogue() && (needsVectors(consumer) || needsVectors(producer))
		if err := f.ask(v, n, edge, graph.Map{Expr: expr}, inputs); err != nil {
			return err
		}
	}
}

func readsIntegerSums(n *graph.Node) bool {
	return slices.ContainsFunc(n.Inputs, func(v *graph.Value) bool {
		_, ok := graph.ProducedBy[graph.Centered](v)
		return ok
	})
}

func (f *fuser) becomeEpilogue(n *graph.Node) error {
	expr := n.Op.(graph.Map).Expr
	if !expr.FitsEpilogue() {
		return nil
	}
	v := f.latest(n, func(v *graph.Value) bool {
		return f.readers[v] == 1 && v.Shape.Same(n.Output().Shape) &&
			takesEpilogue(v.Node) && takesOperands(v.Node, n.Inputs) &&
			(expr.IsVector() || kind.IsTuned(v.Node))
	})
	if v == nil {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(n.Inputs), func(x *graph.Value) bool { return x == v })
	operands := slices.Concat([]*graph.Value{v}, others)
	var epilogue graph.Expr
	epilogue.Append(expr, func(i int) int {
		return epilogue.Add(graph.OperandStep(n.Inputs[i].DType, slices.Index(operands, n.Inputs[i])))
	})
	inputs := slices.Concat(v.Node.Inputs, operands[1:])
	edge := f.edge(v, n, inputs)
	edge.Producer, edge.ProducerCost = kind.Of(v.Node), kind.Flops(v.Node)/2/max(usualCount(v), 1)
	return f.ask(v, n, edge, graph.Fused{Anchor: v.Node.Op, Arity: len(v.Node.Inputs), Epilogue: epilogue}, inputs)
}

func takesEpilogue(n *graph.Node) bool {
	info := n.Info()
	if info.PlainAnchor {
		return n.Output().DType == tensor.Float32
	}
	return info.TunedAnchor && kind.IsTuned(n)
}

// takesOperands checks that an image kernel can walk each operand's pixels at one stride.
func takesOperands(n *graph.Node, operands []*graph.Value) bool {
	return !kind.IsImage(n) || !slices.ContainsFunc(operands, func(v *graph.Value) bool {
		pixels := v.Shape[2:].Count()
		return !sym.Same(pixels, 1) && !sym.Same(pixels, n.Output().Shape[2:].Count())
	})
}

func (f *fuser) edge(v *graph.Value, consumer *graph.Node, inputs []*graph.Value) *decide.Edge {
	edge := &decide.Edge{
		Consumer: kind.Elementwise, ConsumerCost: consumer.Op.(graph.Map).Expr.Cost(),
		Bytes: usualBytes(v), Repeats: usualCount(consumer.Output()) / max(usualCount(v), 1),
		OtherUses: f.readers[v] - 1, Operands: len(inputs),
	}
	for _, x := range inputs {
		if !slices.Contains(consumer.Inputs, x) {
			edge.AddedBytes += usualBytes(x)
		}
	}
	if edge.Channels = 1; kind.IsImage(v.Node) {
		edge.Channels = v.Shape[1].Usual()
	} else if v.Rank() > 0 {
		edge.Channels = v.Shape[v.Rank()-1].Usual()
	}
	return edge
}

// ask gives the consumer the fused operator and inputs, if so advised.
func (f *fuser) ask(
	v *graph.Value, consumer *graph.Node, edge *decide.Edge, fused graph.Op, inputs []*graph.Value,
) error {
	producer := v.Node
	decision, err := f.decider.Fuse(producer.Label()+" -> "+f.labels[consumer], f.census.place(edge))
	if err != nil {
		return err
	}
	producer.Sites = append(producer.Sites, decision.ID())
	if decision.Index == 0 {
		consumer.Sites = append(consumer.Sites, decision.ID())
		return nil
	}
	f.countReads(consumer.Inputs, -1)
	f.countReads(inputs, 1)
	if f.readers[v] == 0 {
		f.countReads(producer.Inputs, -1)
	}
	consumer.Op, consumer.Inputs = fused, inputs
	consumer.Sources = graph.Union(producer.Sources, consumer.Sources)
	consumer.Sites = graph.Union(producer.Sites, consumer.Sites)
	return nil
}

// substitute rewrites a Map so that it lists each input once, holds its float and int32 scalars as literals, and
// computes the input absorbed, which may be nil, itself.
func substitute(
	expr graph.Expr, inputs []*graph.Value, absorbed *graph.Value,
) (merged graph.Expr, operands []*graph.Value) {
	onlyLiterals := !slices.ContainsFunc(inputs, func(v *graph.Value) bool { return !isLiteral(v) })
	steps := len(expr)
	if absorbed != nil {
		steps += len(absorbed.Node.Op.(graph.Map).Expr)
	}
	merged = make(graph.Expr, 0, steps)
	var read func(v *graph.Value) int
	read = func(v *graph.Value) int {
		switch {
		case v == absorbed:
			return merged.Append(v.Node.Op.(graph.Map).Expr, func(i int) int { return read(v.Node.Inputs[i]) })
		case absorbed == nil && !onlyLiterals && isLiteral(v):
			return merged.Add(graph.LiteralStep(v.DType, v.Constant().Float(0)))
		case !slices.Contains(operands, v):
			operands = append(operands, v)
		}
		return merged.Add(graph.OperandStep(v.DType, slices.Index(operands, v)))
	}
	result := merged.Append(expr, func(i int) int { return read(inputs[i]) })
	return slices.Clip(merged[:result+1]), operands
}

func isLiteral(v *graph.Value) bool {
	return isConstant(v) && isSingle(v) && (v.DType.IsFloat() && !v.DType.IsHalf() || v.DType == tensor.Int32)
}
