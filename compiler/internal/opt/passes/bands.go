package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// fuseBands runs chains of layers a band of rows at a time, so that the images between them stay in cache.
// Each band is ordinary nodes on slices. The rows that two bands share are copied, not computed again.
func fuseBands(c *Config, g *graph.Graph) error {
	if c.Decider.ShareKernels {
		return nil
	}
	g.Prune()
	cache, census := c.Decider.Target.L2*c.Decider.Threads, takeCensus(c, g)
	chains := map[*graph.Value][]*graph.Node{} // by their last value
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
		if decision.Index == 1 {
			if chains[x] == nil {
				chains[x] = []*graph.Node{x.Node}
			}
			chains[n.Output()] = append(chains[x], n)
			delete(chains, x)
		}
	}
	origins := map[*graph.Node]*graph.Node{}
	err := rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) *graph.Value {
		if chains[v] == nil {
			return nil
		}
		return (&bander{b: b, chain: chains[v], origins: origins}).build(bandSize(chains[v], cache))
	})
	for n, origin := range origins {
		n.Sources, n.Sites = origin.Sources, origin.Sites
	}
	return err
}

// canBand reports whether n has the same images and rows in every run, and every output row reads some input row, so
// that no band is all padding.
func canBand(n *graph.Node) bool {
	if n == nil || !isMap(n) && !kind.IsImage(n) {
		return false
	}
	for _, v := range []*graph.Value{n.Inputs[0], n.Output()} {
		if !v.Shape[0].IsConst() || !v.Shape[2].IsConst() {
			return false
		}
	}
	w := windowOf(n)
	return w.Before[0] < w.Reach(0) && w.After[0] < w.Reach(0)
}

func windowOf(n *graph.Node) graph.Window {
	switch op := graph.CoreOf(n).(type) {
	case graph.Conv:
		return op.Window
	case graph.Pool:
		return op.Window
	}
	return graph.NewWindow(1, 1)
}

