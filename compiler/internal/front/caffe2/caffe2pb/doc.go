// Package caffe2pb holds the messages of Caffe2's file format, cut down to the fields that nnc reads.
package caffe2pb

//go:generate go run github.com/nnc/nnc/internal/protogen caffe2.proto
