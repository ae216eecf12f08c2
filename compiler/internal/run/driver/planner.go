package driver

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/cpu/lower"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/quantize"
)

// Request selects a stage of a model. One with only Inputs selects the first; Plan.Following gives the others.
type Request struct {
	Inputs  []tensor.Type
	Outputs []string // any of the model's tensors; none means its own outputs

	settled bool             // the inputs have been checked
	depth   int              // the stages before it
	known   []*tensor.Tensor // all that those needed
	resume  func(context.Context) (*frontend.Stage, error)
}

// following copies the needed tensors. A saved folder has no next to call.
func (r Request) following(
	next func(context.Context, []*tensor.Tensor) (*frontend.Stage, error), needed []*tensor.Tensor,
) Request {
	copies := make([]*tensor.Tensor, len(needed))
	for i, t := range needed {
		copies[i] = clone(t)
	}
	resume := func(ctx context.Context) (*frontend.Stage, error) { return next(ctx, copies) }
	return Request{r.Inputs, r.Outputs, r.settled, r.depth + 1, slices.Concat(r.known, copies), resume}
}

// Effort says how to compile a plan.
type Effort int

// The efforts.
const (
	// AsNeeded specialises the first plan of each stage, and gives later ones shared kernels, which it builds with the
	// first.
	AsNeeded Effort = iota
	Specialised
)

// maxSpecialisedStages spares a loop that is unrolled into a stage for each trip a run of the C compiler for each.
const maxSpecialisedStages = 4

// Plan is a compiled stage. Any process can load it: it names its code by files.
type Plan struct {
	Request Request
	Reads   []int
	Needs   []int // none in the last stage, whose outputs are the model's
	Outputs []tensor.Type
	probes  []quantize.Probe // further outputs, for a profile

	computes bool         // a stage that only wants a value does not, and has neither a graph nor a table
	Graph    *graph.Graph // for the interpreter
	Table    *crt.Table

	Libraries []Library
	Kernels   []KernelPlace
	Segments  []*weights.Segment // give them back with Release
	fresh     *weights.Segment   // the one that this plan brought

	Shared    bool // its kernels serve other shapes too
	CodeBytes int
	Decisions []decide.Decision

	next func(context.Context, []*tensor.Tensor) (*frontend.Stage, error)
}

// IsLast reports whether the plan gives the model's outputs.
func (p *Plan) IsLast() bool { return len(p.Needs) == 0 }

// Following returns the request for the next stage, given the tensors at Needs.
func (p *Plan) Following(needed []*tensor.Tensor) Request { return p.Request.following(p.next, needed) }

// Planner makes the plans of one model. Plan may be called from several goroutines.
type Planner struct {
	*Compiler
	Inputs, Outputs []frontend.Port
	Overridable     []frontend.Port

	source    Source
	isSibling bool // the source's files are another planner's
	weights   weights.Store
	packings  decide.Packings
	recall    atomic.Pointer[lower.Recall] // it holds weights, and so lasts no longer than the model
	foresight foresight
	precision precision

	mu          sync.Mutex
	model       frontend.Model // nil while it is put away
	identity    string         // of its contents
	folder      *interp.Folder
	specialised [maxSpecialisedStages]bool
	shared      map[string]sharedKernel
}

// NewPlanner reads a model. What happens to its files afterwards has no effect.
func (c *Compiler) NewPlanner(source Source) (*Planner, error) {
	if source.origin != nil && source.files == nil {
		source.files = c.newSnapshot()
	}
	return (&Planner{Compiler: c, source: source}).setUp()
}

// sibling returns a planner of the same model that shares no plans or weights. It must be closed first.
func (p *Planner) sibling() (*Planner, error) {
	sibling := &Planner{Compiler: p.Compiler, source: p.source, isSibling: true}
	if q := p.precision.quantizer; q != nil {
		sibling.precision.quantizer = q.Fresh()
	}
	return sibling.setUp()
}

func (p *Planner) setUp() (*Planner, error) {
	p.shared, p.weights.Files = map[string]sharedKernel{}, p.source.files
	model, _, err := p.open()
	if err == nil {
		p.Inputs, p.Outputs, p.Overridable = model.Inputs(), model.Outputs(), overridable(model)
		err = p.setUpPrecision(model)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Planner) open() (_ frontend.Model, _ *interp.Folder, err error) {
	defer reportBug(&err)
	p.mu.Lock()
	defer p.mu.Unlock()
	if files := p.source.files; files != nil {
		if err := files.Check(); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", p.source.Label, err)
		}
	}
	if p.model == nil {
		defer p.Trace.Begin("compile", "load")()
		model, identity, err := p.read()
		if err != nil {
			return nil, nil, err
		}
		if err := override(model, p.Overrides); err != nil {
			return nil, nil, errors.Join(fmt.Errorf("%s: %w", p.source.Label, err), model.Close())
		}
		p.model, p.identity, p.folder = model, identity, interp.NewFolder()
		p.recall.Store(new(lower.Recall))
	}
	return p.model, p.folder, nil
}

