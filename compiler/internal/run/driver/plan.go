package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/quantize"
)

// draft is a stage on its way to a plan: it is imported, and then lowered.
type draft struct {
	*retracing
	*frontend.Stage // nil if import failed
	folder          graph.Folder

	probes    []quantize.Probe // further outputs, for a profile
	lowered   *Lowered         // nil if there is nothing to compute
	kept      int              // bytes that the earlier stages have left
	isOneStep bool             // of a decoder
}

// lower builds no C, and changes nothing that other plans see, except that the first notes its packings.
func (p *Planner) lower(ctx context.Context, d *draft, share bool, packings *decide.Packings) (err error) {
	if d.Graph == nil {
		return nil
	}
	if d.Need == nil && d.scope != nil {
		d.separateSteps()
	}
	if err := p.addProbes(d); err != nil {
		return err
	}
	lowering := Lowering{
		Graph: d.Graph, Folder: d.folder, Context: p.contextOf(d.Request), ShareKernels: share, Packings: packings,
		Reserved: d.kept,
	}
	if d.Need != nil {
		for _, output := range d.Graph.Outputs {
			lowering.Reserved += instr.Align(output.Usual().Bytes())
		}
	}
	d.lowered, err = p.Lower(ctx, lowering)
	if err != nil {
		return fmt.Errorf("%s: %w", p.source.Label, err)
	}
	return nil
}

// separateSteps gives a decoder one plan for a single new token and another for more, since no schedule suits both.
// A decoder is known by an output that is one of its inputs, grown along one axis.
func (d *draft) separateSteps() {
	for _, output := range d.Graph.Outputs {
		for _, input := range d.inputs {
			if growth, ok := growthOf(input, output.Type); ok {
				if d.isOneStep = growth.Is(1); !d.isOneStep {
					sym.AtMost(2, growth) // for its guard
				}
				return
			}
		}
	}
}

func growthOf(before, after sym.Type) (growth sym.Int, ok bool) {
	const leastRank = 3 // a batch, a length and features
	if before.DType != after.DType || before.Rank() != after.Rank() || before.Rank() < leastRank {
		return growth, false
	}
	for axis, extent := range before.Shape {
		if sym.Same(extent, after.Shape[axis]) {
			continue
		}
		if ok || extent.IsConst() {
			return growth, false
		}
		growth, ok = sym.Sub(after.Shape[axis], extent), true
	}
	return growth, ok && sym.NeverMore(0, growth)
}

func (d *draft) checkPurpose() error {
	if d.purpose != nil && !holdAt(d.guards(), d.purpose) {
		return errors.New("the plan does not serve the run that it was made for")
	}
	return nil
}

// place returns the stage's part in a run. Its scope must have all its guards.
func (d *draft) place(number int, before crt.Trail) *crt.Stage {
	s := &crt.Stage{Number: number, Scope: d.scope, Reads: d.Reads, Need: crt.NoNeed, Asides: len(d.probes)}
	s.Trail, s.Pins = d.enter(before)
	if d.lowered != nil {
		s.Program = d.lowered.Program
	}
	if d.Need != nil {
		s.Need, s.NeedBytes = d.Need.At, d.Need.Type.Bytes()
	}
	return s
}

// Plan is a compiled stage. Any process can load it: it names its code by files.
type Plan struct {
	*crt.Plan
	Number  int
	Before  *Plan // the stage that it follows
	Request Request

	Libraries []Library
	Kernels   []KernelPlace
	Segments  []*weights.Segment // give them back with Release
	fresh     *weights.Segment   // the one that this plan brought
	identity  string             // of all that it and the stages before it compute

	Shared    bool // its kernels serve other shapes too
	CodeBytes int
	summary   *Summary
	openness  int

	need   *frontend.Need // nil in the last stage
	leaves crt.Trail
	probes []quantize.Probe
	asides []crt.Place // of the probes

	followers int // made so far; the catalog's lock guards it
}

// plan compiles a stage, builds its kernels, and finds room for its weights.
func (p *Planner) plan(ctx context.Context, r Request, before *Plan, share bool) (*Plan, error) {
	d, err := p.importStage(ctx, r)
	if err != nil && d != nil && len(r.cuts) == 0 && len(r.symbols) > 0 {
		r = Request{Inputs: r.Inputs, Outputs: r.Outputs} // so that the model's refusal has the run's own numbers
		d, err = p.importStage(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(p.checkRunsHere(), d.checkPurpose()); err != nil {
		return nil, err
	}
	var packings *decide.Packings
	if p.mayVary(r) {
		packings = &p.packings
	}
	if before != nil {
		d.kept = before.leaves.KeptBytes()
	}
	if err := cmp.Or(p.lower(ctx, d, share, packings), d.checkPurpose()); err != nil {
		return nil, err
	}
	plan := &Plan{Before: before, Request: r, Shared: share, need: d.Need, probes: d.probes, openness: d.openness()}
	var trail crt.Trail
	if before != nil {
		trail, plan.identity = before.leaves, before.identity
	}
	stage := d.place(int(p.plans.Add(1)), trail)
	stage.IsOpen = plan.openness > 0 || share && !p.Record
	plan.summary = p.summarise(d)
	return plan, p.build(ctx, plan, stage)
}

// build gives a plan its code, its table and the places of its weights.
func (p *Planner) build(ctx context.Context, plan *Plan, stage *crt.Stage) (err error) {
	program := stage.Program
	switch {
	case program == nil:
		program = new(instr.Program)
	case plan.Shared:
		err = p.useSharedKernels(ctx, plan, program.Kernels())
	default:
		err = p.useOwnKernels(ctx, plan, program.Kernels())
	}
	if err != nil {
		return err
	}
	layout := p.weights.Place(program)
	placement := crt.Placement{Threads: p.Threads, Kernels: program.Kernels(), Buffer: layout.Locate}
	plan.Number, plan.Plan = stage.Number, stage.Encode(placement, len(layout.Segments))
	plan.Segments, plan.fresh = layout.Segments, layout.Fresh
	plan.leaves, plan.asides = stage.Next()

	const numbering = 2 // the words of the terms that depend on which plans came first
	parts := []string{plan.identity, fmt.Sprint(plan.Terms[numbering:], plan.Words)}
	for _, kernel := range placement.Kernels {
		parts = append(parts, kernel.Name)
	}
	plan.identity = cache.Key(parts...)
	return nil
}

// Outputs describes the model's outputs, as far as the plan knows them.
func (p *Plan) Outputs() []frontend.Port { return p.summary.Outputs }

// IsOnly reports whether a plan is the only one that the model can need.
func (p *Planner) IsOnly(plan *Plan) bool {
	return plan.need == nil && len(plan.Request.Outputs) == 0 && !p.mayVary(plan.Request)
}

func (p *Planner) mayVary(r Request) bool {
	return len(r.cuts) > 0 || slices.ContainsFunc(p.Inputs, frontend.Port.IsOpen)
}

func (c *Compiler) checkRunsHere() error {
	if !c.Machine.RunsHere() {
		return fmt.Errorf("this processor cannot run code for the target %q; "+
			"compile it with -o, and run that elsewhere", c.Target)
	}
	return nil
}

// checkRuns also accepts a target that is emulated.
func (c *Compiler) checkRuns() error {
	if c.Machine.Device != nil {
		return nil
	}
	return c.checkRunsHere()
}
