package cgen

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// groupWalk is work along some axes of operand 1, as groups.h walks it.
type groupWalk struct {
	rows, runs             []loop
	between, within        loop
	taskGroups, batchTasks int
}

// newGroupWalk follows the memory order of the first input.
func newGroupWalk(axes []int, out Operand, in ...Operand) groupWalk {
	layouts := broadcastLayouts(in[0].Shape, out, in...)
	isReduced := func(axis int) bool { return slices.Contains(axes, axis) }
	kept := loopsOver(layouts, slices.DeleteFunc(in[0].Order(), isReduced))
	reduced := loopsOver(layouts, slices.DeleteFunc(in[0].Order(), func(axis int) bool { return !isReduced(axis) }))
	if iterations(reduced).Is(0) {
		reduced = []loop{{strides: make([]sym.Int, len(layouts))}}
	}
	w := groupWalk{
		rows: kept[:len(kept)-1], between: kept[len(kept)-1],
		runs: reduced[:len(reduced)-1], within: reduced[len(reduced)-1],
	}
	w.taskGroups, w.batchTasks = max(patchElements/max(w.groupSize().Usual(), 1), 1), 1
	return w
}

func (w groupWalk) groupSize() sym.Int { return sym.Mul(iterations(w.runs), w.within.extent) }

func (w groupWalk) groupCount() sym.Int { return sym.Mul(iterations(w.rows), w.between.extent) }

// launch completes a launch with group_params. The kernel's innermost loop steps "between" groups or "within" them.
func (w groupWalk) launch(family, prelude, innermost string) Launch {
	operands := len(w.between.strides)
	rank := max(len(w.rows), len(w.runs), 2)
	runs := append(nestParams("runs", w.runs, rank, operands), param("run_count", iterations(w.runs)))
	for i := range runs {
		runs[i].Fixed = len(w.runs) == 0
	}
	steps := func(name string, l loop) []Param {
		if name == innermost {
			return stepParams(name, l.strides)
		}
		return []Param{arrayParam(name, l.strides)}
	}
	return Launch{
		Family:  family,
		Prelude: nestPrelude(rank, operands) + prelude,
		Params: slices.Concat(nestParams("rows", w.rows, rank, operands), runs,
			steps("between", w.between), steps("within", w.within), []Param{
				param("row_groups", w.between.extent), param("run_length", w.within.extent),
				param("task_groups", w.taskGroups), param("batch_tasks", w.batchTasks),
			}),
		Tasks: sym.Mul(iterations(w.rows), sym.CeilDiv(w.between.extent, w.taskGroups)),
	}
}
