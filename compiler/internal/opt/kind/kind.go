// Package kind describes the families of kernels: what each accepts, which options it has, and what it costs.
// It holds the compiler's one cost model, so the passes, the heuristics and the schedules all assume the same machine.
package kind

import (
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// Family is a class of kernels that accept alike nodes and cost alike.
type Family int

// The families.
const (
	Other Family = iota
	Elementwise
	Reduction
	Normalization // softmax too
	MatrixProduct // pointwise convolutions too
	Convolution
	Depthwise
	Pooling
	Attention
	Function // of the model
)

type description struct {
	name string // features are named after it, so it never changes

	// accepts is given the node's op without its epilogue and zero points. It looks at types alone, so passes can ask
	// before layouts exist. No two families accept one node.
	accepts func(n *graph.Node, core graph.Op) bool

	// tiles lists the register tiles to try. A family that has them is tuned: its kernels take a schedule.
	tiles func(t *target.Target, isInteger bool) []Tile
	// canFetch says that tiles can ask for the lines of their images ahead.
	canFetch bool

	// vectorSpeedup is the arithmetic that a lane does, over that of scalar code. Without it, the kernels are scalar.
	vectorSpeedup float64
	// multipliesCodes says that 8-bit inputs are not widened to floats first.
	multipliesCodes bool
	sharing         sharing
}

// sharing is the price of a kernel that takes its extents at run time.
type sharing struct {
	copies   int     // baked copies that take about its room, since it has code for every edge and lists of parameters
	slowdown float64 // as a fraction of the time
	overhead float64 // of starting the innermost loop, in its steps
}

const tunedSpeedup = 1.8

var families = [...]description{
	Other: {name: "other", sharing: sharing{copies: 1, slowdown: 0.03, overhead: 16}},
	Elementwise: {
		name: "elementwise", accepts: is[graph.Map],
		vectorSpeedup: 1, sharing: sharing{copies: 2, slowdown: 0.03, overhead: 16},
	},
	Reduction: {
		name: "reduction", accepts: is[graph.Reduce],
		vectorSpeedup: 1, sharing: sharing{copies: 2, slowdown: 0.03, overhead: 16},
	},
	Normalization: {
		name: "normalization", accepts: isNormalization,
		vectorSpeedup: 1, sharing: sharing{copies: 2, slowdown: 0.03, overhead: 16},
	},
	MatrixProduct: {
		name: "matmul", accepts: isMatrixProduct, tiles: productTiles, canFetch: true,
		vectorSpeedup: tunedSpeedup, multipliesCodes: true, sharing: sharing{copies: 3, slowdown: 0.01, overhead: 3},
	},
	Convolution: {
		name: "convolution", accepts: isConvolution, tiles: productTiles, canFetch: true,
		vectorSpeedup: tunedSpeedup, multipliesCodes: true, sharing: sharing{copies: 1, slowdown: 0.01, overhead: 3},
	},
	Depthwise: {
		name: "depthwise", accepts: isDepthwise, tiles: strips,
		vectorSpeedup: tunedSpeedup, sharing: sharing{copies: 4, slowdown: 0.25},
	},
	Pooling: {
		name: "pooling", accepts: isPooling, tiles: strips,
		vectorSpeedup: tunedSpeedup, sharing: sharing{copies: 4, slowdown: 0.25},
	},
	Attention: {
		name: "attention", accepts: is[graph.Attention], tiles: productTiles,
		vectorSpeedup: tunedSpeedup, sharing: sharing{copies: 1, slowdown: 0.01, overhead: 3},
	},
	Function: {name: "function", sharing: sharing{copies: 1, slowdown: 0.03, overhead: 16}},
}

// Of returns the family of the kernel that computes a node, or the anchor of a fused one.
func Of(n *graph.Node) Family {
	if len(n.Outputs) != 1 {
		return Other
	}
	core := graph.CoreOf(n)
	for i := range families {
		if f := &families[i]; f.accepts != nil && f.accepts(n, core) && (f.tiles == nil || hasTunedInput(n)) {
			return Family(i)
		}
	}
	return Other
}

func (f Family) String() string { return families[f].name }

// IsTuned reports whether the family's kernels take a schedule.
func (f Family) IsTuned() bool { return families[f].tiles != nil }

// IsTuned reports whether a node's kernel takes a schedule.
func IsTuned(n *graph.Node) bool { return Of(n).IsTuned() }

// IsImage reports whether a node has a tuned kernel that writes channels-last images.
func IsImage(n *graph.Node) bool {
	if !IsTuned(n) {
		return false
	}
	core := graph.CoreOf(n)
	return is[graph.Conv](n, core) || is[graph.Pool](n, core)
}

// IsInteger reports whether a node with a tuned kernel reads 8-bit codes.
func IsInteger(n *graph.Node) bool { return graph.IsCode(n.Inputs[0].DType) }
