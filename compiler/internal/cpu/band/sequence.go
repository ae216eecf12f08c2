// Package band lets consecutive kernels take turns, each on a few rows at a time.
//
// It works on graphs that have their layouts, and sees a tensor as a range of bytes. A kernel that is cut along an axis
// walks through its operands at a steady rate. So a tensor that only such kernels touch needs no more memory than a
// window that slides over it, whatever views lie between its writers and its readers.
package band

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
)

// Work is a node that takes time to run: a kernel or a region.
type Work struct {
	*graph.Node
	Name string // of its sites
}

// Sequence is all the work of a graph in the order of a run, with the memory that it touches.
type Sequence struct {
	Steps    []*Step
	Storages []*Storage

	isGiven func(storage *graph.Value) bool
	across  []int
}

// Storage is a block of memory that holds one tensor, or several views and parts.
type Storage struct {
	Value   *graph.Value
	InArena bool
	Bytes   int       // that it takes of the arena, at the usual shapes
	Uses    []*Access // in order; the first writes, if it is in the arena
}

// First returns the first step that touches the storage.
func (s *Storage) First() int { return s.Uses[0].Step }

// Last returns the last step that touches the storage.
func (s *Storage) Last() int { return s.Uses[len(s.Uses)-1].Step }

// Step is work in a sequence.
type Step struct {
	Work
	Cut
	Accesses []*Access // one for each output, and then one for each input
}

// Access is a step's use of one operand.
type Access struct {
	Storage *Storage
	Step    int
	Writes  bool
	walk
}

// NewSequence is told which storages are its caller's memory. Those and the constants are not in the arena.
func NewSequence(works []Work, isGiven func(storage *graph.Value) bool) *Sequence {
	q := &Sequence{isGiven: isGiven, across: make([]int, len(works)+1)}
	storages := map[*graph.Value]*Storage{}
	inArena := func(v *graph.Value) bool { return v.Place.Storage.Constant() == nil && !isGiven(v.Place.Storage) }
	for at, work := range works {
		step := &Step{Work: work, Cut: chooseCut(work.Node, inArena)}
		for operand, v := range slices.Concat(work.Outputs, work.Inputs) {
			storage := storages[v.Place.Storage]
			if storage == nil {
				storage = &Storage{Value: v.Place.Storage, InArena: inArena(v)}
				if storage.InArena {
					storage.Bytes = instr.Align(storage.Value.Usual().Bytes())
				}
				storages[storage.Value], q.Storages = storage, append(q.Storages, storage)
			}
			access := &Access{storage, at, operand < len(work.Outputs), step.walkOf(operand)}
			step.Accesses, storage.Uses = append(step.Accesses, access), append(storage.Uses, access)
		}
		q.Steps = append(q.Steps, step)
	}
	for _, storage := range q.Storages {
		q.across[storage.First()+1] += storage.Bytes
		q.across[min(storage.Last()+1, len(works))] -= storage.Bytes
	}
	for at := range works {
		q.across[at+1] += q.across[at]
	}
	return q
}

// With returns the sequence of other work on the same inputs and outputs.
func (q *Sequence) With(works []Work) *Sequence { return NewSequence(works, q.isGiven) }

// Works returns a new list of the steps' work.
func (q *Sequence) Works() []Work {
	works := make([]Work, len(q.Steps))
	for i, step := range q.Steps {
		works[i] = step.Work
	}
	return works
}

// AliveBefore returns the bytes that earlier steps have left for this one and those after it.
func (q *Sequence) AliveBefore(step int) int { return q.across[step] }

// AliveDuring returns the bytes that are alive while a step runs whole, without its scratch.
func (q *Sequence) AliveDuring(step int) int {
	bytes := q.across[step]
	for _, a := range q.Steps[step].Accesses {
		if a.Storage.Uses[0] == a {
			bytes += a.Storage.Bytes
		}
	}
	return bytes
}
