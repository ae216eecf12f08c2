package onnx

import (
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

type (
	value   = *graph.Value
	builder = ops.Builder
	region  = ops.Region
)

// failf stops the import. The message gets the node, operator and opset put before it.
func failf(format string, args ...any) { graph.Failf(format, args...) }
