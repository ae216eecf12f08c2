package driver

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/nnc/nnc/compiler/internal/crt"
	"github.com/nnc/nnc/compiler/internal/decide"
	"github.com/nnc/nnc/compiler/internal/frontend"
	"github.com/nnc/nnc/compiler/internal/graph"
	"github.com/nnc/nnc/compiler/internal/instr"
	"github.com/nnc/nnc/compiler/internal/interp"
	"github.com/nnc/nnc/compiler/internal/tensor"
	"github.com/nnc/nnc/compiler/internal/weights"
)

// Request selects a stage of a model. One with only Inputs selects the first; Plan.Following gives the others.
type Request struct {
	Inputs  []tensor.Type
	Outputs []string // any of the model's tensors; none means its own outputs

	depth  int              // the stages before it
	known  []*tensor.Tensor // all that those needed
	resume func(context.Context) (*frontend.Stage, error)
}

// following copies the needed tensors. A saved folder has no next to call.
func (r Request) following(next func(context.Context, []*tensor.Tensor) (*frontend.Stage, error), needed []*tensor.Tensor) Request {
	copies := make([]*tensor.Tensor, len(needed))
	for i, t := range needed {
		copies[i] = clone(t)
	}
	return Request{r.Inputs, r.Outputs, r.depth + 1, slices.Concat(r.known, copies), func(ctx context.Context) (*frontend.Stage, error) { return next(ctx, copies) }}
}

// Effort says how to compile a plan.
type Effort int

// The efforts.
const (
	// AsNeeded specialises the first plan of each stage, and gives later ones shared kernels, which it builds with the first.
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

	// A stage that only wants a value has neither a graph nor a table.
	Graph *graph.Graph // for the interpreter
	Table *crt.Table

	Libraries []Library
	Kernels   []KernelPlace
	Segments  []*weights.Segment // give them back with Release
	NewBytes  int                // of weights that no earlier plan had

	Shared    bool // its kernels serve other shapes too
	CodeBytes int
	Decisions []decide.Decision

	next func(context.Context, []*tensor.Tensor) (*frontend.Stage, error)
}

// IsLast reports whether the plan gives the model's outputs.
func (p *Plan) IsLast() bool { return len(p.Needs) == 0 }

// Following returns the request for the next stage, given the tensors at Needs.
func (p *Plan) Following(needed []*tensor.Tensor) Request { return p.Request.following(p.next, needed) }

// Library is a file of kernels in the cache.
type Library struct {
	Path    string `json:"path"`
	Kernels int    `json:"kernels"`
	Shared  bool   `json:"shared"` // later plans may use it, so it should stay loaded
}

// KernelPlace is an index in a plan's Libraries, and one in that library's kernels.
type KernelPlace [2]int

type sharedKernel struct {
	library   Library
	index     int
	codeBytes int // its share of the library
}

// Planner makes the plans of one model. Plan may be called from several goroutines.
type Planner struct {
	*Compiler
	Inputs, Outputs []frontend.Port

	source  Source
	weights weights.Store

	mu          sync.Mutex
	model       frontend.Model // nil while it is put away
	folder      *interp.Folder
	specialised [maxSpecialisedStages]bool
	shared      map[string]sharedKernel
}

// NewPlanner reads a model.
func (c *Compiler) NewPlanner(source Source) (*Planner, error) {
	p := &Planner{Compiler: c, source: source, shared: map[string]sharedKernel{}}
	model, _, err := p.open()
	if err != nil {
		return nil, err
	}
	p.Inputs, p.Outputs = model.Inputs(), model.Outputs()
	return p, nil
}

func (p *Planner) open() (_ frontend.Model, _ *interp.Folder, err error) {
	defer reportBug(&err)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.model == nil {
		defer p.Trace.Begin("compile", "load")()
		model, err := p.source.Open()
		if err != nil {
			return nil, nil, err
		}
		p.model, p.folder = model, interp.NewFolder()
	}
	return p.model, p.folder, nil
}

