package driver

import (
	"context"

	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// folderLoader serves the plans of a saved folder.
type folderLoader struct {
	*bundle.Folder
	runner *native.Runner
	trace  *trace.Recorder
}

func folderSession(folder *bundle.Folder, c *Compiler) *Session {
	l := folderLoader{folder, native.NewRunner(folder.Library, c.Threads), c.Trace}
	return &Session{Inputs: folder.Inputs, Outputs: folder.Outputs, folder: folder, stages: newStages(l)}
}

// Twin returns another session of an open saved folder, with threads of its own. It reads no file.
func (s *Session) Twin(config Config) (*Session, error) {
	c, err := NewCompiler(config)
	if err != nil {
		return nil, err
	}
	return folderSession(s.folder.Share(), c), nil
}

func (l folderLoader) load(_ context.Context, r Request, _ Effort) (*stage, error) {
	if err := checkInputs(l.Inputs, r.Inputs); err != nil {
		return nil, err
	}
	index, err := l.Find(r.Inputs, r.known)
	if err != nil {
		return nil, err
	}
	saved := l.Plans[index]
	if len(saved.Values) > len(r.known) {
		return &stage{Plan: &Plan{Request: r, Needs: []int{saved.Values[len(r.known)].Input}}}, nil
	}
	plan := &Plan{
		Request: r, Reads: tensor.Axes(len(r.Inputs)), Outputs: bundle.Types(saved.Outputs), CodeBytes: l.CodeBytes,
	}
	loaded := &nativeProgram{l.Executable(index), l.runner, l.trace}
	return &stage{Plan: plan, program: loaded, weightBytes: l.WeightBytes}, nil
}

func (folderLoader) unload(*stage) {}

func (l folderLoader) close() error {
	l.runner.Close()
	l.Close()
	return nil
}
