package passes

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

const (
	// More parts than this would make a long program. Bands divide what is still too large.
	mostBatchParts = 16
	// A layer that uses each weight this often for one item hides the time to read them again for the next.
	ampleReuse = 96
	// At this it loses about a tenth, which is worth the memory that the other items do not take meanwhile.
	bearableReuse = 24
	// Winograd's algorithm uses each of its weights once for a patch of about this many pixels.
	winogradPatch = 16
)

// BatchOf returns how many items a graph takes at once, or 1 if that is open.
func BatchOf(g *graph.Graph) int {
	if len(g.Inputs) > 0 && g.Inputs[0].Rank() >= 2 {
		if batch, isConst := g.Inputs[0].Shape[0].Const(); isConst {
			return batch
		}
	}
	return 1
}

// splitBatches takes a few items of a batch at a time through a run of layers, so that the tensors between those stay
// in cache as they do at batch 1. It only ever cuts first axes, so the result is right even if the "batch" is none.
func splitBatches(c *Config, g *graph.Graph) error {
	batch := BatchOf(g)
	if c.Decider.ShareKernels || batch < 2 {
		return nil
	}
	g.Prune()
	// A run is built at its first node, so the constants and sources of its later nodes must come before that.
	isGiven := func(n *graph.Node) bool {
		_, isSource := n.Op.(graph.Source)
		return isSource || isConstant(n.Output())
	}
	slices.SortStableFunc(g.Nodes, func(a, b *graph.Node) int { return oneIf(isGiven(b)) - oneIf(isGiven(a)) })
	s := splitter{
		batch: batch, enoughReuse: ampleReuse,
		parts:   map[*graph.Value][]*graph.Value{},
		joined:  map[*graph.Value]*graph.Value{},
		origins: map[*graph.Node]*graph.Node{},
	}
	if c.Decider.SavesMemory() {
		s.enoughReuse = bearableReuse
	}
	runs, err := s.findRuns(c.Decider, g.Nodes)
	if err != nil {
		return err
	}
	err = g.Rewrite(c.Folder, func(b *graph.Builder, n *graph.Node) []*graph.Value {
		if run, starts := runs[n]; starts {
			s.build(b, run)
		}
		if n.Info().View || s.parts[n.Output()] == nil {
			return nil // a view stays one, of the joined parts
		}
		whole := b.Concat(0, s.parts[n.Output()]...)
		s.joined[n.Output()], s.origins[whole.Node] = whole, n
		return []*graph.Value{whole}
	})
	for n, origin := range s.origins {
		n.Sources, n.Sites = origin.Sources, origin.Sites
	}
	return err
}

type splitter struct {
	batch       int
	enoughReuse int
	parts       map[*graph.Value][]*graph.Value
	joined      map[*graph.Value]*graph.Value
	origins     map[*graph.Node]*graph.Node
}

// A batchRun is consecutive nodes, and how many items go through them at a time.
type batchRun struct {
	nodes []*graph.Node
	items int
}

// findRuns returns the runs by their first nodes.
func (s *splitter) findRuns(d *decide.Decider, nodes []*graph.Node) (map[*graph.Node]batchRun, error) {
	runs, cache := map[*graph.Node]batchRun{}, d.Target.L2*d.Threads
	for len(nodes) > 0 {
		inRun, largest := map[*graph.Node]bool{}, 1
		for _, n := range nodes {
			if !s.canSplit(n) || needsWhole(n, inRun) || !s.reusesWeights(n, cache) {
				break
			}
			inRun[n], largest = true, max(largest, usualBytes(n.Output())/s.batch)
		}
		if length := len(inRun); length > 1 {
			run := batchRun{nodes: slices.Clone(nodes[:length])}
			if err := s.chooseItems(d, &run, largest); err != nil {
				return nil, err
			}
			if run.items < s.batch {
				runs[nodes[0]] = run
			}
		}
		nodes = nodes[max(len(inRun), 1):]
	}
	return runs, nil
}

// chooseItems is told the size of the run's largest value, for one item.
func (s *splitter) chooseItems(d *decide.Decider, run *batchRun, largest int) error {
	even := func(items int) int {
		return tensor.CeilDiv(s.batch, min(tensor.CeilDiv(s.batch, items), mostBatchParts))
	}
	cache := d.Target.L2 * d.Threads
	usual := even(max(cache/2/largest, 1)) // a layer's input and its result must fit together
	if d.SavesMemory() && slices.ContainsFunc(run.nodes, kind.IsImage) {
		usual = even(1) // bands then go along the rows of an image, and not along the batch
	}
	if d.Goal == 0 && d.SavesMemory() {
		usual = max(usual, min(d.LeastItems, s.batch))
	}
	counts := []int{usual, s.batch}
	for items := 1; items < s.batch; items *= 2 {
		counts = append(counts, even(items))
	}
	slices.Sort(counts)
	counts = slices.Compact(counts)
	var options []*decide.Arrangement
	for _, items := range counts {
		options = append(options, &decide.Arrangement{
			Name: fmt.Sprint("items", items), OwnBytes: 2 * items * largest, Layers: len(run.nodes), Rows: items,
		})
	}
	site := &decide.Stretch{Question: decide.BatchParts, Goal: cache, WholeBytes: 2 * s.batch * largest}
	decision, err := d.Arrange(run.nodes[0].Label()+" (batch)", site, options, slices.Index(counts, usual))
	for _, n := range run.nodes {
		n.Sites = append(slices.Clip(n.Sites), decision.ID())
	}
	run.items = counts[decision.Index]
	return err
}

