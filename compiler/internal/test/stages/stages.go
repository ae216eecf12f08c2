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

	model  frontend.Model
	folder *interp.Folder
	inputs []*tensor.Tensor // of the first stage's example
	isOpen Openness
}

// Stage is one import, under a scope of its own.
type Stage struct {
	*frontend.Stage
	Scope *sym.Scope

	example []int          // of the symbols
	given   *tensor.Tensor // what the example had at the Need of the stage before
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
	p = &Path{model: m, folder: interp.NewFolder(), inputs: inputs, isOpen: isOpen}
	outputs, err = p.follow(ctx, inputs)
	return p, outputs, err
}

// The errors of a run with other inputs than the path was taken for.
var (
	ErrOffPath = errors.New("the inputs need another first stage")
	ErrInvalid = errors.New("the graph is not valid for symbols that pass its guards")
)

// Run takes other inputs of the same ranks. As the driver does, it keeps the path's stages for as long as they serve,
// and imports the rest.
func (p *Path) Run(ctx context.Context, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	branch := *p
	return branch.follow(ctx, inputs)
}

func (p *Path) follow(ctx context.Context, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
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
	var given *tensor.Tensor
	for k, tensors := 0, slices.Clone(inputs); ; k++ {
		if k == len(p.Stages) || !p.serves(k, symbols, given) {
			if k == 0 && len(p.Stages) > 0 {
				return nil, ErrOffPath
			}
			if err := p.replaceFrom(ctx, k, Stage{example: slices.Clone(symbols), given: given}); err != nil {
				return nil, err
			}
		}
		stage := p.Stages[k]
		outputs, err := stage.run(ctx, symbols, tensors)
		if err != nil || stage.Need == nil {
			return outputs, err
		}
		tensors = append(tensors, outputs...)
		if given = tensors[stage.Need.At]; p.makesSymbols(stage.Need) {
			symbols = append(symbols, given.Ints()...)
		}
	}
}

func (p *Path) opens(input, axis int) bool { return p.isOpen != nil && p.isOpen(input, axis) }

func (p *Path) makesSymbols(need *frontend.Need) bool { return need.IsSizes && p.isOpen != nil }

func (p *Path) serves(k int, symbols []int, given *tensor.Tensor) bool {
	stage := p.Stages[k]
	return !slices.ContainsFunc(stage.Scope.Guards(), func(g sym.Guard) bool { return !g.Holds(symbols) }) &&
		(k == 0 || p.makesSymbols(p.Stages[k-1].Need) || slices.Equal(given.Data, stage.given.Data))
}

// replaceFrom imports stage k for an example, and makes it the path's last.
func (p *Path) replaceFrom(ctx context.Context, k int, last Stage) (err error) {
	last.Scope = sym.NewScope()
	r := Request(p.inputs...)
	r.Folder, r.Scope = p.folder, last.Scope
	for i, x := range p.inputs {
		for axis, extent := range x.Shape {
			if p.opens(i, axis) {
				r.Inputs[i].Shape[axis] = r.Scope.Symbol(fmt.Sprintf("x%d_%d", i, axis), sym.AnyExtent, extent, extent)
			}
		}
	}
	path := append(slices.Clip(p.Stages[:k]), last)
	for i, next := range path[1:] {
		r.Answers = append(r.Answers, answer{next, r.Scope, fmt.Sprint("size", i), p.makesSymbols(path[i].Need)})
	}
	if path[k].Stage, err = p.model.Import(ctx, r); err == nil {
		p.Stages = path
	}
	return err
}

// answer leads an import on to the example of the next stage.
type answer struct {
	next         Stage
	scope        *sym.Scope
	name         string
	makesSymbols bool
}

func (a answer) Contents(frontend.Need) *tensor.Tensor {
	if err := a.scope.Move(a.next.example[:len(a.scope.Example())]); err != nil {
		panic(fmt.Errorf("the import has other guards than the first time: %w", err))
	}
	return a.next.given
}

func (a answer) Sizes(need frontend.Need) []sym.Int {
	sizes, within := sym.Ints(a.Contents(need).Ints()...), sym.AnyNumber
	if !a.makesSymbols {
		return sizes
	}
	if need.IsCount {
		within = sym.AnyExtent
	}
	defer func(node string) { a.scope.Blame = node }(a.scope.Blame)
	a.scope.Blame = ""
	for i, size := range a.next.given.Ints() {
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
