// Package graph is the typed graph IR: values of known rank, computed by a few primitive operators
// and by composites that expand into them.
package graph

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Graph is a function from Inputs to Outputs. It is closed: the body of an If, Loop or Call sees only its own inputs.
type Graph struct {
	Name        string
	Inputs      []*Value // these have no Node
	Nodes       []*Node  // every node comes after the nodes that it reads
	Outputs     []*Value
	OutputNames []string // one for each output; passes replace values, but never these
}

// Node applies an operator to values.
type Node struct {
	Op      Op
	Inputs  []*Value
	Outputs []*Value
	Sources []string // the model's own nodes that this one came from
	Sites   []string // the decisions that shaped it

	// TakesTurns asks that it and the producer of its first input run band by band. It changes no result.
	TakesTurns bool
}

// Value is a tensor that is computed once and never changed.
type Value struct {
	sym.Type
	Node *Node
	Name string // the model's name for this tensor, if it has one

	// Aliases are its other names, such as an Identity gives. Passes do not keep them.
	Aliases []string

	// Place is nil until layouts are chosen.
	Place *Place

	uses    int
	numbers []number // its contents, if they follow from shapes alone and it is no constant
}

// Place says where a value lies in memory. Views, and the parts of a concatenation, lie in another value's storage.
type Place struct {
	Storage *Value
	sym.Layout
}

// Op is an operator with its attributes. Ops are never modified, and two that print alike with %v mean the same,
// except for Constant and those that hold graphs. Each type of operator has a row in info.go.
type Op interface {
	// Infer checks the input types and returns the output types.
	Infer(inputs []sym.Type) ([]sym.Type, error)
}

// Composite is an operator that is defined by other operators. A backend may have a kernel for it.
type Composite interface {
	Op
	Expand(b *Builder, inputs []*Value) []*Value
}

// Output returns the node's first, and usually only, result.
func (n *Node) Output() *Value { return n.Outputs[0] }

// Label names the node in messages and decision sites.
func (n *Node) Label() string {
	if len(n.Sources) > 0 {
		return n.Sources[0]
	}
	return OpName(n.Op)
}

// Uses returns how many node inputs and graph outputs are this value.
// It is exact after Prune, and never too low in Rewrite.
func (v *Value) Uses() int { return v.uses }

// Constant returns the value's contents, or nil if it is not a constant.
func (v *Value) Constant() *tensor.Tensor {
	op, _ := ProducedBy[Constant](v)
	return op.Value
}

// ProducedBy returns the operator that computes v, if it is a T.
func ProducedBy[T Op](v *Value) (op T, ok bool) {
	if v.Node != nil {
		op, ok = v.Node.Op.(T)
	}
	return op, ok
}

// TypesOf returns the types of values.
func TypesOf(values []*Value) []sym.Type {
	types := make([]sym.Type, len(values))
	for i, v := range values {
		types[i] = v.Type
	}
	return types
}

// Prune removes the nodes that no output depends on, and counts each value's uses.
func (g *Graph) Prune() {
	for _, v := range g.Inputs {
		v.uses = 0
	}
	for _, n := range g.Nodes {
		for _, v := range n.Outputs {
			v.uses = 0
		}
	}
	for _, v := range g.Outputs {
		v.uses++
	}
	for _, n := range slices.Backward(g.Nodes) {
		if !n.isDead() {
			for _, v := range n.Inputs {
				v.uses++
			}
		}
	}
	g.Nodes = slices.DeleteFunc(g.Nodes, (*Node).isDead)
}

func (n *Node) isDead() bool {
	return !slices.ContainsFunc(n.Outputs, func(v *Value) bool { return v.uses > 0 })
}

// Readers returns, for each value, the nodes that read it, in order. A node that reads it twice stands twice.
func (g *Graph) Readers() map[*Value][]*Node {
	readers := make(map[*Value][]*Node, len(g.Nodes))
	for _, n := range g.Nodes {
		for _, v := range n.Inputs {
			readers[v] = append(readers[v], n)
		}
	}
	return readers
}

// Walk calls visit on every graph nested in g, innermost first, and then on g. It stops at the first error.
func (g *Graph) Walk(visit func(*Graph) error) error {
	for _, n := range g.Nodes {
		for _, body := range Bodies(n.Op) {
			if err := body.Walk(visit); err != nil {
				return err
			}
		}
	}
	return visit(g)
}

// Clone returns a copy that shares only constants' contents with g. It has no places.
func (g *Graph) Clone() *Graph {
	b := NewBuilder(g.Name, nil)
	for _, v := range g.Inputs {
		b.Input(v.Name, v.Type)
	}
	return b.Finish(b.Splice(g, b.graph.Inputs), g.OutputNames)
}