// Import returns a stage with the folder that it was imported with. If all that the stage reads are the model's
// inputs, its graph takes every one of them, in order.
func (p *Planner) Import(ctx context.Context, r Request) (_ *frontend.Stage, _ *interp.Folder, err error) {
	defer reportBug(&err)
	if err := checkCount(p.Inputs, len(r.Inputs)); err != nil {
		return nil, nil, err
	}
	for i, typ := range r.Inputs {
		if err := checkInput(p.Inputs[i], typ); err != nil {
			return nil, nil, err
		}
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
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", p.source.Label, err)
	}
	if len(r.Outputs) > 0 {
		if err := chooseOutputs(stage, r.Outputs); err != nil {
			return nil, nil, err
		}
	}
	if g := stage.Graph; g != nil && !slices.ContainsFunc(stage.Reads, func(at int) bool { return at >= len(r.Inputs) }) {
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

func (p *Planner) lower(ctx context.Context, r Request, g *graph.Graph, folder *interp.Folder, share bool) (*Lowered, error) {
	lowered, err := p.Lower(ctx, Lowering{Graph: g, Folder: folder, Context: p.contextOf(r), ShareKernels: share})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.source.Label, err)
	}
	return lowered, nil
}

// IsOnly reports whether a plan is the only one that the model can need.
func (p *Planner) IsOnly(plan *Plan) bool {
	return plan.IsLast() && len(plan.Request.Outputs) == 0 && !p.mayVary(plan.Request)
}

func (p *Planner) mayVary(r Request) bool {
	return r.depth > 0 || slices.ContainsFunc(p.Inputs, frontend.Port.IsOpen)
}

// Plan compiles a stage, and finds room for its weights.
func (p *Planner) Plan(ctx context.Context, r Request, effort Effort) (*Plan, error) {
	stage, folder, err := p.Import(ctx, r)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Request: r, Reads: stage.Reads, Needs: stage.Needs, next: stage.Next}
	if stage.Graph == nil {
		return plan, nil
	}
	plan.Outputs = graph.TypesOf(stage.Graph.Outputs)
	if p.Interpreter {
		plan.Graph = stage.Graph
		return plan, nil
	}
	if !p.Machine.RunsHere() {
		return nil, fmt.Errorf("this processor cannot run code for the target %q; compile it with -o, and run that elsewhere", p.Target)
	}
	depth := r.depth
	p.mu.Lock()
	plan.Shared = effort == AsNeeded && p.mayVary(r) && (depth >= maxSpecialisedStages || p.specialised[depth])
	p.mu.Unlock()
	lowered, err := p.lower(ctx, r, stage.Graph, folder, plan.Shared)
	if err != nil {
		return nil, err
	}
	kernels := lowered.Kernels()
	if plan.Shared {
		err = p.useSharedKernels(ctx, plan, kernels)
	} else {
		err = p.useOwnKernels(ctx, plan, kernels)
	}
	if err == nil && !plan.Shared && effort == AsNeeded && p.mayVary(r) {
		err = p.prepareSharedKernels(ctx, r, plan)
	}
	if err != nil {
		return nil, err
	}
	if !plan.Shared && depth < maxSpecialisedStages {
		p.mu.Lock()
		p.specialised[depth] = true
		p.mu.Unlock()
	}
	p.encode(plan, lowered.Program)
	plan.Decisions = lowered.Decisions
	return plan, nil
}

// encode finds room for a program's weights, and makes its table.
func (p *Planner) encode(plan *Plan, program *instr.Program) {
	layout := p.weights.Place(program)
	plan.Table = crt.Encode(program, crt.Placement{Threads: p.Threads, Kernels: program.Kernels(), Buffer: layout.Locate})
	plan.Segments, plan.NewBytes = layout.Segments, layout.NewBytes
}

