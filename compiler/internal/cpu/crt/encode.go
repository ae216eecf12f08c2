package crt

import (
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// The opcodes and record sizes of nnc_runtime.h, in words.
const (
	opCall = iota
	opIf
	opLoop
	opBands

	headerWords = 3
	callWords   = 8
	bandsWords  = 3
	turnsWords  = 3
	ifWords     = 5
	loopWords   = 8
)

// Table is a program as the runtime reads it. It holds no pointers: an address is a slot and an offset.
type Table struct {
	form
	Outline
	Arena sym.Int // in bytes, with every thread's scratch
}

// form is words of which some are known only at run time. Until then those are 0.
type form struct {
	Words []int64
	holes []hole
}

type hole struct {
	word  int
	value sym.Int
}

// add appends words, and returns the place of the first.
func (f *form) add(words ...int) int {
	at := len(f.Words)
	for _, word := range words {
		f.Words = append(f.Words, int64(word))
	}
	return at
}

func (f *form) addOpen(values ...sym.Int) {
	for _, value := range values {
		f.setOpen(f.add(0), value)
	}
}

func (f *form) set(at int, words ...int) {
	for i, word := range words {
		f.Words[at+i] = int64(word)
	}
}

func (f *form) setOpen(at int, value sym.Int) {
	if constant, ok := value.Const(); ok {
		f.set(at, constant)
	} else {
		f.holes = append(f.holes, hole{at, value})
	}
}

// Outline is what a host must know of a table to run it and report on it.
type Outline struct {
	ArenaBytes int    `json:"arena_bytes"` // at the usual shapes
	Threads    int    `json:"threads"`     // the most that any call uses
	HasLoop    bool   `json:"has_loop"`
	IsLean     bool   `json:"is_lean,omitempty"`
	StateBytes int    `json:"state_bytes,omitempty"`
	FirstCall  int    `json:"first_call,omitempty"` // calls are numbered on from those of the stages before
	Calls      []Call `json:"calls"`
}

// Call describes a call for profiles and messages.
type Call struct {
	Kernel  string   `json:"kernel"`
	Nodes   []string `json:"nodes"`
	Summary string   `json:"summary"`
	Flops   int      `json:"flops"`
	Bytes   int      `json:"bytes"`
}

// Label names the call in messages.
func (c *Call) Label() string {
	if len(c.Nodes) > 0 {
		return c.Nodes[0]
	}
	return c.Kernel
}

// Placement says where a program's parts will be when it runs.
type Placement struct {
	Threads int
	Kernels []*instr.Kernel // the frame's kernels; they include the program's
	// Buffer locates a weight, in a slot counted from the one after the outputs.
	// It may also claim an arena buffer, which then does not lie in the arena.
	Buffer func(*instr.Buffer) (slot, offset int, ok bool)
}

// address is a slot of the frame, and an offset from it.
type address struct {
	slot   int
	offset sym.Int
}

type encoder struct {
	Table
	at              Placement
	inputs, outputs []address
	firstSegment    int // its slot
	kernels         map[string]int
	scratch         sym.Int         // the most that any call needs
	scratches       map[string]bool // that it covers; a maximum would grow with each repeat
}

// table takes a program whose arena is planned.
func (e *encoder) table(p *instr.Program) *Table {
	e.Words, e.Threads, e.kernels, e.scratches = make([]int64, headerWords), 1, map[string]int{}, map[string]bool{}
	for i, kernel := range e.at.Kernels {
		e.kernels[kernel.Name] = i
	}
	e.set(0, e.block(p.Body))
	e.IsLean, e.StateBytes = p.IsLean, p.StateBytes
	e.setOpen(1, p.ArenaSize)
	e.setOpen(2, e.scratch)
	e.Arena = sym.Add(p.ArenaSize, sym.Mul(e.Threads, e.scratch))
	return &e.Table
}

func (e *encoder) block(body []instr.Instr) (words int) {
	start := len(e.Words)
	for _, in := range body {
		switch in := in.(type) {
		case *instr.Call:
			e.call(in)
		case *instr.If:
			e.add(opIf)
			e.addresses(in.Condition)
			e.set(e.add(0, 0), e.block(in.Then), e.block(in.Else))
		case *instr.Loop:
			e.HasLoop = true
			e.add(opLoop)
			e.addresses(in.Counter, in.Limit, in.Condition)
			e.set(e.add(0), e.block(in.Body))
		case *instr.Bands:
			e.add(opBands, in.Trips)
			e.set(e.add(0), e.turns(in.Body))
		}
	}
	return len(e.Words) - start
}

func (e *encoder) turns(body []instr.Instr) (words int) {
	start := len(e.Words)
	for _, in := range body {
		call := in.(*instr.Call)
		t, strides := call.Turns, make([]int, len(call.Addresses()))
		copy(strides, t.Strides)
		e.add(t.First, t.First+(t.Count-1)*t.Period, t.Period)
		e.call(call)
		e.add(strides...)
	}
	return len(e.Words) - start
}

func (e *encoder) call(c *instr.Call) {
	threads, most := sym.Max(sym.Min(sym.Min(c.Threads, e.at.Threads), c.Tasks), 1), e.at.Threads
	if bound, ok := threads.Most(); ok {
		most = min(most, bound)
	}
	e.Threads = max(e.Threads, most)
	scratch, ownStride := sym.RoundUp(c.Scratch, instr.Alignment), 0
	if c.OwnScratch != nil {
		ownStride = scratch.Fix()
	} else if !e.scratches[string(scratch.AppendKey(nil))] {
		e.scratches[string(scratch.AppendKey(nil))], e.scratch = true, sym.Max(e.scratch, scratch)
	}
	e.add(opCall, e.FirstCall+len(e.Calls), e.kernels[c.Kernel.Name])
	e.addOpen(c.Tasks, threads)
	e.add(len(c.Addresses()), len(c.Params), ownStride)
	e.addresses(c.Addresses()...)
	e.addOpen(c.Params...)
	e.Calls = append(e.Calls, Call{c.Kernel.Name, c.Sources, c.Summary, c.Flops, c.Bytes})
}

func (e *encoder) addresses(refs ...instr.Ref) {
	for _, ref := range refs {
		at := e.locate(ref.Buffer)
		e.add(at.slot)
		e.addOpen(sym.Add(at.offset, ref.Offset))
	}
}

func (e *encoder) locate(b *instr.Buffer) address {
	switch b.Space {
	case instr.Input:
		return e.inputs[b.Port]
	case instr.Output:
		return e.outputs[b.Port]
	}
	if slot, offset, ok := e.at.Buffer(b); ok {
		return address{e.firstSegment + slot, sym.Of(offset)}
	}
	return address{0, b.Offset}
}
