// Package caffepb holds the messages of a caffemodel, cut down to the layers' names and weights.
// Forks of Caffe agree on those, but give the same numbers to different options.
package caffepb

//go:generate go run github.com/nnc/nnc/internal/protogen caffe.proto
