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

// ErrFlashTooSmall is wrapped by the error for a model that cannot keep to its limit of flash.
var ErrFlashTooSmall = errors.New("the code and the weights do not fit")

// Goals for a plan's working memory.
const none, leanest = 0, 1

func tooLarge(limit, least int) error { return overLimit(ErrTooLarge, limit, least) }

func overLimit(kind error, limit, least int) error {
	return fmt.Errorf("%w in %s (%d bytes): the least that nnc can reach is %s (%d bytes)",
		kind, units.Bytes(limit), limit, units.Bytes(least), least)
}

const openExtentHint = "it grows with an open extent, so give that a range with -dim, or a list of sizes, " +
	"which need less because they can run in bands"

// savesMemory reports whether the user cares for every byte of the arena.
func (c *Compiler) savesMemory() bool {
	return c.MaxRAM > 0 || c.Objective.Aim().Cost == decide.WorkingMemory
}

// lowerWithin keeps to the limit whatever the advisor does: a plan that passes it gives way to the heuristics' own.
func (c *Compiler) lowerWithin(ctx context.Context, l Lowering, config decide.Config) (*Lowered, error) {
	sketcher, err := c.NewSketcher(ctx, l)
	if err != nil {
		return nil, err
	}
	goal, sketch, err := sketcher.Within(ctx, c.Objective, c.MaxRAM-l.Reserved)
	if err != nil {
		return nil, err
	}
	if least := l.Reserved + sketch.WorkingBytes(); least > c.MaxRAM {
		if !sketch.ArenaSize.IsConst() {
			return nil, fmt.Errorf("%w at the usual shapes; %s", tooLarge(c.MaxRAM, least), openExtentHint)
		}
		return nil, tooLarge(c.MaxRAM, least)
	}
	config.Goal = goal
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

// Within finds a goal under which the heuristics keep to a limit, which is 0 if they need none, and sketches that plan.
// Failing that it gives the leanest plan. A survey's estimate leaves out the arena's gaps, so the goal may have to be
// under the limit.
func (s *Sketcher) Within(ctx context.Context, objective decide.Objective, limit int) (int, *Lowered, error) {
	config := s.config
	config.Objective, config.SkipKernels = objective, true
	var fallback *Lowered
	goals := []int{none, limit, leanest, limit * 98 / 100, limit * 95 / 100, limit * 9 / 10, limit * 4 / 5}
	for _, goal := range goals {
		if config.Goal = goal; goal < none {
			continue
		}
		sketch, err := s.sketch(ctx, config)
		if err != nil {
			return 0, nil, err
		}
		switch fits := sketch.WorkingBytes() <= limit; {
		case goal == leanest && fits:
			fallback = sketch
		case goal == leanest || fits:
			return goal, sketch, nil
		}
	}
	return leanest, fallback, nil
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
				slog.Warn(
					fmt.Sprintf("a limit of working memory needs a bounded batch, so the folder serves only %v", types),
				)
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
		return fmt.Errorf("%s: %w in any limit; %s", p.source.Label, ErrTooLarge, openExtentHint)
	case bytes > p.MaxRAM:
		return fmt.Errorf("%s: %w; %s", p.source.Label, tooLarge(p.MaxRAM, bytes), openExtentHint)
	}
	return nil
}
