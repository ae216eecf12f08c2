package ops

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Trees is an ensemble of decision trees, as a model states it.
// A link to a node is the index of a branch, or the complement of the index of a leaf.
type Trees struct {
	Branches []Branch
	Leaves   [][]Vote
	Roots    []int
	Targets  int
	Kind     graph.Reduction // how the trees' votes combine
}

// Branch tests one feature.
type Branch struct {
	Feature      int
	Test         Test
	Values       []float64 // one, unless the test is IsAmong
	MissingHolds bool      // the test holds for NaN
	Then, Else   int
}

// Test compares a feature with a branch's values.
type Test uint8

// The tests, in the order in which ONNX numbers them.
const (
	IsAtMost Test = iota
	IsUnder
	IsAtLeast
	IsOver
	Is
	IsNot
	IsAmong
)

// Vote is what a leaf gives to one target.
type Vote struct {
	Target int
	Weight float64
}

// Forest holds trees in the form that graph.Forest walks.
//
// Features become integer keys that order as they do, so that every test is made of "over this key". NaN is the
// greatest key. If some test needs it to be the least, there is a second set of keys in which it is.
type Forest struct {
	op                            graph.Forest
	nodes, roots, weights, firsts *tensor.Tensor
	features                      int
	hasSecondKeys                 bool
}

// MaxTreeDepth bounds the recursion that lays trees out.
const MaxTreeDepth = 10_000

type treeNode = [graph.NodeColumns]int64

type planter struct {
	*Forest
	trees   Trees
	order   keyOrder
	placed  []treeNode
	planted []*treeNode // by branch
}

// Plant checks trees, and lays them out for features and votes of a float type.
func Plant(trees Trees, dtype tensor.DType) *Forest {
	p := planter{Forest: &Forest{op: graph.Forest{Kind: trees.Kind, Targets: trees.Targets}, features: 1}}
	p.trees, p.order, p.planted = trees, orderOf(dtype), make([]*treeNode, len(trees.Branches))
	for _, branch := range trees.Branches {
		if branch.Feature < 0 || branch.Feature >= MaxTable {
			failf("a tree reads feature %d", branch.Feature)
		}
		p.features = max(p.features, branch.Feature+1)
	}
	var roots []int32
	for _, root := range trees.Roots {
		roots = append(roots, int32(p.place(p.plant(root, 0))))
	}
	p.roots = tensor.Of(tensor.Shape{len(roots)}, roots)
	p.nodes = tensor.New(p.order.dtype, tensor.Shape{len(p.placed), graph.NodeColumns})
	for i, node := range p.placed {
		for column, field := range node {
			p.nodes.SetInt(i*graph.NodeColumns+column, field)
		}
	}
	p.layOutLeaves(dtype)
	return p.Forest
}

// place returns the index of the first node. A node may be placed many times, since it says where its children are.
func (p *planter) place(nodes ...treeNode) int64 {
	first := len(p.placed)
	for _, node := range nodes {
		if node[graph.NodeLeaf] >= 0 {
			node[graph.NodeNext] = int64(len(p.placed))
		}
		p.placed = append(p.placed, node)
	}
	checkTable(tensor.Shape{len(p.placed)})
	return int64(first)
}

func (p *planter) plant(link, depth int) treeNode {
	switch {
	case link >= len(p.trees.Branches) || ^link >= len(p.trees.Leaves):
		failf("a tree leads to a node that does not exist")
	case link < 0:
		return treeNode{graph.NodeThreshold: p.order.greatest, graph.NodeLeaf: int64(^link)}
	case depth > MaxTreeDepth:
		failf("a tree has a cycle, or is past the limit of %d levels", MaxTreeDepth)
	case p.planted[link] != nil:
		return *p.planted[link]
	}
	branch := p.trees.Branches[link]
	children := map[bool]treeNode{true: p.plant(branch.Then, depth+1), false: p.plant(branch.Else, depth+1)}
	cuts, holdsFirst := p.order.cutsOf(branch)
	feature, missingHolds := branch.Feature, branch.MissingHolds || branch.Test == IsNot
	if holdsLast := holdsFirst == (len(cuts)%2 == 0); holdsLast != missingHolds && holdsFirst == missingHolds {
		feature, p.hasSecondKeys = feature+p.features, true
	} else if holdsLast != missingHolds {
		cuts = append(cuts, p.order.infinity)
	}
	node := p.search(feature, cuts, children[holdsFirst], children[!holdsFirst])
	p.planted[link] = &node
	return node
}

// search leads to even if a key is over an even number of the cuts, and otherwise to odd.
func (p *planter) search(feature int, cuts []int64, even, odd treeNode) treeNode {
	if len(cuts) == 0 {
		return even
	}
	middle := len(cuts) / 2
	under := p.search(feature, cuts[:middle], even, odd)
	if middle%2 == 0 {
		even, odd = odd, even
	}
	next := p.place(under, p.search(feature, cuts[middle+1:], even, odd))
	return treeNode{
		graph.NodeThreshold: cuts[middle], graph.NodeFeature: int64(feature), graph.NodeNext: next, graph.NodeLeaf: -1,
	}
}

