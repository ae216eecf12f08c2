package cgen

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// patchWalk is elementwise work as patches.h walks it: lines along one loop, side by side across another.
type patchWalk struct {
	outer                   []loop
	across, along           loop
	patchLines, patchLength int
}

// patchElements is the size of a task: some hundreds of nanoseconds, beside which stepping to the next is free.
const patchElements = 2048

// newPatchWalk walks along and across the loops of those indices. With no such loop, across is -1.
func newPatchWalk(loops []loop, across, along int) patchWalk {
	w := patchWalk{across: unitLoop(len(loops[along].strides)), along: loops[along]}
	for i, l := range loops {
		if i == across {
			w.across = l
		} else if i != along {
			w.outer = append(w.outer, l)
		}
	}
	w.patchLength = patchElements
	w.patchLines = max(patchElements/w.along.extent.Usual(), 1)
	return w
}

// inMemoryOrder walks along the innermost loop.
func inMemoryOrder(loops []loop) patchWalk { return newPatchWalk(loops, len(loops)-2, len(loops)-1) }

// loops returns the nest that visits each patch.
func (w patchWalk) loops() []loop {
	inPatches := func(l loop, size int) loop {
		strides := slices.Clone(l.strides)
		for i := range strides {
			strides[i] = sym.Mul(strides[i], size)
		}
		return loop{sym.Max(sym.Div(l.extent, size), 1), strides}
	}
	return slices.Concat(w.outer, []loop{inPatches(w.across, w.patchLines), inPatches(w.along, w.patchLength)})
}

// launch completes a launch whose patch_params are the fields that start with prefix.
func (w patchWalk) launch(family, prelude, prefix string) Launch {
	loops, operands := w.loops(), len(w.along.strides)
	rank := max(len(loops), 4) // so that most patterns share a kernel whichever of their axes have extent 1
	return Launch{
		Family:  family,
		Prelude: nestPrelude(rank, operands) + prelude,
		Params: slices.Concat(nestParams(prefix+"patches", loops, rank, operands),
			stepParams(prefix+"along", w.along.strides), []Param{
				arrayParam(prefix+"across", w.across.strides),
				param(prefix+"lines", w.across.extent), param(prefix+"length", w.along.extent),
				param(prefix+"patch_lines", w.patchLines), param(prefix+"patch_length", w.patchLength),
			}),
		Tasks: iterations(loops),
	}
}
