package driver

import (
	"cmp"
	"context"
	"errors"

	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// closedEngine runs plans to which none can be added: those of a saved folder, or a single program.
type closedEngine struct {
	runner  *native.Runner
	plans   *native.Plans
	trace   *trace.Recorder
	refuse  func(native.Progress) error
	release func() error

	codeBytes, weightBytes int
}

func folderSession(folder *bundle.Folder, c *Compiler) *Session {
	e := &closedEngine{
		plans: folder.Loaded(), trace: c.Trace, codeBytes: folder.CodeBytes, weightBytes: folder.WeightBytes,
		refuse:  func(run native.Progress) error { return folder.Refusal(run.Inputs, run.After > 0) },
		release: func() error { folder.Close(); return nil },
	}
	e.runner = native.NewRunner(folder.Library, c.Threads, len(folder.Outputs), e)
	return &Session{Inputs: folder.Inputs, Outputs: folder.Outputs, folder: folder, engine: e}
}

// Twin returns another session of an open saved folder, with threads of its own. It reads no file.
func (s *Session) Twin(config Config) (*Session, error) {
	c, err := NewCompiler(config)
	if err != nil {
		return nil, err
	}
	return folderSession(s.folder.Share(), c), nil
}

func (e *closedEngine) Supply(_ context.Context, _ *native.Plans, run native.Progress) (*native.Plans, bool, error) {
	return nil, false, cmp.Or(e.refuse(run), errors.New("no plan serves these inputs"))
}

func (*closedEngine) Hot(native.Progress) {}

func (e *closedEngine) run(
	ctx context.Context, inputs, into []*tensor.Tensor, profile *[]CallTime,
) ([]*tensor.Tensor, error) {
	return e.runner.Run(ctx, e.plans, inputs, into, observe(e.trace, profile))
}

func (e *closedEngine) compile(_ context.Context, s *Session, inputs []*tensor.Tensor) (*Summary, error) {
	summary := &Summary{
		Inputs: settled(s.Inputs, typesOf(inputs)), Outputs: s.Outputs, CodeBytes: e.codeBytes,
		WeightBytes: e.weightBytes, Stage: 1,
	}
	m := e.runner.Measure(e.plans, inputs)
	if m.Plan == nil && m.Progress.After == 0 {
		return nil, e.refuse(m.Progress)
	} else if m.Plan == nil { // it depends on contents, which a run will have
		return summary, nil
	}
	summary.count(m.Plan.Calls, m.Outputs != nil)
	if summary.ArenaBytes = m.ArenaBytes; m.Outputs != nil {
		summary.Outputs = settled(s.Outputs, m.Outputs)
	}
	return summary, nil
}

func (e *closedEngine) resetState() { e.runner.ResetState() }

func (e *closedEngine) close() error {
	e.runner.Close()
	return e.release()
}
