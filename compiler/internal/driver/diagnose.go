package driver

import (
	"context"
	"errors"
	"slices"

	"github.com/nnc/nnc/compiler/internal/diagnose"
	"github.com/nnc/nnc/compiler/internal/instr"
	"github.com/nnc/nnc/compiler/internal/native"
	"github.com/nnc/nnc/compiler/internal/passes"
	"github.com/nnc/nnc/compiler/internal/tensor"
)

// Diagnose compiles each stage anew, and explains where it differs from the interpreter or first yields NaN.
func (s *Session) Diagnose(ctx context.Context, inputs []*tensor.Tensor) (findings []string, err error) {
	defer reportBug(&err)
	if s.planner == nil {
		return nil, errors.New("a saved folder holds no graph to compare with; use the original model")
	}
	if slices.Contains(inputs, nil) {
		return nil, errors.New("an input is nil")
	}
	// A planner of its own leaves the session's plans and weights alone.
	p, err := s.planner.NewPlanner(s.planner.source)
	if err != nil {
		return nil, err
	}
	l := newCompilingLoader(p)
	defer func() { err = errors.Join(err, l.close()) }()
	tensors := slices.Clip(inputs)
	for r := requestAfter(nil, inputs); ; {
		stage, folder, err := p.Import(ctx, r)
		if err != nil {
			return findings, err
		}
		if stage.Graph != nil {
			subject := diagnose.Subject{
				Graph: stage.Graph, Inputs: pick(nil, tensors, stage.Reads), Passes: passes.Config{Folder: folder, Skip: p.Skip}, Execute: l.runOnce,
			}
			if subject.Decide, err = p.decideConfig(ctx, p.contextOf(r)); err != nil {
				return findings, err
			}
			found, outputs, err := diagnose.Explain(ctx, subject)
			if findings, tensors = append(findings, found...), append(tensors, outputs...); err != nil {
				return findings, err
			}
		}
		if len(stage.Needs) == 0 {
			return findings, nil
		}
		r = r.following(stage.Next, pick(nil, tensors, stage.Needs))
	}
}

// runOnce builds, loads, runs and unloads a program.
func (l *compilingLoader) runOnce(ctx context.Context, program *instr.Program, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	s, err := l.loadProgram(ctx, program)
	if err != nil {
		return nil, err
	}
	defer l.unload(s)
	outputs := make([]*tensor.Tensor, len(program.Outputs))
	for i, port := range program.Outputs {
		outputs[i] = tensor.New(port.DType, port.Shape)
	}
	return outputs, l.runner.Run(ctx, s.executable, inputs, outputs, native.Observer{})
}
