package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/internal/units"
)

// ErrTooLarge is wrapped by the error for a model that cannot keep to its limit of working memory.
var ErrTooLarge = errors.New("the working memory does not fit")

func tooLarge(limit, least int) error {
	return fmt.Errorf("%w in %s (%d bytes): the least that nnc can reach is %s (%d bytes)",
		ErrTooLarge, units.Bytes(limit), limit, units.Bytes(least), least)
}

// savesMemory reports whether the user cares for every byte of the arena.
func (c *Compiler) savesMemory() bool {
	return c.MaxRAM > 0 || c.Objective.Aim().Cost == decide.WorkingMemory
}

// lowerWithin keeps to the limit whatever the advisor does: a plan that passes it gives way to the heuristics' own.
func (c *Compiler) lowerWithin(ctx context.Context, l Lowering, config decide.Config) (_ *Lowered, err error) {
	if config.Goal, err = c.goalFor(ctx, l); err != nil {
		return nil, err
	}
	spare := l
	spare.Graph = l.Graph.Clone()
	lowered, err := c.lower(ctx, l, config)
	if err != nil || l.Reserved+lowered.WorkingBytes() <= c.MaxRAM {
		return lowered, err
	}
	if lowered.departs() {
		slog.Warn(fmt.Sprintf("the advisor's plan needs %s, which is over the limit; using the heuristic's",
			units.Bytes(l.Reserved+lowered.WorkingBytes())))
	}
	config.Advisor, config.Packings = nil, nil
	return c.lower(ctx, spare, config)
}

func (l *Lowered) departs() bool {
	return slices.ContainsFunc(l.Decisions, func(d decide.Decision) bool { return d.Choice != d.Default })
}

// goalFor finds a goal under which the heuristics keep to the limit, or 0 if they need none. A survey's estimate leaves
// out the arena's gaps, so the goal may have to be under the limit.
func (c *Compiler) goalFor(ctx context.Context, l Lowering) (int, error) {
	sketcher, err := c.NewSketcher(ctx, l)
	if err != nil {
		return 0, err
	}
	sketcher.config.SkipKernels = true
	room := c.MaxRAM - l.Reserved
	bytesAt := func(goal int) int {
		if sketcher.config.Goal = goal; err != nil {
			return 0
		}
		var sketch *Lowered
		if sketch, err = sketcher.Sketch(ctx, c.Objective, nil); err != nil {
			return 0
		}
		return sketch.WorkingBytes()
	}
	const none, leanest = 0, 1
	for _, goal := range []int{none, max(room, leanest)} {
		if bytesAt(goal) <= room {
			return goal, err
		}
	}
	if least := bytesAt(leanest); least > room {
		return 0, tooLarge(c.MaxRAM, l.Reserved+least)
	}
	for _, percent := range []int{98, 95, 90, 80} {
		if goal := max(room*percent/100, leanest); bytesAt(goal) <= room {
			return goal, err
		}
	}
	return leanest, err
}

// withBatchesOfOne gives a batch of one a plan of its own where nothing else is open, since bands need constant shapes.
// No limit could hold for every batch, so under one that plan is the only one.
func (p *Planner) withBatchesOfOne(sets []Shapes) (all []Shapes) {
	for _, shapes := range sets {
		types, unsettled := shapes.Settle(p.Inputs)
		if space, err := shapes.spaceOf(p.Inputs); err == nil && unsettled == nil && len(space.request.symbols) > 0 {
			settled := Shapes{Inputs: map[string][]int{}, Values: shapes.Values}
			for i, port := range p.Inputs {
				settled.Inputs[port.Name] = types[i].Shape
			}
			if all = append(all, settled); p.MaxRAM > 0 {
				slog.Warn(fmt.Sprintf("a limit of working memory needs a bounded batch, so the folder serves only %v", types))
				continue
			}
		}
		all = append(all, shapes)
	}
	return all
}

// checkArena is told the most working memory that a folder's plan can need, if there is a most.
func (p *Planner) checkArena(bytes int, isBounded bool) error {
	switch {
	case p.MaxRAM == 0:
	case !isBounded:
		return fmt.Errorf("%s: %w in any limit, because it grows with an open extent: "+
			"give that a size or a range with -dim", p.source.Label, ErrTooLarge)
	case bytes > p.MaxRAM:
		return fmt.Errorf("%s: %w; -dim with one size, or a list of them, may need less than an open extent does",
			p.source.Label, tooLarge(p.MaxRAM, bytes))
	}
	return nil
}
