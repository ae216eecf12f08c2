package onnx

import "fmt"

// Limits on a model, beside package tensor's limits on one tensor. docs/reference/onnx.md states them.
const (
	maxFileBytes = 1<<31 - 1 // protobuf's own limit; larger models keep their weights in other files
	maxNesting   = 64        // subgraphs and function calls, one inside another
	maxNodes     = 1_000_000 // with every function call and unrolled loop step counted in full
	maxTable     = 1 << 26   // elements of a table that an operator computes while it is imported
	maxFields    = 4_000_000 // names, attributes and other parts of a file, each of which takes far more memory than file space
	maxList      = 1 << 20   // elements of a list of sizes or axes
	newestOpset  = 26
)

var errTooDeep = fmt.Errorf("subgraphs and functions nest past the limit of %d", maxNesting)

func checkNesting(depth int) {
	if depth > maxNesting {
		failf("%w", errTooDeep)
	}
}

func checkSize(nodes int) {
	if nodes > maxNodes {
		failf("with its calls and loops written out, the model is past the limit of %d nodes", maxNodes)
	}
}