func (p *Planner) read() (_ frontend.Model, identity string, _ error) {
	files := p.source.files
	if files == nil {
		model, err := p.source.Open()
		return model, "", err
	}
	defer files.Seal()
	model, err := p.source.origin.read(files)
	return model, files.Identity(), err
}

// Import returns a stage with the folder that it was imported with. If all that the stage reads are the model's
// inputs, its graph takes every one of them, in order.
func (p *Planner) Import(ctx context.Context, r Request) (_ *frontend.Stage, _ *interp.Folder, err error) {
	defer reportBug(&err)
	if err := checkInputs(p.Inputs, r.Inputs); err != nil && !r.settled {
		return nil, nil, err
	}
	model, folder, err := p.open()
	if err != nil {
		return nil, nil, err
	}
	defer p.Trace.Begin("compile", "import")()
	var stage *frontend.Stage
	if r.depth == 0 {
		stage, err = model.Import(ctx, r.Inputs, folder)
	} else {
		stage, err = r.resume(ctx)
	}
	if err == nil && p.FixedDraws && stage.Graph != nil {
		stage.Graph.FixEntropy()
	}
	if err == nil {
		err = p.lowerPrecision(ctx, model, stage, r, folder)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", p.source.Label, err)
	}
	if len(r.Outputs) > 0 {
		if err := chooseOutputs(stage, r.Outputs); err != nil {
			return nil, nil, err
		}
	}
	isComputed := func(at int) bool { return at >= len(r.Inputs) }
	if g := stage.Graph; g != nil && !slices.ContainsFunc(stage.Reads, isComputed) {
		inputs := make([]*graph.Value, len(r.Inputs))
		for i, typ := range r.Inputs {
			inputs[i] = &graph.Value{Type: typ, Name: p.Inputs[i].Name}
		}
		for i, at := range stage.Reads {
			inputs[at] = g.Inputs[i]
			inputs[at].Name = p.Inputs[at].Name
		}
		g.Inputs, stage.Reads = inputs, tensor.Axes(len(inputs))
	}
	return stage, folder, nil
}

// contextOf names a stage to the advisor.
func (p *Planner) contextOf(r Request) string {
	if r.depth > 0 {
		return fmt.Sprintf("%s (stage %d)", p.source.Name, r.depth+1)
	}
	return p.source.Name
}

// draft is a stage that has been imported, and lowered if it has C to run.
type draft struct {
	stage   *frontend.Stage
	probes  []quantize.Probe
	lowered *Lowered
}

// outline returns the part of a plan that is the same on every backend.
func (d *draft) outline(r Request) *Plan {
	plan := &Plan{Request: r, Reads: d.stage.Reads, Needs: d.stage.Needs, next: d.stage.Next, probes: d.probes}
	if g := d.stage.Graph; g != nil {
		plan.computes, plan.Outputs = true, graph.TypesOf(g.Outputs[:len(g.Outputs)-len(d.probes)])
	}
	return plan
}

// draft builds no C, and changes nothing that other plans see, unless it is the first and notes its packings.
func (p *Planner) draft(ctx context.Context, r Request, share bool, packings *decide.Packings) (*draft, error) {
	d, folder, err := p.importProbed(ctx, r)
	if err != nil || d.stage.Graph == nil {
		return d, err
	}
	if err := p.checkRunsHere(); err != nil {
		return nil, err
	}
	d.lowered, err = p.Lower(ctx, Lowering{
		Graph: d.stage.Graph, Folder: folder, Context: p.contextOf(r), ShareKernels: share, Packings: packings,
		Recall: p.recall.Load(),
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.source.Label, err)
	}
	return d, nil
}

func (c *Compiler) checkRunsHere() error {
	if !c.Machine.RunsHere() {
		return fmt.Errorf("this processor cannot run code for the target %q; "+
			"compile it with -o, and run that elsewhere", c.Target)
	}
	return nil
}

