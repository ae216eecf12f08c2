// Package network makes a model of a plain list of layers, each of which is written in package ops.
// It serves the formats that have no control flow.
package network

import (
	"errors"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Network is a model as its loader describes it.
// Its layers run in order, and may write a name again: later ones then read the new value.
type Network struct {
	Name    string
	Noun    string // for a layer, in messages
	Inputs  []Input
	Outputs []frontend.Port
	Weights map[string]*tensor.Tensor
	Layers  []*Layer
}

// Input is an input of a Network.
type Input struct {
	frontend.Port
	IfNeeded bool // it is left out unless an output depends on it
}

// Layer is a node of a Network. What is wrong with it counts only if an output depends on it, or may:
// one that declares no outputs can hold other layers.
type Layer struct {
	Name, Type      string
	Inputs, Outputs []string
	Unsupported     []string // what it needs and nnc lacks

	build LayerFunc
	err   error

	// Assemble sets the rest.
	label         string
	reads, writes []string // Inputs and Outputs, with a name of its own for each write
	isWanted      []bool   // for each output
}

type value = *graph.Value

// LayerFunc adds a layer's computation to the graph, and returns its outputs.
type LayerFunc func(b *ops.Builder, in []value) []value

// Prepare has the layer built by what prepare returns, or notes why that stopped.
func (l *Layer) Prepare(prepare func() LayerFunc) {
	l.err = ops.Catch(func() { l.build = prepare() })
	if slices.Contains(l.Inputs, "") || slices.Contains(l.Outputs, "") {
		l.err = errors.New("an input or output has no name")
	}
}

// Wants reports whether anything reads output i. It is for the layer's LayerFunc, which may leave off the others.
func (l *Layer) Wants(i int) bool { return i < len(l.isWanted) && l.isWanted[i] }

// OneOutput builds a layer with a single result.
func OneOutput(f func(b *ops.Builder, in []value) value) LayerFunc {
	return func(b *ops.Builder, in []value) []value { return []value{f(b, in)} }
}

// Unary builds a layer with a single input and result.
func Unary(f func(b *ops.Builder, x value) value) LayerFunc {
	return OneOutput(func(b *ops.Builder, in []value) value { return f(b, in[0]) })
}
