package crt

import (
	"encoding/binary"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// opLoad is the step of nnc_plans.h that package sym lacks. OpSymbol has the number of NNC_EXTENT.
const opLoad = sym.OpMax + 1

// terms returns an nnc_terms, followed by its lists.
func (s *Stage) terms(plan *Plan, next Trail, tableOffset sym.Int, segments int) []int64 {
	var steps sym.Program
	// A size's offset is as the earlier stage left it. This stage's guards may depend on the size, so it must not be
	// simplified by them.
	steps.Symbol = func(number int) int {
		if number < len(s.extents) {
			return steps.Step(sym.OpSymbol, s.extents[number], 0)
		}
		size := s.sizes[number-len(s.extents)]
		return steps.Step(opLoad, size.Input, steps.Add(size.Offset))
	}
	var guards, pins, pinned, outputs, needs form
	if s.Scope != nil {
		for _, g := range s.Scope.Guards() {
			guards.add(int(g.Test), steps.AddGuard(g))
		}
	}
	for _, pin := range s.Pins {
		if len(pin.Data) > 0 {
			pins.add(pin.Input, steps.Add(pin.Offset), len(pin.Data), len(pinned.Words))
		}
		for bytes := range slices.Chunk(pin.Data, 8) {
			var word [8]byte
			copy(word[:], bytes)
			pinned.Words = append(pinned.Words, int64(binary.LittleEndian.Uint64(word[:])))
		}
	}
	guardSteps := len(steps.Steps)

	for _, port := range s.Outputs() {
		outputs.add(port.DType.Code(), port.Rank())
		outputs.addOpen(port.Shape...)
	}
	for _, need := range next.Needs {
		needs.add(need.Input, steps.Add(need.Offset), need.Bytes)
	}
	holes := func(f form) (records form) {
		for _, h := range f.holes {
			records.add(h.word, steps.Add(h.value))
		}
		return records
	}
	tableHoles, outputHoles := holes(plan.form), holes(outputs)

	var terms, program form
	flag := map[bool]int{true: 1}
	terms.add(s.Number, s.After, flag[s.Need == NoNeed], flag[s.IsOpen], s.inputs+len(s.Outputs()), segments)
	terms.add(len(plan.Words), guardSteps, steps.Add(next.keptBytes), steps.Add(tableOffset), steps.Add(plan.Arena))
	for _, step := range steps.Steps {
		program.add(int(step.Op), step.A, step.B)
	}
	lists := []struct {
		words []int64
		width int // of a record
	}{
		{s.signature, 1}, {program.Words, 3}, {guards.Words, 2}, {pins.Words, 4}, {pinned.Words, 1},
		{tableHoles.Words, 2}, {outputs.Words, 1}, {outputHoles.Words, 2}, {needs.Words, 3},
	}
	heads := terms.add(make([]int, 2*len(lists))...)
	for i, list := range lists {
		terms.set(heads+2*i, len(terms.Words), len(list.words)/list.width)
		terms.Words = append(terms.Words, list.words...)
	}
	return terms.Words
}