func withWindow(op graph.Op, w graph.Window) graph.Op {
	switch op := op.(type) {
	case graph.Centered:
		return graph.Centered{Product: withWindow(op.Product, w)}
	case graph.Conv:
		return graph.Conv{Window: w, Groups: op.Groups}
	}
	return graph.Pool{Window: w, Kind: op.(graph.Pool).Kind}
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

// bandSize returns how much of the chain's result makes a band: some whole images, or some rows of one.
func bandSize(chain []*graph.Node, cache int) (images, rows int) {
	// More bands than this would make a long program, and gain little.
	const mostBands = 256
	shape, room := chain[len(chain)-1].Output().Shape, cache*3/4
	batch, height := shape[0].Fix(), shape[2].Fix()
	if images = max(room/bandBytes(chain, height), tensor.CeilDiv(batch, mostBands)); images > 1 {
		return tensor.CeilDiv(batch, tensor.CeilDiv(batch, images)), height
	}
	rows = height
	for rows > tensor.CeilDiv(height, mostBands/batch) && bandBytes(chain, rows) > room {
		rows--
	}
	return 1, tensor.CeilDiv(height, tensor.CeilDiv(height, rows))
}

// bandBytes returns the most that one layer of the chain reads and writes for a band.
func bandBytes(chain []*graph.Node, rows int) (most int) {
	for _, n := range slices.Backward(chain) {
		w := windowOf(n)
		most = max(most, rows*rowBytes(n.Output())+((rows-1)*w.Strides[0]+w.Reach(0))*rowBytes(n.Inputs[0]))
		rows *= w.Strides[0]
	}
	return most
}

// bander builds the bands of one chain.
type bander struct {
	b       *graph.Builder
	chain   []*graph.Node
	origins map[*graph.Node]*graph.Node

	firstImage, images int
	layers             []layerProgress
}

// layerProgress says how far a layer has got in the current images.
type layerProgress struct {
	done int          // output rows
	kept *graph.Value // the input rows that the last band read and the next reads again, if any
}

func (r *bander) build(images, rows int) *graph.Value {
	last := len(r.chain) - 1
	shape := r.chain[last].Output().Shape
	batch, height := shape[0].Fix(), shape[2].Fix()
	var groups []*graph.Value
	for ; r.firstImage < batch; r.firstImage += images {
		r.images = min(images, batch-r.firstImage)
		r.layers = make([]layerProgress, len(r.chain))
		var bands []*graph.Value
		for end := rows; end < height+rows; end += rows {
			bands = append(bands, r.advance(last, min(end, height)))
		}
		groups = append(groups, r.b.Concat(2, bands...))
	}
	return r.b.Concat(0, groups...)
}

// advance returns a layer's output rows from those that it has done up to end, of which there is at least one.
func (r *bander) advance(layer, end int) *graph.Value {
	n, progress := r.chain[layer], &r.layers[layer]
	first, w := progress.done, windowOf(n)
	progress.done = end
	inputs := slices.Clone(n.Inputs)
	if isMap(n) {
		for i, v := range inputs {
			inputs[i] = r.rowsOf(v, first, end)
		}
		return r.apply(n, n.Op, inputs...)
	}
	top, bottom := first*w.Strides[0]-w.Before[0], (end-1)*w.Strides[0]-w.Before[0]+w.Reach(0)
	from, to := max(top, 0), min(bottom, n.Inputs[0].Shape[2].Fix())
	w.Before, w.After = []int{from - top, w.Before[1]}, []int{bottom - to, w.After[1]}
	if layer == 0 {
		inputs[0] = r.rowsOf(inputs[0], from, to)
	} else {
		inputs[0] = r.gatherRows(layer, from, to)
	}
	fused := graph.AsFused(n)
	for i := fused.Arity; i < len(inputs); i++ {
		inputs[i] = r.rowsOf(inputs[i], first, end)
	}
	fused.Anchor = withWindow(fused.Anchor, w)
	result := r.apply(n, fused, inputs...)
	progress.kept = nil
	if next := max(top+(end-first)*w.Strides[0], 0); layer > 0 && next < to && sym.Less(end, n.Output().Shape[2]) {
		// Set aside in a small buffer, they leave the band's own free for the next band.
		shared := narrow(r.b, inputs[0], 2, next-from, to-next)
		progress.kept = r.apply(n, graph.Map{Expr: graph.Identity(inputs[0].DType)}, shared)
	}
	return result
}

// gatherRows returns a layer's input rows from and up to: those that it kept, and new ones from the layer before.
func (r *bander) gatherRows(layer, from, to int) *graph.Value {
	var parts []*graph.Value
	if kept := r.layers[layer].kept; kept != nil {
		// A view is never written in place, which would claim the next band's buffer early.
		parts = append(parts, r.b.Node(graph.Reshape{Shape: kept.Shape}, kept)[0])
	}
	if done := r.layers[layer-1].done; done < to {
		skipped := max(from-done, 0)
		parts = append(parts, narrow(r.b, r.advance(layer-1, to), 2, skipped, to-done-skipped))
	}
	rows := r.b.Concat(2, parts...)
	if len(parts) > 1 {
		r.origins[rows.Node] = r.chain[layer]
	}
	return rows
}

// rowsOf returns the current images' part of a value that may be broadcast.
func (r *bander) rowsOf(v *graph.Value, from, to int) *graph.Value {
	if !v.Shape[0].Is(1) {
		v = narrow(r.b, v, 0, r.firstImage, r.images)
	}
	if !v.Shape[2].Is(1) {
		v = narrow(r.b, v, 2, from, to-from)
	}
	return v
}

func (r *bander) apply(origin *graph.Node, op graph.Op, inputs ...*graph.Value) *graph.Value {
	v := r.b.Node(op, inputs...)[0]
	r.origins[v.Node] = origin
	return v
}
