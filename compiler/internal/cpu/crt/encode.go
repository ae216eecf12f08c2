package crt

import (
	"github.com/nnc/nnc/compiler/internal/ir/instr"
)

// The opcodes and record sizes of nnc_runtime.h, in words.
const (
	opCall = iota
	opIf
	opLoop

	headerWords = 3
	callWords   = 7
	ifWords     = 5
	loopWords   = 8
)

// Table is a program as the runtime reads it. It holds no pointers: an address is a slot and an offset.
type Table struct {
	Words []int64
	Outline
}

// Outline is what a host must know of a table to run it and report on it.
type Outline struct {
	ArenaBytes int    `json:"arena_bytes"` // with every thread's scratch
	Threads    int    `json:"threads"`     // the most that any call uses
	HasLoop    bool   `json:"has_loop"`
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

// Encode returns the table for a program whose arena is planned.
func Encode(p *instr.Program, at Placement) *Table {
	e := encoder{program: p, at: at, kernels: map[string]int{}}
	e.Words, e.Threads = make([]int64, headerWords), 1
	for i, kernel := range at.Kernels {
		e.kernels[kernel.Name] = i
	}
	words := e.block(p.Body)
	e.set(0, words, p.ArenaSize, e.scratch)
	e.ArenaBytes = p.ArenaSize + e.Threads*e.scratch
	return &Table{e.Words, e.Outline}
}

type encoder struct {
	Table
	program *instr.Program
	at      Placement
	kernels map[string]int
	scratch int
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
		}
	}
	return len(e.Words) - start
}

func (e *encoder) call(c *instr.Call) {
	threads := max(min(c.Threads, c.Tasks, e.at.Threads), 1)
	e.Threads, e.scratch = max(e.Threads, threads), max(e.scratch, instr.Align(c.Scratch))
	e.add(opCall, len(e.Calls), e.kernels[c.Kernel.Name], c.Tasks, threads, len(c.Args), len(c.Params))
	e.addresses(c.Args...)
	e.Words = append(e.Words, c.Params...)
	e.Calls = append(e.Calls, Call{c.Kernel.Name, c.Sources, c.Summary, c.Flops, c.Bytes})
}

func (e *encoder) addresses(refs ...instr.Ref) {
	firstOutput := 1 + len(e.program.Inputs)
	for _, ref := range refs {
		switch b := ref.Buffer; b.Space {
		case instr.Input:
			e.add(1+b.Port, ref.Offset)
		case instr.Output:
			e.add(firstOutput+b.Port, ref.Offset)
		default:
			if slot, offset, ok := e.at.Buffer(b); ok {
				e.add(firstOutput+len(e.program.Outputs)+slot, offset+ref.Offset)
			} else {
				e.add(0, b.Offset+ref.Offset)
			}
		}
	}
}

// add appends words, and returns the place of the first.
func (e *encoder) add(words ...int) int {
	at := len(e.Words)
	for _, word := range words {
		e.Words = append(e.Words, int64(word))
	}
	return at
}

func (e *encoder) set(at int, words ...int) {
	for i, word := range words {
		e.Words[at+i] = int64(word)
	}
}
