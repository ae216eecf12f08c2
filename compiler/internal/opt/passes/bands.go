package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// fuseBands marks the chains of layers that are to run a band of rows at a time, so that the images between them stay
// in cache. A plan that saves memory finds its own bands when it is lowered.
func fuseBands(c *Config, g *graph.Graph) error {
	if c.Decider.ShareKernels || c.Decider.SavesMemory() {
		return nil
	}
	g.Prune()
	cache, census := c.Decider.Target.L2*c.Decider.Threads, takeCensus(c, g)
	leads := map[*graph.Node]bool{}
	for _, n := range g.Nodes {
		if !kind.IsImage(n) || n.Output().Rank() != 4 {
			continue
		}
		x := n.Inputs[0]
		if x.Uses() > 1 || usualBytes(x) < cache/2 || !canBand(x.Node) || !canBand(n) {
			continue
		}
		decision, err := c.Decider.Fuse(x.Node.Label()+" -> "+n.Label()+" (bands)", census.place(bandEdge(x.Node, n)))
		if err != nil {
			return err
		}
		x.Node.Sites, n.Sites = append(x.Node.Sites, decision.ID()), append(n.Sites, decision.ID())
		n.TakesTurns, leads[x.Node] = decision.Index == 1, decision.Index == 1
	}
	// A chain's layers wait for its last, so that they are neighbours.
	nodes := make([]*graph.Node, 0, len(g.Nodes))
	var addChain func(*graph.Node)
	addChain = func(n *graph.Node) {
		if n.TakesTurns {
			addChain(n.Inputs[0].Node)
		}
		nodes = append(nodes, n)
	}
	for _, n := range g.Nodes {
		if !leads[n] {
			addChain(n)
		}
	}
	g.Nodes = nodes
	return nil
}

// canBand reports whether n has the same shapes in every run, and every output row reads some input row, so that no
// band is all padding.
func canBand(n *graph.Node) bool {
	if n == nil || !isMap(n) && !kind.IsImage(n) || n.IsOpen() {
		return false
	}
	w := windowOf(n)
	return w.Before[0] < w.Reach(0) && w.After[0] < w.Reach(0)
}

func windowOf(n *graph.Node) graph.Window {
	if w, slides := graph.WindowOf(n); slides {
		return w
	}
	return graph.NewWindow(1, 1)
}

func bandEdge(producer, consumer *graph.Node) *decide.Edge {
	x := producer.Output()
	bytes, count := usualBytes(x), usualCount(x)
	edge := &decide.Edge{
		Producer: kind.Of(producer), Consumer: kind.Of(consumer), IsBanded: true, Bytes: bytes, Repeats: 1,
		ProducerCost: kind.Flops(producer) / 2 / count, ConsumerCost: kind.Flops(consumer) / 2 / count,
		Operands: len(producer.Inputs) + len(consumer.Inputs) - 1, AddedBytes: kind.Traffic(producer) - bytes,
		Channels: x.Shape[1].Usual(),
		RowBytes: rowBytes(x), SharedRows: max(windowOf(consumer).Reach(0)-windowOf(consumer).Strides[0], 0),
	}
	for _, v := range slices.Concat(producer.Inputs, consumer.Inputs) {
		if isConstant(v) {
			edge.WeightBytes += usualBytes(v)
		}
	}
	return edge
}

func rowBytes(image *graph.Value) int {
	return usualBytes(image) / image.Shape[0].Usual() / image.Shape[2].Usual()
}
