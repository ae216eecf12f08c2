// Package passes turns an imported graph into the one that is lowered. One table lists the passes, and the driver owns
// verifying, timing, observing and skipping them.
package passes

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// pass changes one graph in place. The driver calls it on each nested graph too, innermost first.
type pass struct {
	name     string
	run      func(c *Config, g *graph.Graph) error
	required bool // lowering needs it, so it cannot be skipped
}

var passes = []pass{
	{name: "inline-functions", run: inlineFunctions},
	{name: "integer-products", run: makeIntegerProducts},
	{name: "specialize-regions", run: specializeRegions},
	{name: "fold-constants", run: foldConstants},
	{name: "simplify", run: simplify},
	{name: "keep-reduced-axes", run: keepReducedAxes},
	{name: "merge-views", run: mergeViews},
	{name: "cse", run: shareCommonNodes},
	{name: "recognize", run: recognize},
	{name: "fold-padding", run: foldPadding},
	{name: "share-heads", run: shareHeads},
	{name: "reshape-products", run: reshapeProducts},
	{name: "inline-composites", run: inlineComposites, required: true},
	{name: "fold-requantization", run: foldRequantization},
	{name: "expand-quantization", run: expandQuantization, required: true},
	{name: "hoist-maps", run: hoistMaps},
	{name: "merge-hoisted-views", run: mergeViews},
	{name: "fold-batch-norm", run: foldBatchNorm},
	{name: "dead-code", run: removeDeadCode},
	{name: "float-masks", run: floatMasks},
	{name: "fuse", run: fuse},
	{name: "split-batches", run: splitBatches},
	{name: "fuse-bands", run: fuseBands},
	{name: "layout", run: chooseLayouts, required: true},
}

// constraints record why the table is in its order.
var constraints = []constraint{
	{"inline-functions", "integer-products", "a function may dequantise for its caller"},
	{"integer-products", "specialize-regions", "quantised weights count as constants only after it"},
	{"recognize", "fold-requantization", "that would take the last factor of a pattern"},
	{"fold-requantization", "expand-quantization", "it starts from a Quantize"},
	{"expand-quantization", "hoist-maps", "it makes Maps"},
	{"specialize-regions", "fold-constants", "a branch that is always taken may give constants"},
	{"fold-constants", "simplify", "identities look for constant operands"},
	{"simplify", "merge-views", "a Gather that became a Slice joins the views around it"},
	{"simplify", "recognize", "patterns know a square as x*x, and have no Broadcasts"},
	{"keep-reduced-axes", "merge-views", "it leaves pairs of Reshapes that cancel"},
	{"merge-views", "recognize", "patterns know no Reshapes around a reduction"},
	{"cse", "recognize", "patterns compare values by identity"},
	{"merge-views", "fold-padding", "it looks through one Transpose only"},
	{"simplify", "fold-batch-norm", "a constant behind a Broadcast is not seen as one"},
	{"inline-functions", "recognize", "a pattern may cross a function's boundary"},
	{"recognize", "share-heads", "a softmax must be one node to follow its scores"},
	{"share-heads", "hoist-maps", "that would move the keys' scale in among their views"},
	{"fold-padding", "reshape-products", "that moves some padding out of windows again"},
	{"reshape-products", "inline-composites", "it makes Pads"},
	{"fold-padding", "inline-composites", "that turns the remaining Pads into concatenations"},
	{"hoist-maps", "fold-batch-norm", "an affine chain has no views in it"},
	{"fold-batch-norm", "fuse", "patterns match Maps of one operator"},
	{"fuse", "split-batches", "it multiplies the nodes, and each decision is to be asked once"},
	{"split-batches", "fuse-bands", "the images of a part are smaller, and may need no bands"},
	{"fuse", "fuse-bands", "a layer's epilogue is part of its band"},
	{"fuse-bands", "layout", "it moves nodes, and a reorder stays before its first reader"},
	{"fuse", "layout", "only values that are stored need a layout"},
}

type constraint struct{ before, after, reason string }

func init() {
	if err := checkOrder(passes, constraints); err != nil {
		panic(err)
	}
}

func checkOrder(table []pass, constraints []constraint) error {
	position := func(name string) int { return slices.IndexFunc(table, func(p pass) bool { return p.name == name }) }
	for i, p := range table {
		if position(p.name) != i {
			return fmt.Errorf("two passes are named %s", p.name)
		}
	}
	for _, c := range constraints {
		if before := position(c.before); before < 0 || before >= position(c.after) {
			return fmt.Errorf("pass %s must come before %s: %s", c.before, c.after, c.reason)
		}
	}
	return nil
}

// Optional lists the passes that can be skipped, in order.
func Optional() (names []string) {
	for _, p := range passes {
		if !p.required {
			names = append(names, p.name)
		}
	}
	return names
}
