package driver

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/front/caffe2"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
)

// Session is a model that runs in this process. It is safe for concurrent use.
type Session struct {
	Inputs, Outputs []frontend.Port

	planner *Planner       // nil for a saved folder
	folder  *bundle.Folder // nil for any other model
	engine  engine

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
	if c.MaxRAM+c.MaxFlash > 0 && bundle.IsFolder(path) {
		return nil, errors.New(path + " is compiled already; limit its memory when saving it")
	}
	if len(c.Overrides) > 0 && bundle.IsFolder(path) {
		return nil, errors.New(path + " is compiled already; override an initializer when saving it")
	}
	defer c.Trace.Begin("provision", "load the folder")()
	if model, err := bundle.OpenDevice(path); err != nil {
		return nil, err
	} else if model != nil {
		c.Machine, err = target.Parse(model.Device.Target)
		return boardSession(c, model), err
	}
	if model, err := bundle.OpenWasm(path); err != nil {
		return nil, err
	} else if model != nil {
		return &Session{Inputs: model.Inputs, Outputs: model.Outputs, engine: &wasmEngine{model: model}}, nil
	}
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
	return &Session{Inputs: p.Inputs, Outputs: p.Outputs, planner: p, engine: c.Backend.engine(p)}, nil
}

// Compile loads the baked plan for a set of shapes, as far as that can be done without running the model.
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
	return s.engine.compile(ctx, s, shapes.examples(s.Inputs, types))
}

// ResetState forgets what earlier runs have left, in a model that keeps state.
func (s *Session) ResetState() { s.engine.resetState() }

// Save writes a folder that serves each of the sets of shapes.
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
	endTurn, err := s.planner.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer endTurn()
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
	return s.engine.close()
}
