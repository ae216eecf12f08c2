package driver

import (
	"context"

	"github.com/nnc/nnc/compiler/internal/cpu/lower"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
)

// findAllowance tells a plan for the least memory how much time it has, and how finely it can afford to cut a batch.
// One item may be too little work for many threads, and the cut is made before bands, which cannot win that time back.
func (c *Compiler) findAllowance(ctx context.Context, l Lowering, config *decide.Config) (err error) {
	if c.Objective.Aim().Cost != decide.WorkingMemory {
		return nil
	}
	if config.FastestCycles, err = c.fastestCycles(ctx, l.Graph.Clone(), l.Folder); err != nil {
		return err
	}
	lean := decide.Config{Target: c.Machine, Threads: c.Threads, Objective: c.Objective, SkipKernels: true}
	whole := lean
	whole.Objective = decide.Speed
	for lean.LeastItems = 1; lean.LeastItems < passes.BatchOf(l.Graph); lean.LeastItems *= 2 {
		g, pipeline := l.Graph.Clone(), passes.Config{Folder: l.Folder, Decider: decide.New(lean), Hurry: true}
		if err := passes.Optimize(ctx, g, pipeline); err != nil {
			return err
		}
		program, err := lower.Lower(g, decide.New(whole))
		if err != nil {
			return err
		}
		if program.Cycles <= config.FastestCycles*(1+lean.Aim().PlannedDelay) {
			break
		}
	}
	config.LeastItems = lean.LeastItems
	return nil
}
