package onnx

// Limits on a model, beside package tensor's limits on one tensor. docs/onnx.md states them.
const (
	maxFileBytes = 1<<31 - 1 // protobuf's own limit; larger models keep their weights in other files
	maxNesting   = 64        // subgraphs and function calls, one inside another
	maxNodes     = 1_000_000 // with every function call and unrolled loop step counted in full
	maxTable     = 1 << 26   // elements of a table that an operator computes while it is imported
	newestOpset  = 26
)