func (p *Planner) buildLibrary(ctx context.Context, kernels []*instr.Kernel) (_ Library, codeBytes int, _ error) {
	defer p.Trace.Begin("compile", "build C")()
	toolchain, err := p.Toolchain(ctx)
	if err != nil {
		return Library{}, 0, err
	}
	entry, units := crt.KernelLibrary(kernels)
	built, err := toolchain.Library(ctx, entry, units, p.Progress)
	return Library{Path: built.Path, Kernels: len(kernels)}, int(built.TextBytes), err
}

// RuntimeLibrary returns the path of the library that runs plans.
func (c *Compiler) RuntimeLibrary(ctx context.Context) (string, error) {
	toolchain, err := c.Toolchain(ctx)
	if err != nil {
		return "", err
	}
	entry, units := crt.RuntimeLibrary()
	built, err := toolchain.Library(ctx, entry, units, nil)
	return built.Path, err
}

func (p *Planner) useOwnKernels(ctx context.Context, plan *Plan, kernels []*instr.Kernel) error {
	library, codeBytes, err := p.buildLibrary(ctx, kernels)
	plan.Libraries, plan.CodeBytes = []Library{library}, codeBytes
	for i := range kernels {
		plan.Kernels = append(plan.Kernels, KernelPlace{0, i})
	}
	return err
}

// useSharedKernels runs the C compiler only for kernels that no earlier plan had.
func (p *Planner) useSharedKernels(ctx context.Context, plan *Plan, kernels []*instr.Kernel) error {
	p.mu.Lock()
	missing := slices.DeleteFunc(slices.Clone(kernels), func(k *instr.Kernel) bool { return p.shared[k.Name].library.Shared })
	p.mu.Unlock()
	var library Library
	var codeBytes int
	if len(missing) > 0 {
		var err error
		if library, codeBytes, err = p.buildLibrary(ctx, missing); err != nil {
			return err
		}
		library.Shared = true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, kernel := range missing {
		p.shared[kernel.Name] = sharedKernel{library, i, codeBytes / len(missing)}
	}
	for _, kernel := range kernels {
		found := p.shared[kernel.Name]
		if !slices.Contains(plan.Libraries, found.library) {
			plan.Libraries = append(plan.Libraries, found.library)
		}
		plan.Kernels = append(plan.Kernels, KernelPlace{slices.Index(plan.Libraries, found.library), found.index})
		plan.CodeBytes += found.codeBytes
	}
	return nil
}

// prepareSharedKernels builds the kernels that other shapes will use, and has them loaded with the plan.
func (p *Planner) prepareSharedKernels(ctx context.Context, r Request, plan *Plan) error {
	defer p.Trace.Begin("compile", "prepare for other shapes")()
	stage, folder, err := p.Import(ctx, r)
	if err != nil {
		return err
	}
	lowered, err := p.lower(ctx, r, stage.Graph, folder, true)
	if err != nil {
		return err
	}
	var spare Plan
	err = p.useSharedKernels(ctx, &spare, lowered.Kernels())
	plan.Libraries = append(plan.Libraries, spare.Libraries...)
	return err
}

// Evict lets the system take back the pages of a source weight that has been packed.
func (p *Planner) Evict(source []byte) { p.model.Evict(source) }

// Release gives back a plan's weights, and returns the segments that no plan uses any more.
func (p *Planner) Release(plan *Plan) []*weights.Segment { return p.weights.Release(plan.Segments) }

// Close puts the model away. All its plans' weights must be packed, and no call may be in progress.
// A later call reads the model again.
func (p *Planner) Close() error {
	if p.model == nil {
		return nil
	}
	err := p.model.Close()
	p.model, p.folder = nil, nil
	return err
}

// returnGarbage gives the system the memory of the source weights, which Go would otherwise keep for minutes.
func returnGarbage(weightBytes int) {
	const worthACollection = 8 << 20
	if weightBytes >= worthACollection {
		debug.FreeOSMemory()
	}
}
