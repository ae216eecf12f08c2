package band

import (
	"cmp"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Loop is a group's calls. Their number does not depend on that of the trips.
type Loop struct {
	Trips int
	Calls []*Call        // in the order of a trip
	Kept  []*graph.Value // the storages that hold their contents from one trip to the next
}

// Call is turns that differ only in their addresses, and that are evenly spaced.
type Call struct {
	instr.Turns
	Step     int // that it is a part of, or that it copies for
	From, To int // the rows of its first turn; none if it is a copy

	// Node is its first turn, on windows in place of the storages that have them. A copy's is a Map from bytes to
	// bytes, and those may overlap.
	Node *graph.Node

	key   callKey
	addrs []address
}

// IsCopy reports whether the call only moves bytes between the turns of steps.
func (c *Call) IsCopy() bool { return c.From == c.To }

// An address is in a storage, or in a buffer that stands for part of one.
type address struct {
	buffer *graph.Value
	offset int
}

type phase int

const (
	preparing phase = iota
	computing
	flushing
	parking
)

// callKey is equal for the turns that one call could make.
type callKey struct {
	step   int
	phase  phase
	slide  int // the window that a copy is for
	form   form
	places uint64 // a hash of the addresses in windows
}

// A slide is a window as it moves.
type slide struct {
	window
	number         int
	uses           []*Access
	buffer, aside  *graph.Value // their sizes are known at the end
	base, top      int          // the storage's bytes at the start of the buffer, and after the last that was written
	asideBase      int
	size, sizeSide int
	isOpen         bool // in this trip
	flushed        int  // of an output that overwrites
}

type unroller struct {
	*Group
	loop    Loop
	slides  map[*Storage]*slide
	ordered []*slide
	latest  map[callKey]*Call
	turns   []int // the number of each step's last turn, which may have had no rows
	trip    int
}

// Loop goes through the group's trips, and gathers the turns into calls.
func (g *Group) Loop() Loop {
	u := unroller{Group: g, slides: map[*Storage]*slide{}, latest: map[callKey]*Call{}}
	for i, w := range g.windows {
		s := &slide{window: w, number: i, uses: g.usesOf(w.storage), base: math.MinInt / 2}
		s.buffer, s.aside = &graph.Value{Name: w.storage.Value.Name}, &graph.Value{Name: w.storage.Value.Name}
		u.slides[w.storage], u.ordered = s, append(u.ordered, s)
	}
	start, end := math.MaxInt, math.MinInt
	for step := g.From; step < g.To; step++ {
		first, last := g.turnRange(step)
		start, end = min(start, first*g.period(step)), max(end, last*g.period(step))
	}
	for step := g.From; step < g.To; step++ {
		u.turns = append(u.turns, floorDiv(start-1, g.period(step)))
	}
	for now := start; now <= end; now, u.trip = now+g.tick, u.trip+1 {
		for step := g.From; step < g.To; step++ {
			if now%g.period(step) == 0 {
				u.takeTurn(step)
			}
		}
		u.endTrip()
	}
	return u.finish()
}

func (u *unroller) takeTurn(at int) {
	step := u.Steps[at]
	from, to := u.rowsOf(at, u.turns[at-u.From]+1)
	for _, a := range step.Accesses {
		if s := u.slides[a.Storage]; s != nil && from < to {
			u.prepare(s, a)
		}
	}
	if u.turns[at-u.From]++; from >= to {
		return
	}
	w := step.Window()
	key := callKey{step: at, phase: computing, form: step.formOf(w, step.inputRows(), from, to)}
	addrs := make([]address, len(step.Accesses))
	for i, a := range step.Accesses {
		firstRow := from
		if i == 1 {
			firstRow = max(from*w.Stride-w.Before, 0)
		}
		addrs[i] = address{a.Storage.Value, a.offset + firstRow*a.rowBytes}
		if s := u.slides[a.Storage]; s != nil {
			addrs[i] = address{s.buffer, addrs[i].offset - s.base}
			key.places = mix(key.places, addrs[i].offset)
			touched := min(a.high+to*a.Advance, a.end)
			if s.size = max(s.size, touched-s.base); a.Writes {
				s.top = max(s.top, touched)
			}
		}
	}
	u.add(&Call{Step: at, From: from, To: to, key: key, addrs: addrs})
}

func mix(hash uint64, number int) uint64 { return (hash + uint64(number) + 1) * 0x9e3779b97f4a7c15 }

// needed returns the first of a storage's bytes that some of its uses have yet to touch.
func (u *unroller) needed(uses []*Access) int {
	first := math.MaxInt
	for _, a := range uses {
		first = min(first, u.next(a)+u.turns[a.Step-u.From]*u.stride(a))
	}
	return first
}

// start returns where a window can begin. Rows before the tensor's first count too, so that the early trips use the
// addresses of the later ones, unless that would make the window larger than the tensor.
func (u *unroller) start(s *slide) int {
	first := u.needed(s.uses)
	if s.storage == u.Output && s.flushed < s.top {
		first = min(first, max(s.flushed, s.base))
	}
	if s.bytes >= s.storage.Bytes {
		return 0
	}
	// A flush ends where a row of the input does, which may be inside one of the output's larger elements.
	size := s.storage.Value.DType.Size()
	return floorDiv(first, size) * size
}

// prepare slides a window before it is written, or fetches its halo when a trip first touches it.
func (u *unroller) prepare(s *slide, a *Access) {
	if s.holding == kept && !a.Writes || s.holding != kept && s.isOpen {
		return
	}
	source, base := address{s.buffer, -s.base}, u.start(s)
	if s.holding == parked {
		source = address{s.aside, -s.asideBase}
	}
	if s.holding == parked || base != s.base {
		first := max(base, 0)
		step := map[bool]int{true: a.Step, false: s.first}[s.holding == kept]
		u.copy(step, preparing, s, address{s.buffer, first - base}, source.plus(first), s.top-first)
	}
	s.base, s.isOpen, s.size = base, true, max(s.size, s.top-base)
}

func (a address) plus(bytes int) address { return address{a.buffer, a.offset + bytes} }

func (u *unroller) endTrip() {
	for _, s := range u.ordered {
		if s.storage == u.Output {
			u.flush(s)
		}
		if s.holding == parked && s.isOpen && !u.areDone(s.uses) {
			s.asideBase = u.start(s)
			first := max(s.asideBase, 0)
			u.copy(
				s.last,
				parking,
				s,
				address{s.aside, first - s.asideBase},
				address{s.buffer, first - s.base},
				s.top-first,
			)
			s.sizeSide = max(s.sizeSide, s.top-s.asideBase)
		}
		s.isOpen = false
	}
}

func (u *unroller) areDone(uses []*Access) bool {
	return !slices.ContainsFunc(uses, func(a *Access) bool {
		_, last := u.turnRange(a.Step)
		return u.turns[a.Step-u.From] < last
	})
}

// flush copies to the output what is complete, as far as the input beneath it is dead.
func (u *unroller) flush(s *slide) {
	end, readers := s.top, u.usesOf(u.Input)
	for _, a := range s.uses {
		if uses := []*Access{a}; a.Writes && !u.areDone(uses) {
			end = min(end, u.needed(uses))
		}
	}
	if !u.areDone(readers) {
		end = min(end, instr.HeadStart(u.Input.Bytes, u.Output.Bytes)+max(u.needed(readers), 0))
	}
	// The window may have left behind bytes that no step of this group writes.
	if first := max(s.flushed, s.base); first < end {
		u.copy(u.To-1, flushing, s, address{u.Output.Value, first}, address{s.buffer, first - s.base}, end-first)
		s.flushed = end
	}
}

func (u *unroller) copy(step int, when phase, s *slide, to, from address, bytes int) {
	if bytes <= 0 {
		return
	}
	key := callKey{step: step, phase: when, slide: s.number, form: form{rows: bytes}, places: mix(0, from.offset)}
	if when != flushing {
		key.places = mix(key.places, to.offset)
	}
	u.add(&Call{Step: step, key: key, addrs: []address{to, from}})
}

// add makes a turn the next of an earlier call, if it continues that, and otherwise the first of a new one.
func (u *unroller) add(turn *Call) {
	if c := u.latest[turn.key]; c != nil {
		if c.Count == 1 {
			c.Period = u.trip - c.First
			for i, a := range turn.addrs {
				c.Strides[i] = a.offset - c.addrs[i].offset
			}
		}
		continues := u.trip == c.First+c.Count*c.Period
		for i, a := range turn.addrs {
			continues = continues && a.offset == c.addrs[i].offset+c.Count*c.Strides[i]
		}
		if continues {
			c.Count++
			return
		}
	}
	turn.Turns = instr.Turns{First: u.trip, Period: 1, Count: 1, Strides: make([]int, len(turn.addrs))}
	u.latest[turn.key], u.loop.Calls = turn, append(u.loop.Calls, turn)
}

func (u *unroller) finish() Loop {
	for _, s := range u.ordered {
		s.buffer.Type, s.aside.Type = bytesType(s.size), bytesType(s.sizeSide)
		switch {
		case s.holding == kept:
			u.loop.Kept = append(u.loop.Kept, s.buffer)
		case s.sizeSide > 0:
			u.loop.Kept = append(u.loop.Kept, s.aside)
		}
	}
	// A tensor that lives and dies here has no window if some step cannot take it row by row.
	for _, step := range u.Steps[u.From:u.To] {
		if out := step.Accesses[0].Storage; out.InArena && u.slides[out] == nil {
			u.loop.Kept = append(u.loop.Kept, out.Value)
		}
	}
	slices.SortStableFunc(u.loop.Calls, func(a, b *Call) int {
		return cmp.Or(a.Step-b.Step, int(a.key.phase-b.key.phase))
	})
	for _, c := range u.loop.Calls {
		c.Node = u.nodeOf(c)
	}
	u.loop.Trips = u.trip
	return u.loop
}

func bytesType(count int) sym.Type { return sym.Type{DType: tensor.Uint8, Shape: sym.Dims(count)} }

func (u *unroller) nodeOf(c *Call) *graph.Node {
	step := u.Steps[c.Step]
	var n *graph.Node
	if c.IsCopy() {
		bytes := &graph.Value{Type: bytesType(c.key.form.rows)}
		bytes.Place = &graph.Place{Layout: sym.RowMajor(bytes.Shape)}
		n = &graph.Node{Op: graph.Map{Expr: graph.Identity(tensor.Uint8)}, Sources: step.Sources, Sites: step.Sites}
		n.Outputs, n.Inputs = []*graph.Value{bytes}, []*graph.Value{bytes}
	} else {
		n = step.Part(c.From, c.To)
	}
	for i, a := range c.addrs {
		operand := &n.Outputs[0]
		if i > 0 {
			operand = &n.Inputs[i-1]
		}
		if v := *operand; a.buffer != v.Place.Storage {
			if a.offset%v.DType.Size() != 0 {
				panic("band: a window splits an element")
			}
			layout := v.Place.Layout
			layout.Offset = sym.Of(a.offset / v.DType.Size())
			*operand = View(v, a.buffer, layout)
		}
	}
	return n
}
