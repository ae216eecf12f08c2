package graph

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/room"
)

// Folder evaluates nodes while a graph is built.
type Folder interface {
	// Fold returns the outputs of a node whose inputs are all constants, or nil to leave it for run time.
	Fold(n *Node) []*tensor.Tensor
}

// Builder appends nodes to a graph. So that operators read as tensor algebra, its methods return no errors:
// they stop the build, and Catch turns that into an error.
type Builder struct {
	// Sources is recorded in each new node.
	Sources []string

	graph  *Graph
	folder Folder
	types  []sym.Type // room for a node's input types
}

// NewBuilder starts an empty graph. Without a folder, nothing is folded.
func NewBuilder(name string, folder Folder) *Builder {
	return &Builder{graph: &Graph{Name: name}, folder: folder}
}

// Nested starts the body of a region, with this builder's folder and sources.
func (b *Builder) Nested(name string) *Builder {
	return &Builder{Sources: b.Sources, graph: &Graph{Name: name}, folder: b.folder}
}

type failure struct{ error }

// Failf stops the build. The nearest Catch returns the error, which shows open shapes as they are in the example.
func Failf(format string, args ...any) {
	for i, arg := range args {
		args[i] = atExample(arg)
	}
	panic(failure{fmt.Errorf(format, args...)})
}

// Catch runs build, and returns the error that stopped it, if any. Other panics are bugs, and pass through.
func Catch(build func()) (err error) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case failure:
			err = caught.error
		case room.Shortage:
			err = caught
		default:
			panic(caught)
		}
	}()
	build()
	return nil
}

// Input adds an input to the graph.
func (b *Builder) Input(name string, typ sym.Type) *Value {
	if err := typ.Check(); err != nil {
		Failf("input %q: %w", name, err)
	}
	v := &Value{Type: typ, Name: name}
	b.graph.Inputs = append(b.graph.Inputs, v)
	return v
}

// Node applies op, and returns its outputs. They are constants if the folder could evaluate them.
func (b *Builder) Node(op Op, inputs ...*Value) []*Value {
	b.types = b.types[:0]
	for _, v := range inputs {
		b.types = append(b.types, v.Type)
	}
	types := infer(op, b.types)
	for _, typ := range types {
		if err := typ.Check(); err != nil {
			Failf("%w", err)
		}
	}
	n := b.newNode(op, inputs, types...)
	b.simplifyOpen(n)
	if contents := b.fold(n); len(contents) == 1 {
		clear(n.Inputs) // or the node's block would keep the weights that it was folded from
		n.Op, n.Inputs = Constant{contents[0]}, nil
	} else if len(contents) > 1 {
		for i, t := range contents {
			n.Outputs[i] = b.Constant(t)
		}
		return n.Outputs
	}
	for _, v := range n.Inputs {
		v.uses++
	}
	b.graph.Nodes = append(b.graph.Nodes, n)
	return slices.Clone(n.Outputs)
}

// newNode takes one allocation for a usual node, its value and their lists.
func (b *Builder) newNode(op Op, inputs []*Value, types ...sym.Type) *Node {
	block := new(struct {
		node    Node
		value   Value
		inputs  [2]*Value
		outputs [1]*Value
	})
	n := &block.node
	n.Op, n.Sources = op, b.Sources
	n.Inputs, n.Outputs = slices.Clip(append(block.inputs[:0], inputs...)), block.outputs[:0]
	for i, typ := range types {
		v := &block.value
		if i > 0 {
			v = new(Value)
		}
		v.Type, v.Node, n.Outputs = typ, n, append(n.Outputs, v)
	}
	return n
}

// fold returns the contents of a node's outputs, if they are known.
func (b *Builder) fold(n *Node) []*tensor.Tensor {
	switch _, isConstant := n.Op.(Constant); {
	case isConstant:
	case n.IsOpen():
	case len(n.Outputs) == 1 && n.Output().Shape.IsEmpty():
		return []*tensor.Tensor{tensor.New(n.Output().DType, n.Output().Shape.Fix())}
	case b.folder != nil && !slices.ContainsFunc(n.Inputs, func(v *Value) bool { return v.Constant() == nil }):
		return b.folder.Fold(n)
	}
	return nil
}

// Splice copies body's nodes into the graph, reading args for its inputs, and returns its outputs.
func (b *Builder) Splice(body *Graph, args []*Value) []*Value { return b.splice(body, args, cloneOp) }

func (b *Builder) splice(body *Graph, args []*Value, copyOp func(Op) Op) []*Value {
	defer func(sources []string) { b.Sources = sources }(b.Sources)
	copies := make(map[*Value]*Value, len(body.Nodes))
	lookUp := func(values []*Value) []*Value {
		found := make([]*Value, len(values))
		for i, v := range values {
			found[i] = copies[v]
		}
		return found
	}
	for i, v := range body.Inputs {
		copies[v] = args[i]
	}
	for _, n := range body.Nodes {
		b.Sources = n.Sources
		for i, v := range b.Node(copyOp(n.Op), lookUp(n.Inputs)...) {
			v.Name, v.Aliases = n.Outputs[i].Name, slices.Clip(n.Outputs[i].Aliases)
			copies[n.Outputs[i]] = v
		}
	}
	return lookUp(body.Outputs)
}

// Finish sets the outputs and returns the graph, without dead nodes. Without names, outputs take their values' names.
func (b *Builder) Finish(outputs []*Value, names []string) *Graph {
	g := b.graph
	g.Outputs, g.OutputNames = slices.Clone(outputs), names
	if names == nil {
		for _, v := range outputs {
			g.OutputNames = append(g.OutputNames, v.Name)
		}
	}
	g.Prune()
	return g
}