// sharedDraft returns a draft on shared kernels, which may have been made ahead.
func (p *Planner) sharedDraft(ctx context.Context, r Request) (d *draft, err error) {
	if r.depth > 0 || len(r.Outputs) > 0 {
		return p.draft(ctx, r, true, &p.packings)
	}
	if d = p.foresight.take(r.Inputs); d == nil {
		if d, err = p.draft(ctx, r, true, &p.packings); err != nil {
			return nil, err
		}
	}
	p.foresight.observe(ctx, r.Inputs, p.Threads, func(ctx context.Context, next []tensor.Type) *draft {
		if guessed, err := p.draft(ctx, Request{Inputs: next}, true, &p.packings); err == nil {
			return guessed
		}
		return nil
	})
	return d, nil
}

// IsOnly reports whether a plan is the only one that the model can need.
func (p *Planner) IsOnly(plan *Plan) bool {
	return plan.IsLast() && len(plan.Request.Outputs) == 0 && !p.mayVary(plan.Request)
}

func (p *Planner) mayVary(r Request) bool {
	return r.depth > 0 || slices.ContainsFunc(p.Inputs, frontend.Port.IsOpen)
}

// Plan compiles a stage.
func (p *Planner) Plan(ctx context.Context, r Request, effort Effort) (*Plan, error) {
	return p.Backend.plan(ctx, p, r, effort)
}

// planC builds a stage's kernels, and finds room for its weights.
func (p *Planner) planC(ctx context.Context, r Request, effort Effort) (*Plan, error) {
	p.mu.Lock()
	isFirst := r.depth < maxSpecialisedStages && !p.specialised[r.depth]
	p.mu.Unlock()
	// Debugging gives every call a kernel of its own, and a witness wants to see each stage compiled in full, once.
	mayShare := effort == AsNeeded && p.mayVary(r) && !p.Debug && p.Witness == nil
	var d *draft
	var err error
	switch {
	case mayShare && !isFirst:
		d, err = p.sharedDraft(ctx, r)
	case isFirst && p.mayVary(r):
		d, err = p.draft(ctx, r, false, &p.packings)
	default:
		d, err = p.draft(ctx, r, false, nil)
	}
	if err != nil {
		return nil, err
	}
	plan := d.outline(r)
	if !plan.computes {
		return plan, nil
	}
	if plan.Shared = mayShare && !isFirst; plan.Shared {
		err = p.useSharedKernels(ctx, plan, d.lowered.Kernels())
	} else if err = p.useOwnKernels(ctx, plan, d.lowered.Kernels()); err == nil && mayShare {
		err = p.prepareSharedKernels(ctx, r, plan)
	}
	if err != nil {
		return nil, err
	}
	if isFirst {
		p.mu.Lock()
		p.specialised[r.depth] = true
		p.mu.Unlock()
	}
	p.encode(plan, d.lowered.Program)
	if !plan.Shared {
		plan.Decisions = d.lowered.Decisions
	}
	return plan, nil
}

// encode finds room for a program's weights, and makes its table.
func (p *Planner) encode(plan *Plan, program *instr.Program) {
	layout := p.weights.Place(program)
	placement := crt.Placement{Threads: p.Threads, Kernels: program.Kernels(), Buffer: layout.Locate}
	plan.Table = crt.Encode(program, placement)
	plan.Segments, plan.fresh = layout.Segments, layout.Fresh
}

// Evict lets the system take back the pages of a source weight that has been packed.
func (p *Planner) Evict(source []byte) {
	if p.model != nil {
		p.model.Evict(source)
	}
}

// Release gives back a plan's weights, and returns the segments that no plan uses any more.
func (p *Planner) Release(plan *Plan) []*weights.Segment { return p.weights.Release(plan.Segments) }

// Close ends the planner. No call may be in progress, and none of its plans may run afterwards.
func (p *Planner) Close() error {
	if p.isSibling {
		return p.putAway()
	}
	return errors.Join(p.putAway(), p.source.files.Close())
}

// putAway frees the model. All its plans' weights must be packed, and no call may be in progress.
// A later call reads the model again.
func (p *Planner) putAway() error {
	p.foresight.take(nil)
	if p.model == nil {
		return nil
	}
	err := p.model.Close()
	p.model, p.folder = nil, nil
	p.recall.Store(nil)
	return err
}

// returnGarbage gives the system the memory of the source weights, which Go would otherwise keep for minutes.
func returnGarbage(weightBytes int) {
	const worthACollection = 8 << 20
	if weightBytes >= worthACollection {
		debug.FreeOSMemory()
	}
}
