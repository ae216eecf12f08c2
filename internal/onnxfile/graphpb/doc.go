// Package graphpb holds the part of ONNX's file format that a policy needs.
package graphpb

//go:generate go run github.com/nnc/nnc/internal/protogen policy_graph.proto
