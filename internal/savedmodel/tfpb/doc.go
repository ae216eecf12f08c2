// Package tfpb holds the part of TensorFlow's file formats that nnc reads and writes.
package tfpb

//go:generate go run github.com/nnc/nnc/internal/protogen savedmodel.proto
