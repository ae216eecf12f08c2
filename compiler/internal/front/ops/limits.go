package ops

import "github.com/nnc/nnc/compiler/internal/ir/tensor"

// Limits on an import, beside package tensor's limits on one tensor. docs/reference/onnx.md states them.
const (
	MaxNodes = 1_000_000 // with every function call and unrolled loop step counted in full
	MaxTable = 1 << 26   // elements of a table that an operator computes while it is imported
	MaxList  = 1 << 20   // elements of a list of sizes or axes
)

// maxWindowNumber keeps the arithmetic on a window's numbers from overflowing.
const maxWindowNumber = 1 << 30

// CheckSize refuses a model with too many nodes.
func CheckSize(nodes int) {
	if nodes > MaxNodes {
		failf("with its calls and loops written out, the model is past the limit of %d nodes", MaxNodes)
	}
}

// checkTable refuses a shape that is too large to fill in while importing.
func checkTable(shape tensor.Shape) {
	if err := (tensor.Type{DType: tensor.Bool, Shape: shape}).Check(); err != nil || shape.Count() > MaxTable {
		failf("shape %v is negative, or past the limit of %d elements for a computed table", shape, MaxTable)
	}
}
