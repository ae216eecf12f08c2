package driver

import (
	"context"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
	"github.com/nnc/nnc/compiler/internal/run/diagnose"
)

// Diagnose compiles each stage anew, and explains where it differs from the interpreter or first yields NaN.
func (s *Session) Diagnose(ctx context.Context, inputs []*tensor.Tensor) (findings []string, err error) {
	err = s.rerun(ctx, inputs, func(
		l *loader, lowering Lowering, reads []*tensor.Tensor,
	) (_ []*tensor.Tensor, err error) {
		if err := l.checkRuns(); err != nil {
			return nil, err
		}
		lowering.Graph.FixEntropy()
		subject := diagnose.Subject{
			Graph: lowering.Graph, Inputs: reads, Passes: passes.Config{Folder: lowering.Folder}, Execute: l.runOnce,
		}
		if subject.Decide, err = l.decideConfig(ctx, lowering.Context); err != nil {
			return nil, err
		}
		subject.Decide.Traits = decide.TraitsOf(lowering.Graph)
		found, outputs, err := diagnose.Explain(ctx, subject)
		findings = append(findings, found...)
		return outputs, err
	})
	return findings, err
}
