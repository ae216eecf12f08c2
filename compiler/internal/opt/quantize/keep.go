package quantize

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/internal/suggest"
)

// glowKinds are the kinds of node that Glow spells otherwise than ONNX, and two of Caffe's.
var glowKinds = strings.Fields(`Convolution Convolution3D FullyConnected BatchMatMul BatchedAdd AvgPool AdaptiveAvgPool
	LocalResponseNormalization BatchedReduceAdd BatchedReduceMean ResizeNearest ResizeBilinear Swish
	Select ChannelShuffle InsertTensor ConvertTo Splat Save Broadcast Logit CmpEQ CmpLT CmpLTE
	SparseLengthsSum SparseLengthsWeightedSum EmbeddingBag
	InnerProduct FC`)

// keeper knows the nodes that are to keep their precision.
type keeper struct {
	requests  []string
	patterns  []*regexp.Regexp  // for names
	operators map[string]string // by node, where the model's reader tells
}

func newKeeper(requests []string, operators map[string]string) keeper {
	k := keeper{requests: requests, operators: operators}
	for _, request := range requests {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(request, "?")), `\*`, ".*")
		k.patterns = append(k.patterns, regexp.MustCompile("(?s)^"+pattern+"$"))
	}
	return k
}

func (k keeper) keeps(n *graph.Node) bool {
	for i, request := range k.requests {
		if hasKind(k.kindsOf(n), request) || slices.ContainsFunc(namesOf(n), k.patterns[i].MatchString) {
			return true
		}
	}
	return false
}

func hasKind(kinds []string, kind string) bool {
	return slices.ContainsFunc(kinds, func(known string) bool { return strings.EqualFold(known, kind) })
}

func namesOf(n *graph.Node) []string { return append([]string{n.Output().Name}, n.Sources...) }

// kindsOf lists the kinds that a node answers to. The first is what reports call it.
func (k keeper) kindsOf(n *graph.Node) []string {
	var kinds, aliases []string
	switch op := n.Op.(type) {
	case graph.Conv:
		kinds, aliases = []string{"Conv"}, []string{"Convolution"}
	case graph.MatMul:
		kinds, aliases = []string{"MatMul", "Gemm"}, []string{"FullyConnected", "BatchMatMul", "InnerProduct", "FC"}
	case graph.Pool:
		if kinds = []string{"MaxPool"}; op.Kind != graph.Max {
			kinds, aliases = []string{"AveragePool"}, []string{"AvgPool"}
		}
	case graph.Map:
		single, _ := op.Expr.Single()
		kinds = []string{single.String()}
	default:
		kinds = []string{graph.OpName(op)}
	}
	if operator := k.operators[n.Label()]; operator != "" {
		kinds = []string{operator}
	}
	return append(kinds, aliases...)
}

// check refuses a request that is neither a kind nor a name in the whole model g. A kind need not occur in it.
func (k keeper) check(g *graph.Graph, kinds []string) error {
	if len(k.requests) == 0 {
		return nil
	}
	kinds, names := slices.Concat(kinds, glowKinds), slices.Sorted(maps.Keys(k.operators))
	_ = g.Walk(func(body *graph.Graph) error {
		for _, n := range body.Nodes {
			names = append(names, namesOf(n)...)
		}
		return nil
	})
	for i, request := range k.requests {
		if !hasKind(kinds, request) && !slices.ContainsFunc(names, k.patterns[i].MatchString) {
			return fmt.Errorf(
				"cannot keep the precision of %q, which is neither a kind of node nor a node of this model%s",
				request, suggest.Hint(request, slices.Concat(kinds, names)))
		}
	}
	return nil
}
