// Package stages runs a model's stages on the interpreter, so that tests of the loaders need no driver.
package stages

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Openness says which extents of the inputs are symbols. With nil, none is, and sizes from data are constants too.
type Openness func(input, axis int) bool

// AllOpen makes a symbol of every extent.
func AllOpen(int, int) bool { return true }

// Path is the stages that one run has taken.
type Path struct {
	Stages []Stage

	inputs []*tensor.Tensor
	isOpen Openness
}

// Stage is one import, under a scope of its own.
type Stage struct {
	*frontend.Stage
	Scope *sym.Scope

	needed *tensor.Tensor // what the run had at Need
}

// Request asks for the first stage of a model, for the constant shapes of these inputs.
func Request(inputs ...*tensor.Tensor) frontend.Request {
	r := frontend.Request{Folder: interp.NewFolder()}
	for _, x := range inputs {
		r.Inputs = append(r.Inputs, sym.TypeOf(x.Type))
	}
	return r
}

// Take imports and runs one stage after another. After an error, the path has the stages that were imported.
func Take(
	ctx context.Context, m frontend.Model, isOpen Openness, inputs ...*tensor.Tensor,
) (p *Path, outputs []*tensor.Tensor, err error) {
	p = &Path{inputs: inputs, isOpen: isOpen}
	folder, tensors := interp.NewFolder(), slices.Clone(inputs)
	for {
		r := p.nextRequest(folder)
		imported, err := m.Import(ctx, r)
		if err != nil {
			return p, nil, err
		}
		p.Stages = append(p.Stages, Stage{Stage: imported, Scope: r.Scope})
		stage := &p.Stages[len(p.Stages)-1]
		if outputs, err = stage.run(ctx, r.Scope.Example(), tensors); err != nil || stage.Need == nil {
			return p, outputs, err
		}
		tensors = append(tensors, outputs...)
		stage.needed = tensors[stage.Need.At]
	}
}

func (p *Path) nextRequest(folder *interp.Folder) frontend.Request {
	r := Request(p.inputs...)
	r.Folder, r.Scope = folder, sym.NewScope()
	for i, x := range p.inputs {
		for axis, extent := range x.Shape {
			if p.opens(i, axis) {
				r.Inputs[i].Shape[axis] = r.Scope.Symbol(fmt.Sprintf("x%d_%d", i, axis), sym.AnyExtent, extent, extent)
			}
		}
	}
	for i, stage := range p.Stages {
		a := answer{contents: stage.needed, name: fmt.Sprint("size", i)}
		if p.isOpen != nil {
			a.scope = r.Scope
		}
		r.Answers = append(r.Answers, a)
	}
	return r
}

func (p *Path) opens(input, axis int) bool { return p.isOpen != nil && p.isOpen(input, axis) }

type answer struct {
	contents *tensor.Tensor
	name     string
	scope    *sym.Scope // nil if sizes are constants
}

func (a answer) Contents(frontend.Need) *tensor.Tensor { return a.contents }

func (a answer) Sizes(need frontend.Need) []sym.Int {
	sizes, within := sym.Ints(a.contents.Ints()...), sym.AnyNumber
	if need.IsCount {
		within = sym.AnyExtent
	}
	if a.scope == nil {
		return sizes
	}
	defer func(node string) { a.scope.Blame = node }(a.scope.Blame)
	a.scope.Blame = ""
	for i, size := range a.contents.Ints() {
		sizes[i] = a.scope.Symbol(fmt.Sprint(a.name, "_", i), within, size, size)
	}
	if need.IsCount && !sym.AtMost(sizes[0], need.Most) {
		panic(fmt.Sprintf("%s counts %d, which is more than %v", need.Label, sizes[0].Example(), need.Most))
	}
	return sizes
}

// run makes the stage's graph concrete, and interprets it. It panics if the graph is not valid.
func (s Stage) run(ctx context.Context, symbols []int, tensors []*tensor.Tensor) ([]*tensor.Tensor, error) {
	if s.Graph == nil {
		return nil, nil
	}
	if err := s.Graph.Verify(); err != nil {
		panic(err)
	}
	g, err := s.Graph.At(symbols)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return interp.Run(ctx, g, tensor.Permute(tensors, s.Reads))
}

// The errors of a run with other inputs than the path was taken for.
var (
	ErrOffPath = errors.New("the inputs need other stages")
	ErrInvalid = errors.New("the graph is not valid for symbols that pass its guards")
)

// Run runs the same stages on other inputs of the same ranks.
func (p *Path) Run(ctx context.Context, inputs ...*tensor.Tensor) (outputs []*tensor.Tensor, err error) {
	var symbols []int
	for i, x := range inputs {
		for axis, extent := range x.Shape {
			if p.opens(i, axis) {
				symbols = append(symbols, extent)
			} else if extent != p.inputs[i].Shape[axis] {
				return nil, ErrOffPath
			}
		}
	}
	tensors := slices.Clone(inputs)
	for _, stage := range p.Stages {
		if slices.ContainsFunc(stage.Scope.Guards(), func(g sym.Guard) bool { return !g.Holds(symbols) }) {
			return nil, ErrOffPath
		}
		if outputs, err = stage.run(ctx, symbols, tensors); err != nil || stage.Need == nil {
			return outputs, err
		}
		tensors = append(tensors, outputs...)
		if needed := tensors[stage.Need.At]; stage.Need.IsSizes && p.isOpen != nil {
			symbols = append(symbols, needed.Ints()...)
		} else if !slices.Equal(needed.Data, stage.needed.Data) {
			break
		}
	}
	return nil, ErrOffPath
}

// Graphs returns the graph of each stage, which is nil where nothing is computed.
func (p *Path) Graphs() (graphs []*graph.Graph) {
	for _, stage := range p.Stages {
		graphs = append(graphs, stage.Graph)
	}
	return graphs
}

// Guards describes the last stage's guards, without those on the ranges of its symbols.
func (p *Path) Guards() (guards []string) {
	for _, g := range p.Stages[len(p.Stages)-1].Scope.Guards() {
		if g.Blame != "" {
			guards = append(guards, g.String())
		}
	}
	return guards
}
