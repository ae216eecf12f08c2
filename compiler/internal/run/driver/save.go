package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// Whole is a model as one graph, for one set of shapes. The graph takes all the model's inputs, in order.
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
	r, whole, examples := Request{Inputs: types, settled: true}, new(Whole), shapes.examples(ports, types)
	for {
		d, err := p.importStage(ctx, r)
		switch {
		case err != nil:
			return nil, err
		case d.Need == nil:
			p.takeAllInputs(d)
			whole.Lowering = Lowering{Graph: d.Graph, Folder: d.folder, Context: p.source.Name}
			return whole, nil
		case d.Graph != nil:
			return nil, fmt.Errorf("%s: at node %q, shapes depend on what the model computes, so it is not one graph, "+
				"as a bundle, a device or a corpus needs; save it with nnc -o, or load the file itself",
				p.source.Label, d.Need.Label)
		}
		contents := exampleFor(d.Need, examples)
		if contents == nil {
			return nil, p.unsaveable(d.Need)
		}
		r = r.following(d.Need, nil, contents, nil)
		whole.Values = append(whole.Values, bundle.Value{Input: d.Need.At, Data: slices.Clone(contents.Data)})
	}
}

// takeAllInputs is for a stage that reads nothing else.
func (p *Planner) takeAllInputs(d *draft) {
	inputs := make([]*graph.Value, len(d.inputs))
	for i, typ := range d.inputs {
		inputs[i] = &graph.Value{Type: typ}
	}
	for i, at := range d.Reads {
		inputs[at] = d.Graph.Inputs[i]
	}
	for i, port := range p.Inputs {
		inputs[i].Name = port.Name
	}
	d.Graph.Inputs = inputs
}

func (c *Compiler) checkSaves() error {
	if !c.MakesC() {
		return fmt.Errorf("the %v makes no code to save", c.Backend)
	}
	return nil
}

// Save writes a folder that serves each of the sets of shapes, and describes its plans.
func (p *Planner) Save(ctx context.Context, dir string, sets []Shapes) ([]*Summary, error) {
	if err := p.checkSaves(); err != nil {
		return nil, err
	}
	if len(sets) == 0 {
		sets = []Shapes{{}}
	}
	if p.Machine.Device != nil {
		return p.saveForDevice(ctx, dir, sets)
	}
	if p.savesMemory() {
		sets = p.withBatchesOfOne(sets)
	}
	plans := listing{hasRivals: len(sets) > 1}
	var packings decide.Packings
	for _, shapes := range sets {
		roots, err := p.plansFor(ctx, shapes, &packings)
		if err != nil {
			return nil, err
		}
		plans.add(p, roots, crt.Trail{})
	}
	toolchain, err := p.Toolchain(ctx)
	if err != nil {
		return nil, err
	}
	defer p.Trace.Begin("compile", "build C and write the folder")()
	manifest, err := bundle.Write(ctx, dir, toolchain, bundle.Contents{
		Name: p.source.Name, Variants: plans.variants, Threads: p.Threads, Inputs: p.Inputs, Outputs: p.Outputs,
		Metadata: p.Metadata,
		Ranges:   commonRanges(sets), Progress: p.Progress, Packed: p.Evict, PackTables: p.Objective.Aim().PackedTables,
		CheckArena: p.checkArena,
	})
	if err != nil {
		return nil, err
	}
	for i, s := range plans.summaries {
		if s != nil {
			s.CodeBytes, s.WeightBytes = manifest.CodeBytes, manifest.WeightBytes
			s.setArena(manifest.Plans[i].ArenaBytes)
		}
	}
	return slices.DeleteFunc(plans.summaries, func(s *Summary) bool { return s == nil }), nil
}

// plansFor makes do with a batch of one if nothing else is open, and no few plans serve every batch.
func (p *Planner) plansFor(ctx context.Context, shapes Shapes, packings *decide.Packings) (_ []*branch, err error) {
	defer reportBug(&err)
	e := explorer{Planner: p}
	if e.space, err = shapes.spaceOf(p.Inputs); err != nil {
		return nil, err
	}
	if len(e.request.symbols) > 0 {
		e.packings = packings
	}
	roots, err := e.explore(ctx)
	types, unsettled := shapes.Settle(p.Inputs)
	if !errors.Is(err, errEndless) || unsettled != nil || len(e.request.symbols) == 0 {
		return roots, err
	}
	fixed := explorer{Planner: p, space: space{request: Request{Inputs: types}, examples: e.examples}}
	if roots, fixedErr := fixed.explore(ctx); fixedErr == nil {
		slog.Warn(fmt.Sprintf("%v. The folder serves only %v", err, types))
		return roots, nil
	}
	return nil, err
}

// commonRanges returns the ranges that every set has.
func commonRanges(sets []Shapes) map[string][2]int {
	common := map[string][2]int{}
	for name, within := range sets[0].Ranges {
		differs := func(s Shapes) bool { other, ok := s.Ranges[name]; return !ok || other != within }
		if !slices.ContainsFunc(sets, differs) {
			common[name] = within
		}
	}
	return common
}
