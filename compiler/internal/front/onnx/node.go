package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// node is what an operator's definition sees: a step, with values for its inputs.
type node struct {
	*step
	scope    *scope
	args     []binding      // an omitted input has no value
	declared []tensor.DType // by output; 0 where none is
	bound    []binding      // the outputs, if they are not plain values
}

// has reports whether input i is given.
func (n *node) has(i int) bool { return i < len(n.args) && !n.args[i].isOmitted() }

// input returns a required input. A 16-bit float arrives as float32.
func (n *node) input(i int) value { return n.arg(i).tensor() }

func (n *node) arg(i int) binding {
	if !n.has(i) {
		failf("input %d is missing", i)
	}
	return n.args[i]
}

// inputOfRank returns a required input, and checks its rank.
func (n *node) inputOfRank(i, rank int) value {
	x := n.input(i)
	if x.Rank() != rank {
		failf("input %d is %v, but needs rank %d", i, x.Type, rank)
	}
	return x
}

// optional returns input i, or nil if it is omitted.
func (n *node) optional(i int) value {
	if !n.has(i) {
		return nil
	}
	return n.input(i)
}

// variadic returns all inputs, of which there is at least one.
func (n *node) variadic() []value {
	values := make([]value, max(len(n.args), 1))
	for i := range values {
		values[i] = n.input(i)
	}
	return values
}

// knownInts returns the contents of a required input of integers, which may end the stage: see ops.Builder.Known.
func (n *node) knownInts(i int) []int { return n.knownList(i).Ints() }

func (n *node) knownList(i int) *tensor.Tensor { return n.scope.builder.KnownList(n.input(i)) }

// sizes returns the elements of a required input, which may be open and may end the stage: see ops.Builder.Sizes.
func (n *node) sizes(i int) []sym.Int { return n.scope.builder.Sizes(n.input(i)) }

// size is sizes for an input of one element.
func (n *node) size(i int) sym.Int { return n.scope.builder.Size(n.input(i)) }

// sizesFrom is intsFrom for sizes.
func (n *node) sizesFrom(name string, i int) []sym.Int {
	if n.has(i) {
		return n.sizes(i)
	}
	if stated := n.ints(name); stated != nil {
		return sym.Ints(stated...)
	}
	return nil
}

// knownInt returns the one element of a required input.
func (n *node) knownInt(i int) int {
	return int(n.scope.builder.Known(n.scope.builder.Single(n.input(i))).Int(0))
}

// knownFloat returns the one element of a required input.
func (n *node) knownFloat(i int) float64 {
	return n.scope.builder.Known(n.scope.builder.Single(n.input(i))).Float(0)
}

// intsFrom returns a list that old opsets give as an attribute and new ones as input i. It is nil if neither is there.
func (n *node) intsFrom(name string, i int) []int {
	if n.has(i) {
		return n.knownInts(i)
	}
	return n.ints(name)
}

// wants reports whether anything reads output i.
func (n *node) wants(i int) bool {
	return i < len(n.outputs) && n.isRead[i]
}

// dtypeOf returns the model's own type for a required input, which may be a 16-bit float.
func (n *node) dtypeOf(i int) tensor.DType { return n.arg(i).dtype }

// declare states the model's own type for output i. Without it, a float32 output has the type of the first float input.
func (n *node) declare(i int, dtype tensor.DType) {
	for len(n.declared) <= i {
		n.declared = append(n.declared, 0)
	}
	n.declared[i] = dtype
}

// typeOfOutput returns the model's own type for output i, which was computed as v.
func (n *node) typeOfOutput(i int, v value) tensor.DType {
	if v.DType != tensor.Float32 {
		return v.DType
	}
	if i < len(n.declared) && ops.Computed(n.declared[i]) == v.DType {
		return n.declared[i]
	}
	first := slices.IndexFunc(n.args, func(a binding) bool { return a.dtype.IsFloat() })
	if first >= 0 && n.args[first].dtype.IsHalf() {
		return n.args[first].dtype
	}
	return v.DType
}

// prepared returns what is made from the node's attributes, the same in every import. In a function they may be the
// call's, so there it is made each time.
func prepared[T any](n *node, key any, build func() T) T {
	if n.scope.frame.attributes != nil {
		return build()
	}
	made, isMade := n.prepared.Load(key)
	if !isMade {
		made, _ = n.prepared.LoadOrStore(key, build())
	}
	return made.(T)
}
