package driver

import (
	"context"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Whole is a model as one graph, for one set of shapes.
type Whole struct {
	Lowering
	Values []bundle.Value // the inputs whose contents it was specialised for
}

// ImportWhole returns the model as one graph, or says why it cannot be one.
func (p *Planner) ImportWhole(ctx context.Context, shapes Shapes) (*Whole, error) {
	return p.importWhole(ctx, p.Inputs, shapes)
}

func (p *Planner) importWhole(ctx context.Context, ports []frontend.Port, shapes Shapes) (*Whole, error) {
	types, err := shapes.Settle(ports)
	if err != nil {
		return nil, err
	}
	r, whole := Request{Inputs: types, settled: true}, new(Whole)
	for {
		stage, folder, err := p.Import(ctx, r)
		switch {
		case err != nil:
			return nil, err
		case stage.Next == nil:
			whole.Lowering = Lowering{Graph: stage.Graph, Folder: folder, Context: p.source.Name}
			return whole, nil
		case stage.Graph != nil:
			return nil, fmt.Errorf("%s: shapes depend on the contents of %s, so the model is planned as it runs "+
				"and cannot be saved or placed on a device; load the file itself from Go or Python",
				p.source.Label, wantedName(stage))
		}
		examples, err := shapes.examples(p.Inputs, stage.Needs)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.source.Label, err)
		}
		r = r.following(stage.Next, examples)
		for i, input := range stage.Needs {
			whole.Values = append(whole.Values, bundle.Value{Input: input, Data: slices.Clone(examples[i].Data)})
		}
	}
}

func wantedName(stage *frontend.Stage) string {
	if n := stage.Graph.Outputs[0].Node; n != nil {
		return fmt.Sprintf("node %q", n.Label())
	}
	return "a tensor"
}

func (c *Compiler) checkSaves() error {
	if !c.MakesC() {
		return fmt.Errorf("the %v makes no code to save", c.Backend)
	}
	return nil
}

// Save writes a folder with a plan for each of the shapes.
func (p *Planner) Save(ctx context.Context, dir string, shapes []Shapes) ([]*Summary, error) {
	if err := p.checkSaves(); err != nil {
		return nil, err
	}
	if len(shapes) == 0 {
		shapes = []Shapes{{}}
	}
	contents := bundle.Contents{
		Name: p.source.Name, Threads: p.Threads, Inputs: p.Inputs, Outputs: p.Outputs, Progress: p.Progress,
		Packed: p.Evict, PackTables: p.Objective.Aim().PackedTables,
	}
	var summaries []*Summary
	for _, s := range shapes {
		whole, err := p.ImportWhole(ctx, s)
		if err != nil {
			return nil, err
		}
		lowered, err := p.Lower(ctx, whole.Lowering)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.source.Label, err)
		}
		contents.Variants = append(contents.Variants, bundle.Variant{Program: lowered.Program, Values: whole.Values})
		summaries = append(summaries, p.summarise(lowered))
	}
	toolchain, err := p.Toolchain(ctx)
	if err != nil {
		return nil, err
	}
	defer p.Trace.Begin("compile", "build C and write the folder")()
	manifest, err := bundle.Write(ctx, dir, toolchain, contents)
	if err != nil {
		return nil, err
	}
	for i, s := range summaries {
		s.CodeBytes, s.WeightBytes = manifest.CodeBytes, manifest.WeightBytes
		s.ArenaBytes = manifest.Plans[i].ArenaBytes
	}
	return summaries, nil
}

func (p *Planner) summarise(lowered *Lowered) *Summary {
	return &Summary{
		Inputs:  settled(p.Inputs, instr.TypesOf(lowered.Inputs)),
		Outputs: settled(p.Outputs, instr.TypesOf(lowered.Outputs)),
		Calls:   len(lowered.Calls()), Kernels: len(lowered.Kernels()),
		Decisions: lowered.Decisions, Quantization: p.Quantization(),
	}
}

func settled(declared []frontend.Port, types []tensor.Type) []frontend.Port {
	ports := make([]frontend.Port, len(types))
	for i, typ := range types {
		ports[i] = frontend.PortOf(declared[i].Name, typ)
	}
	return ports
}

func clone(t *tensor.Tensor) *tensor.Tensor {
	copied := tensor.New(t.DType, t.Shape)
	copy(copied.Data, t.Data)
	return copied
}