// layOutLeaves gives every leaf as many adjacent targets as the widest needs.
func (p *planter) layOutLeaves(dtype tensor.DType) {
	leaves, width := p.trees.Leaves, 1
	firsts := make([]int32, len(leaves))
	for leaf, votes := range leaves {
		first, last := p.trees.Targets, 0
		for _, vote := range votes {
			if vote.Target < 0 || vote.Target >= p.trees.Targets {
				failf("a leaf votes for target %d of %d", vote.Target, p.trees.Targets)
			}
			first, last = min(first, vote.Target), max(last, vote.Target)
		}
		firsts[leaf], width = int32(first), max(width, last+1-first)
	}
	checkTable(tensor.Shape{len(leaves), tensor.CeilDiv(width, 8)})
	p.weights = tensor.New(dtype, tensor.Shape{len(leaves), width})
	combine := map[graph.Reduction]func(a, b float64) float64{
		graph.Sum: func(a, b float64) float64 { return a + b }, graph.Max: math.Max, graph.Min: math.Min,
	}[p.op.Kind]
	for leaf, votes := range leaves {
		firsts[leaf] = min(firsts[leaf], int32(p.trees.Targets-width))
		for i := range width {
			p.weights.SetFloat(leaf*width+i, p.abstention())
		}
		for _, vote := range votes {
			at := leaf*width + vote.Target - int(firsts[leaf])
			p.weights.SetFloat(at, combine(p.weights.Float(at), vote.Weight))
		}
	}
	p.firsts = tensor.Of(tensor.Shape{len(leaves)}, firsts)
}

// abstention is the weight that changes no score.
func (f *Forest) abstention() float64 {
	switch f.op.Kind {
	case graph.Max:
		return math.Inf(-1)
	case graph.Min:
		return math.Inf(1)
	}
	return 0
}

// Walk returns the scores of each row of a matrix. A target that gets no vote scores zero.
func (b *Builder) Walk(f *Forest, x value) value {
	if !sym.AtMost(f.features, x.Shape[1]) {
		failf("the trees read %d features, and the input is %v", f.features, x.Type)
	}
	x = b.Convert(b.Head(x, 1, sym.Of(f.features)), f.weights.DType)
	order := orderOf(x.DType)
	keys := order.keys(b, x, order.greatest)
	if f.hasSecondKeys {
		keys = b.Concat(1, keys, order.keys(b, x, -order.greatest))
	}
	nodes, roots := b.Constant(f.nodes), b.Constant(f.roots)
	scores := b.Node(f.op, keys, nodes, roots, b.Constant(f.weights), b.Constant(f.firsts))[0]
	if f.op.Kind == graph.Sum {
		return scores
	}
	return b.KeepWhere(b.Differs(scores, b.Scalar(scores, f.abstention())), scores, 0)
}

// keyOrder maps the floats of one type to integers of their size, in order. Both zeros have one key.
type keyOrder struct {
	dtype              tensor.DType
	infinity, greatest int64
}

func orderOf(dtype tensor.DType) keyOrder {
	if dtype == tensor.Float64 {
		return keyOrder{tensor.Int64, int64(math.Float64bits(math.Inf(1))), math.MaxInt64}
	}
	return keyOrder{tensor.Int32, int64(math.Float32bits(float32(math.Inf(1)))), math.MaxInt32}
}

func (o keyOrder) key(x float64) int64 {
	size := int64(math.Float64bits(math.Abs(x)))
	if o.dtype == tensor.Int32 {
		size = int64(math.Float32bits(float32(math.Abs(x))))
	}
	if x < 0 {
		return -size
	}
	return size
}

func (o keyOrder) keys(b *Builder, x value, missing int64) value {
	number := func(n int64) value { return b.Integer(o.dtype, int(n)) }
	bits := b.Bitcast(x, o.dtype)
	size := b.Apply(graph.And, bits, number(o.greatest))
	keys := b.Where(b.Less(bits, number(0)), b.Apply(graph.Neg, size), size)
	return b.Where(b.Less(number(o.infinity), size), number(missing), keys)
}

// cutsOf returns, in order, the keys after which a test's answer changes, and its answer for the least key.
func (o keyOrder) cutsOf(branch Branch) (cuts []int64, holdsFirst bool) {
	var keys []int64
	for _, x := range branch.Values {
		if !math.IsNaN(x) {
			keys = append(keys, o.key(x))
		}
	}
	if len(keys) == 0 {
		return nil, branch.Test == IsNot
	}
	switch branch.Test {
	case IsAtMost, IsOver:
		return keys, branch.Test == IsAtMost
	case IsUnder, IsAtLeast:
		return []int64{keys[0] - 1}, branch.Test == IsUnder
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		cuts = append(cuts, key-1, key)
	}
	return cuts, branch.Test == IsNot
}
