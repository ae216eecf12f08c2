package driver

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/front/caffe2"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// Session is a model that runs in this process. It is safe for concurrent use.
type Session struct {
	Inputs, Outputs []frontend.Port

	planner *Planner       // nil for a saved folder
	folder  *bundle.Folder // nil for any other model
	stages  *stages

	inUse  sync.RWMutex // Close waits on it
	closed bool
}

var errClosed = errors.New("the model is closed")

// Load opens what a MODEL argument names: a file, a built-in model or a saved folder.
func Load(path string, config Config) (*Session, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() || !bundle.IsFolder(path) && caffe2.IsModel(path, "") {
		return NewSession(SourceWith(path, config.WeightsFile), config)
	}
	c, err := NewCompiler(config)
	if err != nil {
		return nil, err
	}
	if !c.MakesC() && bundle.IsFolder(path) {
		return nil, errors.New(path + " holds compiled code and no graph; use the original model")
	}
	if (c.Record || c.Precision.Changes()) && bundle.IsFolder(path) {
		return nil, errors.New(path + " is compiled already; profile or convert the original model")
	}
	if len(c.Overrides) > 0 && bundle.IsFolder(path) {
		return nil, errors.New(path + " is compiled already; override an initializer when saving it")
	}
	defer c.Trace.Begin("provision", "load the folder")()
	folder, err := bundle.Open(path)
	if err != nil {
		return nil, err
	}
	return folderSession(folder, c), nil
}

// NewSession reads a model. It compiles nothing yet.
func NewSession(source Source, config Config) (*Session, error) {
	c, err := NewCompiler(config)
	if err != nil {
		return nil, err
	}
	p, err := c.NewPlanner(source)
	if err != nil {
		return nil, err
	}
	return &Session{Inputs: p.Inputs, Outputs: p.Outputs, planner: p, stages: newStages(newCompilingLoader(p))}, nil
}

// Summary describes a model as compiled for one set of shapes.
type Summary struct {
	Inputs, Outputs                    []frontend.Port
	Calls, Kernels                     int
	CodeBytes, WeightBytes, ArenaBytes int
	Decisions                          []decide.Decision
	Nodes                              []string // that the kernels compute; nil unless the plan is the whole model
	Quantization                       *Quantization
}

// Compile loads the specialised plan for a set of shapes, as far as that can be done without running the model.
func (s *Session) Compile(ctx context.Context, shapes Shapes) (*Summary, error) {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if s.closed {
		return nil, errClosed
	}
	types, err := shapes.Settle(s.Inputs)
	if err != nil {
		return nil, err
	}
	var key []byte
	for _, typ := range types {
		key = appendType(key, typ)
	}
	for r := (Request{Inputs: types}); ; {
		st, err := s.stages.obtain(ctx, string(key), r, Specialised)
		if err != nil {
			return nil, err
		}
		summary := s.summarise(st, types)
		s.stages.release(st, 0)
		if st.IsLast() || st.Outputs != nil {
			return summary, nil
		}
		examples, _ := shapes.examples(s.Inputs, st.Needs)
		if examples == nil {
			return summary, nil
		}
		for _, example := range examples {
			key = appendKnown(key, example)
		}
		r = st.Following(examples)
	}
}

func (s *Session) summarise(st *stage, inputs []tensor.Type) *Summary {
	summary := &Summary{
		Inputs: settled(s.Inputs, inputs), Outputs: s.Outputs, CodeBytes: st.CodeBytes, WeightBytes: st.weightBytes,
		Decisions: st.Decisions,
	}
	summary.Quantization = s.planner.Quantization()
	if st.IsLast() {
		summary.Outputs = settled(s.Outputs, st.Outputs)
	}
	if e, ok := st.program.(*nativeProgram); ok {
		kernels := map[string]bool{}
		for _, call := range e.Calls {
			kernels[call.Kernel] = true
			if st.IsLast() {
				summary.Nodes = append(summary.Nodes, call.Nodes...)
			}
		}
		slices.Sort(summary.Nodes)
		summary.Nodes = slices.Compact(summary.Nodes)
		summary.Calls, summary.Kernels, summary.ArenaBytes = len(e.Calls), len(kernels), e.ArenaBytes
	}
	return summary
}

// Save writes a folder with a plan for each of the shapes.
func (s *Session) Save(ctx context.Context, dir string, shapes []Shapes) (summaries []*Summary, err error) {
	err = s.saving(ctx, func() error {
		summaries, err = s.planner.Save(ctx, dir, shapes)
		return err
	})
	return summaries, err
}

// saving gives the planner to save alone.
func (s *Session) saving(ctx context.Context, save func() error) error {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if s.closed {
		return errClosed
	}
	if s.planner == nil {
		return errors.New("a saved folder is compiled already; copy it, or compile the original model")
	}
	// A run's planning may put the model away.
	unlock, err := s.stages.lockPlanning(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return save()
}

// Close waits for calls in progress, and frees everything. It may be called again.
func (s *Session) Close() error {
	s.inUse.Lock()
	defer s.inUse.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	return s.stages.close()
}
