package driver

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// loader provides a session's stages.
type loader interface {
	load(context.Context, Request, Effort) (*stage, error)
	unload(*stage)
	close() error
}

// stage is a plan in this process's memory.
type stage struct {
	*Plan
	program     program // nil if the stage only wants a value
	weightBytes int
	libraries   []*native.Library // those that no other stage uses
	residence
}

// compilingLoader loads what a planner makes.
type compilingLoader struct {
	*Planner

	interpreted atomic.Uint64 // counts those runs, as the runtime counts its own

	mu       sync.Mutex
	runner   *native.Runner
	lasting  map[string]*native.Library // the runtime and the shared kernels, by path
	segments map[*weights.Segment]*segmentMemory
}

type segmentMemory struct {
	sync.Mutex
	*native.Memory
}

func newCompilingLoader(p *Planner) *compilingLoader {
	return &compilingLoader{
		Planner: p, lasting: map[string]*native.Library{}, segments: map[*weights.Segment]*segmentMemory{},
	}
}

func (l *compilingLoader) load(ctx context.Context, r Request, effort Effort) (*stage, error) {
	plan, err := l.Plan(ctx, r, effort)
	if err != nil {
		return nil, err
	}
	s := &stage{Plan: plan}
	if !plan.computes {
		return s, nil
	}
	if err := l.Backend.load(ctx, l, s); err != nil {
		l.unload(s)
		return nil, err
	}
	return s, nil
}

// loadProgram builds and loads a program that no request led to.
func (l *compilingLoader) loadProgram(ctx context.Context, program *instr.Program) (*stage, error) {
	s := &stage{Plan: &Plan{Reads: tensor.Axes(len(program.Inputs)), Outputs: instr.TypesOf(program.Outputs)}}
	if err := l.useOwnKernels(ctx, s.Plan, program.Kernels()); err != nil {
		return nil, err
	}
	l.encode(s.Plan, program)
	if err := l.provision(ctx, s); err != nil {
		l.unload(s)
		return nil, err
	}
	return s, nil
}

func (l *compilingLoader) provision(ctx context.Context, s *stage) error {
	code := &nativeProgram{trace: l.Trace}
	code.Executable = &native.Executable{Outline: s.Table.Outline, Table: &s.Table.Words[0]}
	s.program = code
	if err := l.loadCode(ctx, s, code); err != nil {
		return err
	}
	return l.loadWeights(ctx, s, code)
}

func (l *compilingLoader) loadCode(ctx context.Context, s *stage, code *nativeProgram) error {
	defer l.Trace.Begin("provision", "load code")()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.runner == nil {
		path, err := l.RuntimeLibrary(ctx)
		if err != nil {
			return err
		}
		runtime, err := native.OpenLibrary(path, crt.ExportsSymbol)
		if err != nil {
			return err
		}
		l.lasting[path], l.runner = runtime, native.NewRunner(runtime, l.Threads)
	}
	code.runner = l.runner
	kernels := make([][]uintptr, len(s.Libraries))
	for i, file := range s.Libraries {
		library := l.lasting[file.Path]
		if library == nil {
			var err error
			if library, err = native.OpenLibrary(file.Path, crt.ExportsSymbol); err != nil {
				return err
			}
			if file.Shared {
				l.lasting[file.Path] = library
			} else {
				s.libraries = append(s.libraries, library)
			}
		}
		kernels[i] = library.Kernels(file.Kernels)
	}
	for _, place := range s.Kernels {
		code.Kernels = append(code.Kernels, kernels[place[0]][place[1]])
	}
	return nil
}

func (l *compilingLoader) loadWeights(ctx context.Context, s *stage, code *nativeProgram) error {
	defer l.Trace.Begin("provision", "pack weights")()
	for _, segment := range s.Segments {
		l.mu.Lock()
		if l.segments[segment] == nil {
			l.segments[segment] = new(segmentMemory)
		}
		memory := l.segments[segment]
		l.mu.Unlock()
		if err := l.fill(ctx, memory, s.Plan, segment); err != nil {
			return err
		}
		code.Segments = append(code.Segments, memory.Bytes)
		s.weightBytes += segment.Size
	}
	return nil
}

func (l *compilingLoader) fill(
	ctx context.Context, m *segmentMemory, plan *Plan, segment *weights.Segment,
) (err error) {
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

func (l *compilingLoader) unload(s *stage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, segment := range l.Release(s.Plan) {
		if memory := l.segments[segment]; memory != nil {
			memory.Free()
			delete(l.segments, segment)
		}
	}
	for _, library := range s.libraries {
		library.Close()
	}
}

func (l *compilingLoader) close() error {
	if l.runner != nil {
		l.runner.Close()
	}
	for _, library := range l.lasting {
		library.Close()
	}
	return l.Close()
}
