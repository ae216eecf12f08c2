package host

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// layers is a graph as a list of the smallest pieces worth cutting it into. Cut i lies before layer i.
//
// Only values that depend on an input or on chance belong to a layer, and cross cuts.
// Each piece that reads any other has its own copy.
type layers struct {
	*graph.Graph
	builder *graph.Builder
	values  []*graph.Value // those, in order
	lives   map[*graph.Value]life
	labels  []string // of each layer's first node
	work    []int    // before each cut
}

// life is the layer that computes a value, or -1 for an input, and the last that reads it.
type life struct{ first, last int }

// flopsPerByte is about what a core computes while it streams one byte from memory.
const flopsPerByte = 8

func newLayers(g *graph.Graph) *layers {
	l := &layers{
		builder: graph.NewBuilder(g.Name, nil), lives: map[*graph.Value]life{},
		labels: []string{g.Name}, work: []int{0, 0},
	}
	define := func(v *graph.Value, layer int) { l.values, l.lives[v] = append(l.values, v), life{layer, layer} }
	read := func(values []*graph.Value) {
		for _, v := range values {
			if l.varies(v) {
				l.lives[v] = life{l.lives[v].first, l.count() - 1}
			}
		}
	}
	for _, v := range g.Inputs {
		define(l.builder.Input(v.Name, v.Type), -1)
	}
	l.Graph = l.builder.Finish(l.builder.Splice(g, l.values), g.OutputNames)
	isFirst := true
	for _, n := range l.Nodes {
		if !slices.ContainsFunc(n.Inputs, l.varies) && !n.IsRandom() {
			continue
		}
		if l.beginsLayer(n) {
			if !isFirst {
				l.labels, l.work = append(l.labels, ""), append(l.work, l.work[l.count()])
			}
			l.labels[l.count()-1], isFirst = n.Label(), false
		}
		read(n.Inputs)
		for _, v := range n.Outputs {
			define(v, l.count()-1)
		}
		l.work[l.count()] += workOf(n)
	}
	read(l.Outputs)
	return l
}

func (l *layers) count() int { return len(l.labels) }

func (l *layers) varies(v *graph.Value) bool {
	_, isListed := l.lives[v]
	return isListed
}

// beginsLayer keeps biases, normalisations and activations with the node that they would fuse into.
func (l *layers) beginsLayer(n *graph.Node) bool {
	const largestVector = 32 << 10
	isLargeConstant := func(v *graph.Value) bool { return v.Constant() != nil && v.Fix().Bytes() > largestVector }
	return n.Info().Product || n.Info().Region || slices.ContainsFunc(n.Inputs, isLargeConstant)
}

// workOf estimates a node's time in flops. It counts a loop's body once.
func workOf(n *graph.Node) (work int) {
	for _, body := range graph.Bodies(n.Op) {
		for _, inner := range body.Nodes {
			work += workOf(inner)
		}
	}
	switch _, isConstant := n.Op.(graph.Constant); {
	case n.Info().Product:
		return max(kind.Flops(n), flopsPerByte*kind.Traffic(n))
	case isConstant || n.Info().View:
		return 0
	}
	return work + kind.Flops(n)
}

// crossing lists the values that are handed over at a cut.
// Those are all the inputs at the first, and the outputs at the last.
func (l *layers) crossing(cut int) []*graph.Value {
	switch cut {
	case 0:
		return l.Inputs
	case l.count():
		return l.Outputs
	}
	staysOnOneSide := func(v *graph.Value) bool { return l.lives[v].first >= cut || l.lives[v].last < cut }
	return slices.DeleteFunc(slices.Clone(l.values), staysOnOneSide)
}

func (l *layers) crossingBytes(cut int) (bytes int) {
	for _, v := range l.crossing(cut) {
		bytes += v.Fix().Bytes()
	}
	return bytes
}

// between returns the graph between two cuts, with its site's reads and passes.
func (l *layers) between(from, to int) (g *graph.Graph, reads, passes []int) {
	isHanded := func(v *graph.Value) bool { return l.varies(v) && l.lives[v].first < from }
	handed := l.crossing(from)
	var outputs []*graph.Value
	for _, v := range l.crossing(to) {
		// The last part copies even the outputs that it is handed, so that none shares memory with an input or another.
		if to < l.count() && isHanded(v) {
			passes = append(passes, slices.Index(handed, v))
		} else {
			passes, outputs = append(passes, len(handed)+len(outputs)), append(outputs, v)
		}
	}
	g, inputs := l.builder.Extract(l.Name, outputs, nil, isHanded)
	for _, v := range inputs {
		reads = append(reads, slices.Index(handed, v))
	}
	return g, reads, passes
}
