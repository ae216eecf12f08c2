package crt

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Place is where something lies in a run.
type Place struct {
	Input  int // InArena, or the index of one of the model's inputs
	Offset sym.Int
}

// InArena is the Input of a place that a stage has written.
const InArena = -1

// Plus returns the place so many bytes on.
func (p Place) Plus(bytes int) Place { return Place{p.Input, sym.Add(p.Offset, bytes)} }

// Region is a place and its size.
type Region struct {
	Place
	Bytes int
}

// Pin is contents that a place must have for a plan to serve.
type Pin struct {
	Place
	Data []byte
}

// Trail is what a run has behind it when it comes to a stage. Its Ints are of the earlier stages' scopes, which are
// finished, and it is never changed. So any number of plans may follow it.
type Trail struct {
	After   int     // the number of the last plan, or 0
	Tensors []Place // the model's inputs, and then the outputs of each stage
	Needs   []Region

	inputs    int
	signature []int64
	extents   []int // for each of the first symbols, its word in the inputs' types
	sizes     []Place
	keptBytes sym.Int
	calls     int
}

// Start returns the trail of a first stage. For each axis of each input, symbols has the number of the symbol that
// gives its extent, or -1 if that is the type's own. They are numbered in order of first use, and nil means none.
func Start(inputs []tensor.Type, symbols [][]int) Trail {
	t := Trail{inputs: len(inputs)}
	for i, typ := range inputs {
		t.Tensors = append(t.Tensors, Place{Input: i})
		t.signature = append(t.signature, int64(typ.DType.Code()), int64(typ.Rank()))
		for axis, word := range typ.Shape {
			if symbols != nil && symbols[i][axis] >= 0 {
				if symbols[i][axis] == len(t.extents) {
					t.extents = append(t.extents, len(t.signature))
				}
				word = ^t.extents[symbols[i][axis]]
			}
			t.signature = append(t.signature, int64(word))
		}
	}
	return t
}

// KeptBytes returns the part of the arena that the earlier stages have left, at the usual shapes.
func (t Trail) KeptBytes() int { return t.keptBytes.Usual() }

// WithSize returns the trail in which the next symbol is the int64 at a place.
func (t Trail) WithSize(at Place) Trail {
	t.sizes = append(slices.Clip(t.sizes), at)
	return t
}

// Stage is a program with its part in a run.
type Stage struct {
	Trail
	Number  int        // from 1 up
	Scope   *sym.Scope // nil if there are no symbols
	IsOpen  bool       // it serves inputs of more than one shape
	Pins    []Pin
	Program *instr.Program // nil if there is nothing to compute; its arena is planned
	Reads   []int          // for each of the program's inputs, its index in Tensors

	// Need is the index that the tensor which decides the next stage will have in Tensors, and NeedBytes its size.
	// In the last stage it is NoNeed.
	Need, NeedBytes int
	// Asides counts the program's last outputs, which stay in the arena for the host to look at.
	Asides int
}

// NoNeed is the Need of a model's last stage.
const NoNeed = -1

// Whole returns the stage that is all of a model, for a program that takes its inputs in order and has fixed shapes.
func Whole(p *instr.Program) *Stage {
	types := make([]tensor.Type, len(p.Inputs))
	for i, port := range p.Inputs {
		types[i] = port.Fix()
	}
	return &Stage{Trail: Start(types, nil), Number: 1, Program: p, Reads: tensor.Axes(len(types)), Need: NoNeed}
}

// Next returns the trail that the stage leaves, and the places of its asides. The scope must have all its guards.
func (s *Stage) Next() (next Trail, asides []Place) {
	next = s.Trail
	next.After, next.signature, next.keptBytes = s.Number, nil, s.Scope.Adopt(s.keptBytes)
	next.Tensors = slices.Clip(next.Tensors)
	if p := s.Program; p != nil {
		next.calls += len(p.Calls())
		for i, port := range p.Outputs {
			switch place := (Place{InArena, next.keptBytes}); {
			case i >= len(p.Outputs)-s.Asides:
				asides = append(asides, place)
			case s.Need != NoNeed:
				next.Tensors = append(next.Tensors, place)
			default:
				continue
			}
			next.keptBytes = sym.Add(next.keptBytes, sym.RoundUp(port.Bytes(), instr.Alignment))
		}
	}
	if s.Need != NoNeed {
		next.Needs = append(slices.Clip(next.Needs), Region{next.Tensors[s.Need], s.NeedBytes})
	}
	return next, asides
}

// Outputs returns the ports that a last stage gives to its caller.
func (s *Stage) Outputs() []instr.Port {
	if s.Need != NoNeed {
		return nil
	}
	return s.Program.Outputs[:len(s.Program.Outputs)-s.Asides]
}

// Plan is a stage as the runtime reads it.
type Plan struct {
	Table // it has no words if there is nothing to compute
	Terms []int64
}

// Encode returns the stage's plan, whose weights lie in so many segments.
func (s *Stage) Encode(at Placement, segments int) *Plan {
	next, asides := s.Next()
	// Slot 0 is the stage's own part of the arena, so what the stages keep lies before it.
	addressOf := func(p Place) address {
		if p.Input == InArena {
			return address{0, sym.Sub(s.Scope.Adopt(p.Offset), next.keptBytes)}
		}
		return address{1 + p.Input, p.Offset}
	}
	e := encoder{at: at, firstSegment: 1 + s.inputs + len(s.Outputs())}
	e.FirstCall = s.calls
	for _, read := range s.Reads {
		e.inputs = append(e.inputs, addressOf(s.Tensors[read]))
	}
	for i := range s.Outputs() {
		e.outputs = append(e.outputs, address{slot: 1 + s.inputs + i})
	}
	for _, place := range slices.Concat(next.Tensors[len(s.Tensors):], asides) {
		e.outputs = append(e.outputs, addressOf(place))
	}
	if s.Program != nil {
		e.table(s.Program)
	}
	plan := &Plan{Table: e.Table}
	tableOffset := sym.Add(next.keptBytes, plan.Arena)
	if plan.Arena = tableOffset; len(plan.holes) > 0 {
		plan.Arena = sym.Add(tableOffset, instr.Align(8*len(plan.Words)))
	}
	plan.ArenaBytes = plan.Arena.Usual()
	plan.Terms = s.terms(plan, next, tableOffset, segments)
	return plan
}
