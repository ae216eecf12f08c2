package graph

import (
	"errors"
	"fmt"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Forest walks each row down each decision tree, and combines the leaves that it reaches, in the trees' order. It takes
//
//	keys     [rows, features]   signed integers
//	nodes    [nodes, 4]         of the same type, with the columns below
//	roots    [trees]            int32
//	weights  [leaves, width]    floats
//	firsts   [leaves]           int32: the target that a leaf's first weight is for
//
// and gives [rows, Targets]. All but the keys are constants whose indices are in range, and every walk ends.
type Forest struct {
	Kind    Reduction
	Targets int
}

// The columns of a forest's node. A walk goes on to the node Next, or to the one after that if the row's Feature is
// over the Threshold. A leaf leads to itself, and only in a leaf is Leaf not negative.
const (
	NodeThreshold = iota
	NodeFeature
	NodeNext
	NodeLeaf
	NodeColumns
)

// Infer implements Op.
func (op Forest) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := errors.Join(arity(in, 5), computable(in)); err != nil {
		return nil, err
	}
	keys, nodes, weights := in[0], in[1], in[3]
	if keys.Rank() != 2 || weights.Rank() != 2 || keys.DType != nodes.DType || !weights.DType.IsFloat() ||
		keys.DType != tensor.Int32 && keys.DType != tensor.Int64 {
		return nil, fmt.Errorf("cannot walk %v down %v to %v", keys, nodes, weights)
	}
	shape := sym.Shape{keys.Shape[0], sym.Of(op.Targets)}
	return result(weights.DType, shape), checkKind(op.Kind, weights.DType, Sum, Max, Min)
}
