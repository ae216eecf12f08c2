// Package onnxpb holds the messages of ONNX's file format, cut down to the fields that nnc reads.
package onnxpb

//go:generate go run github.com/nnc/nnc/internal/protogen onnx.proto
