package frontend

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Request says which stage of a model to import, and for which shapes.
type Request struct {
	Inputs []sym.Type // they fit the ports
	Folder *interp.Folder
	Scope  *sym.Scope // of every symbol; it may be nil if there is none

	// Answers has an entry for each stage before the wanted one. Import starts from the top of the model, and asks
	// each once, in order, when it gets to that stage's end.
	Answers []Answer
}

// Answer tells what the tensor at a stage's Need holds. Import calls the one method that the Need names.
// Either may move the scope's example to that of the next stage.
type Answer interface {
	// Sizes returns an Int for each element. They may be new symbols. An example of 0 or 1 gets a plan that serves only
	// that value, and so does a count whose example is Most if the model also counts the rest. One between 1 and Most
	// mostly gets a plan for all values, which spares a saved model a copy of every later stage.
	Sizes(need Need) []sym.Int
	Contents(need Need) *tensor.Tensor
}

// Stage is a part of a model whose shapes are all known when it starts. Most models are a single stage.
//
// A run keeps a list of tensors: the model's inputs, followed by the outputs of each stage so far.
// The indices here point into that list.
type Stage struct {
	// Graph is nil if there is nothing to compute, as when the value that import needs is an input of the model.
	// It belongs to the driver, which changes it.
	Graph *graph.Graph
	Reads []int // one for each input of Graph

	// Need is nil in the last stage, where Graph's outputs are the model's.
	Need *Need
}

// Need is a tensor on whose contents the next stage's shapes depend.
type Need struct {
	At    int
	Type  tensor.Type
	Label string // of the node that needs it

	// IsSizes says that the elements, which are int64, may stay open as symbols. Otherwise the next stage is made for
	// exactly these contents, as for the condition of an If whose branches differ in shape.
	IsSizes bool
	// IsCount says that the one size is from 0 to Most, as that of NonZero is.
	IsCount bool
	Most    sym.Int
}

// Whole returns the only stage of a model whose inputs and outputs are g's.
func Whole(g *graph.Graph) *Stage { return &Stage{Graph: g, Reads: tensor.Axes(len(g.Inputs))} }