// canSplit reports whether each part of n's first axis needs only the same part of the inputs that isCut names.
func (s *splitter) canSplit(n *graph.Node) bool {
	divides := func(v *graph.Value) bool {
		return v.Rank() > 0 && v.Shape[0].IsConst() && !v.Shape.IsEmpty() && v.Shape[0].Fix()%s.batch == 0
	}
	if len(n.Inputs) == 0 || len(n.Outputs) != 1 || !divides(n.Output()) {
		return false
	}
	core, x, extent := graph.CoreOf(n), n.Inputs[0], n.Output().Shape[0]
	switch op := core.(type) {
	case graph.Attention:
		return x.Rank() > 2
	case graph.Reshape:
		return divides(x)
	case graph.Reduce, graph.Concat, graph.Broadcast:
		return sym.Same(x.Shape[0], extent)
	case graph.Slice:
		return sym.Same(x.Shape[0], extent) && op.Step[0] == 1
	case graph.Transpose:
		return op.Perm[0] == 0
	case graph.Softmax:
		return op.Axis != 0
	case graph.Normalize:
		return !slices.Contains(op.Axes, 0)
	}
	return graph.InfoOf(core).Itemwise
}

// isCut reports whether the first axis of input i goes with that of n's result.
func isCut(n *graph.Node, i int) bool {
	// Those are the weights, and the zero point of integer ones.
	isSecondFactor := i%2 == 1 && i < graph.AsFused(n).Arity
	switch graph.CoreOf(n).(type) {
	case graph.Reshape:
		return true
	case graph.Conv:
		if isSecondFactor {
			return false
		}
	case graph.MatMul:
		if isSecondFactor && n.Output().Rank() == 2 {
			return false
		}
	}
	return sym.Equal(n.Inputs[i].Shape[0], n.Output().Shape[0])
}

// needsWhole reports whether n reads all of a value that one of the nodes gives.
func needsWhole(n *graph.Node, nodes map[*graph.Node]bool) bool {
	for i, v := range n.Inputs {
		if nodes[v.Node] && !isCut(n, i) {
			return true
		}
	}
	return false
}

// reusesWeights reports whether n loses little by reading its weights once for each item.
func (s *splitter) reusesWeights(n *graph.Node, cache int) bool {
	if !kind.IsTuned(n) || graph.AsFused(n).Arity < 2 || isCut(n, 1) {
		return true
	}
	weights := n.Inputs[1]
	reuse := kind.Flops(n) / 2 / s.batch / usualCount(weights)
	if kind.Of(n) == kind.Convolution && slices.Max(windowOf(n).Strides) == 1 {
		reuse /= winogradPatch
	}
	return reuse >= s.enoughReuse || usualBytes(weights) <= cache/4
}

func (s *splitter) build(b *graph.Builder, run batchRun) {
	for first := 0; first < s.batch; first += run.items {
		items, made := min(run.items, s.batch-first), map[*graph.Value]*graph.Value{}
		for _, n := range run.nodes {
			inputs := make([]*graph.Value, len(n.Inputs))
			for i, v := range n.Inputs {
				if inputs[i] = made[v]; inputs[i] != nil {
					continue
				}
				if inputs[i] = v; s.joined[v] != nil {
					inputs[i] = s.joined[v]
				}
				if isCut(n, i) {
					each := v.Shape[0].Fix() / s.batch
					inputs[i] = narrow(b, inputs[i], 0, first*each, items*each)
				}
			}
			extent := n.Output().Shape[0].Fix() / s.batch * items
			part := b.Node(withFirstExtent(n.Op, sym.Of(extent)), inputs...)[0]
			made[n.Output()], s.origins[part.Node] = part, n
			s.parts[n.Output()] = append(s.parts[n.Output()], part)
		}
	}
}

func withFirstExtent(op graph.Op, extent sym.Int) graph.Op {
	switch op := op.(type) {
	case graph.Reshape:
		return graph.Reshape{Shape: op.Shape.With(0, extent)}
	case graph.Broadcast:
		return graph.Broadcast{Shape: op.Shape.With(0, extent)}
	case graph.Slice:
		op.Shape = op.Shape.With(0, extent)
		return op
	}
	return op
}
