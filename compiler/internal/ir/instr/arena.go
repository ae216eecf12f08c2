package instr

import (
	"cmp"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// PlanArena gives every arena buffer its offset, and sets ArenaSize. Buffers of constant size come first.
func (p *Program) PlanArena() {
	var fixed, open []Lifetime
	for _, life := range p.Lifetimes() {
		if life.Buffer.Size.IsConst() {
			fixed = append(fixed, life)
		} else {
			open = append(open, life)
		}
	}
	p.ArenaSize = placeOnShelves(open, placeInHeap(fixed))
}

// WorkingBytes returns the arena with the scratch that calls share, at the usual shapes. The arena must be planned.
func (p *Program) WorkingBytes() int { return p.ArenaSize.Usual() + p.SharedScratch(sym.Int.Usual) }

// LeastWorkingBytes is what WorkingBytes would be if the arena had no gap at its fullest step.
func (p *Program) LeastWorkingBytes() int {
	return mostAlive(p.Lifetimes()) + p.SharedScratch(sym.Int.Usual)
}

// SharedScratch returns the bytes that follow the arena, with open sizes at the given values.
func (p *Program) SharedScratch(value func(sym.Int) int) int {
	threads, scratch := 1, 0
	for _, call := range p.Calls() {
		if threads = max(threads, call.MostThreads()); call.OwnScratch == nil {
			scratch = max(scratch, Align(value(call.Scratch)))
		}
	}
	return threads * scratch
}

func mostAlive(lives []Lifetime) int { return slices.Max(append(Alive(lives, sym.Int.Usual), 0)) }

// placeInHeap returns the memory that buffers of constant size take.
//
// Memory that was freed last is likeliest to be in cache, so it is reused first, unless that
// scatters the buffers over more memory than packing them tightly would.
func placeInHeap(lives []Lifetime) int {
	least := mostAlive(lives)
	offsets, size := allocate(lives, func(a, b hole) bool { return a.freedAt > b.freedAt })
	if size > least+least/200 {
		tight, tightSize := pack(lives, least)
		if tight == nil {
			tight, tightSize = allocate(lives, func(a, b hole) bool { return a.size < b.size })
		}
		if tightSize < size {
			offsets, size = tight, tightSize
		}
	}
	for i, life := range lives {
		life.Buffer.Offset = sym.Of(offsets[i])
	}
	return size
}

// event is the start or the end of a lifetime.
type event struct {
	step, life int
	ends       bool
}

// timeline orders the events. Within a step all starts come first, so that a call's output overlaps none of its inputs.
func timeline(lives []Lifetime) []event {
	events := make([]event, 0, 2*len(lives))
	for i, life := range lives {
		events = append(events, event{life.First, i, false})
	}
	for i, life := range lives {
		events = append(events, event{life.Last, i, true})
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.step, b.step) })
	return events
}

func allocate(lives []Lifetime, better func(a, b hole) bool) (offsets []int, size int) {
	offsets = make([]int, len(lives))
	var memory heap
	for _, e := range timeline(lives) {
		switch size := Align(lives[e.life].Buffer.Size.Fix()); {
		case size == 0:
		case e.ends:
			memory.free(hole{offsets[e.life], size, e.step})
		default:
			offsets[e.life] = memory.take(size, better)
		}
	}
	return offsets, memory.top
}

type hole struct{ offset, size, freedAt int }

func (h hole) end() int { return h.offset + h.size }

// heap is the free memory below top.
type heap struct {
	holes []hole // by offset; no two touch
	top   int
}

// maxHolesSearched keeps planning linear when thousands of buffers are alive at once.
const maxHolesSearched = 256

func (m *heap) take(size int, better func(a, b hole) bool) int {
	best := -1
	for i := max(len(m.holes)-maxHolesSearched, 0); i < len(m.holes); i++ {
		if m.holes[i].size >= size && (best < 0 || better(m.holes[i], m.holes[best])) {
			best = i
		}
	}
	if best < 0 {
		offset := m.top
		if last := len(m.holes) - 1; last >= 0 && m.holes[last].end() == m.top {
			offset, m.holes = m.holes[last].offset, m.holes[:last]
		}
		m.top = offset + size
		return offset
	}
	h := &m.holes[best]
	offset := h.offset
	h.offset, h.size = offset+size, h.size-size
	if h.size == 0 {
		m.holes = slices.Delete(m.holes, best, best+1)
	}
	return offset
}

func (m *heap) free(h hole) {
	byOffset := func(other hole, offset int) int { return cmp.Compare(other.offset, offset) }
	from, _ := slices.BinarySearchFunc(m.holes, h.offset, byOffset)
	to := from
	if to < len(m.holes) && m.holes[to].offset == h.end() {
		h.size += m.holes[to].size
		to++
	}
	if from > 0 && m.holes[from-1].end() == h.offset {
		from--
		h.offset, h.size = m.holes[from].offset, h.size+m.holes[from].size
	}
	m.holes = slices.Replace(m.holes, from, to, h)
}
