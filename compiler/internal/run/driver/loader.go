package driver

import (
	"context"
	"sync"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// loader brings a planner's plans into this process's memory.
type loader struct {
	*Planner

	mu        sync.Mutex
	lasting   map[string]*native.Library  // the runtime and the shared kernels, by path
	libraries map[*Plan][]*native.Library // of each loaded plan, those that no other uses
	segments  map[*weights.Segment]*segmentMemory
}

type segmentMemory struct {
	sync.Mutex
	*native.Memory
}

func newLoader(p *Planner) *loader {
	return &loader{
		Planner: p, lasting: map[string]*native.Library{}, libraries: map[*Plan][]*native.Library{},
		segments: map[*weights.Segment]*segmentMemory{},
	}
}

// newRunner returns a runner that must be closed before the loader.
func (l *loader) newRunner(ctx context.Context, outputs int, supplier native.Supplier) (*native.Runner, error) {
	if err := l.checkRunsHere(); err != nil {
		return nil, err
	}
	path, err := l.RuntimeLibrary(ctx)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lasting[path] == nil {
		if l.lasting[path], err = native.OpenLibrary(path, crt.ExportsSymbol); err != nil {
			return nil, err
		}
	}
	return native.NewRunner(l.lasting[path], l.Threads, outputs, supplier), nil
}

// load takes over a plan. It must be unloaded, even after an error.
func (l *loader) load(ctx context.Context, plan *Plan) (*native.Plan, error) {
	kernels, err := l.loadCode(plan)
	if err != nil {
		return nil, err
	}
	segments, err := l.loadWeights(ctx, plan)
	if err != nil {
		return nil, err
	}
	loaded := native.NewPlan(plan.Number, plan.Plan, kernels, segments)
	loaded.Source = plan
	return loaded, nil
}

func (l *loader) loadCode(plan *Plan) (kernels []uintptr, err error) {
	defer l.Trace.Begin("provision", "load code")()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.libraries[plan] = nil
	offered := make([][]uintptr, len(plan.Libraries))
	for i, file := range plan.Libraries {
		library := l.lasting[file.Path]
		if library == nil {
			if library, err = native.OpenLibrary(file.Path, crt.ExportsSymbol); err != nil {
				return nil, err
			}
			if file.Shared {
				l.lasting[file.Path] = library
			} else {
				l.libraries[plan] = append(l.libraries[plan], library)
			}
		}
		offered[i] = library.Kernels(file.Kernels)
	}
	for _, place := range plan.Kernels {
		kernels = append(kernels, offered[place[0]][place[1]])
	}
	return kernels, nil
}

func (l *loader) loadWeights(ctx context.Context, plan *Plan) (segments []*native.Memory, _ error) {
	defer l.Trace.Begin("provision", "pack weights")()
	for _, segment := range plan.Segments {
		l.mu.Lock()
		if l.segments[segment] == nil {
			l.segments[segment] = new(segmentMemory)
		}
		memory := l.segments[segment]
		l.mu.Unlock()
		if err := l.fill(ctx, memory, plan, segment); err != nil {
			return nil, err
		}
		segments = append(segments, memory.Memory)
	}
	return segments, nil
}

func (l *loader) fill(ctx context.Context, m *segmentMemory, plan *Plan, segment *weights.Segment) (err error) {
	m.Lock()
	defer m.Unlock()
	if m.Memory != nil {
		return nil
	}
	if part := segment.InPlace; part != nil {
		m.Memory = native.Borrow(part.Data)
		return nil
	}
	if m.Memory, err = native.Allocate(segment.Size); err != nil {
		return err
	}
	if err := l.pack(ctx, plan, segment, m.Bytes); err != nil {
		m.Free()
		m.Memory = nil
		return err
	}
	segment.Forget()
	return nil
}

// unload does nothing for a plan that is not loaded. No run may be using it.
func (l *loader) unload(plan *Plan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unloadLocked(plan)
}

func (l *loader) unloadLocked(plan *Plan) {
	libraries, isLoaded := l.libraries[plan]
	if !isLoaded {
		return
	}
	delete(l.libraries, plan)
	for _, segment := range l.Release(plan) {
		if memory := l.segments[segment]; memory != nil {
			memory.Free()
			delete(l.segments, segment)
		}
	}
	for _, library := range libraries {
		library.Close()
	}
}

// close unloads everything, and closes the planner.
func (l *loader) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for plan := range l.libraries {
		l.unloadLocked(plan)
	}
	for _, library := range l.lasting {
		library.Close()
	}
	return l.Close()
}

// loadProgram builds and loads a program of fixed shapes that no request led to. Closing the result unloads it.
func (l *loader) loadProgram(ctx context.Context, program *instr.Program) (*closedEngine, error) {
	return l.loadPlan(ctx, new(Plan), program)
}

func (l *loader) loadPlan(ctx context.Context, plan *Plan, program *instr.Program) (_ *closedEngine, err error) {
	if err := l.build(ctx, plan, crt.Whole(program)); err != nil {
		return nil, err
	}
	e := &closedEngine{
		trace:   l.Trace,
		refuse:  func(run native.Progress) error { return checkInputs(portsOf(program.Inputs), run.Inputs) },
		release: func() error { l.unload(plan); return nil },
	}
	loaded, err := l.load(ctx, plan)
	if err == nil {
		e.plans = native.NewPlans(loaded)
		e.runner, err = l.newRunner(ctx, len(program.Outputs), e)
	}
	if err != nil {
		l.unload(plan)
		return nil, err
	}
	return e, nil
}

// runOnce builds, loads, runs and unloads a program.
func (l *loader) runOnce(
	ctx context.Context, program *instr.Program, inputs []*tensor.Tensor,
) ([]*tensor.Tensor, error) {
	if l.Machine.Device != nil {
		s, err := l.loadOnBoard(ctx, program)
		if err != nil {
			return nil, err
		}
		return s.engine.run(ctx, inputs, nil, nil)
	}
	e, err := l.loadProgram(ctx, program)
	if err != nil {
		return nil, err
	}
	defer func() { _ = e.close() }() // unloading cannot fail
	return e.run(ctx, inputs, nil, nil)
}
