package band

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/instr"
)

// Group is a span with the rows that each step does in a turn.
//
// A step takes a turn at each multiple of its period, which is its height times its pace. After turn k it has done
// lead + k*height rows, as far as the tensor has those. The leads make each step do a row just before it is needed, so
// the early steps start first, and no turn is larger than the others.
type Group struct {
	*Span
	Heights    []int
	Overwrites bool // the span's Output takes the place of its Input

	leads   []int
	tick    int // the length of a trip
	windows []window
}

// A window is the part of a storage that is in memory.
type window struct {
	storage     *Storage
	bytes, halo int // the halo outlasts a trip
	holding     holding
	first, last int // the steps that touch it
}

// A holding is a way to keep a window's halo until the next trip.
type holding int

const (
	dropped holding = iota // there is none
	parked                 // in a buffer of its own, so that the window's memory serves others meanwhile
	kept                   // in the window, which is then alive throughout
)

// Each place that a step's rows take in a window costs a row in the table of calls.
const mostPlaces = 32

// Group returns nil if the steps' turns would seldom fall together.
func (s *Span) Group(heights []int, overwrites bool) *Group {
	g := &Group{Span: s, Heights: heights, Overwrites: overwrites, leads: make([]int, len(heights))}
	for step := s.From; step < s.To; step++ {
		g.tick = gcd(g.tick, g.period(step))
	}
	for _, l := range s.links {
		if a, b := g.period(l.writer.Step), g.period(l.reader.Step); lcm(a, b) > mostPlaces*min(a, b) {
			return nil
		}
	}
	g.findLeads()
	g.windows = make([]window, 0, len(s.windowed)+1)
	for _, storage := range s.windowed {
		g.windows = append(g.windows, g.windowOn(storage))
	}
	if overwrites {
		g.windows = append(g.windows, g.waitingRoom())
	}
	return g
}

func (g *Group) period(step int) int { return g.Heights[step-g.From] * g.Paces[step-g.From] }

func (g *Group) lead(a *Access) int { return g.leads[a.Step-g.From] }

// gap returns the bytes by which a writer's lead must pass its reader's.
func (g *Group) gap(l link) int {
	period := g.period(l.writer.Step)
	wait := period - gcd(period, g.period(l.reader.Step))
	return l.reader.high - l.writer.low + ceilDiv(wait*l.writer.Advance, g.pace(l.writer))
}

// findLeads first lets every step go as far as it can, which puts the final ones right among themselves. It then holds
// back all others.
func (g *Group) findLeads() {
	const unset = math.MinInt
	isBound := make([]bool, len(g.leads))
	for _, l := range g.links {
		at := l.reader.Step - g.From
		most := floorDiv(g.lead(l.writer)*l.writer.Advance-g.gap(l), l.reader.Advance)
		if !isBound[at] || most < g.leads[at] {
			g.leads[at], isBound[at] = most, true
		}
	}
	last := len(g.leads) - 1
	delay := g.leads[last] * g.Paces[last]
	for i := range g.leads {
		g.leads[i] -= ceilDiv(delay, g.Paces[i])
	}
	for _, l := range g.links {
		g.leads[l.writer.Step-g.From] = unset
	}
	for _, l := range slices.Backward(g.links) {
		least := ceilDiv(g.lead(l.reader)*l.reader.Advance+g.gap(l), l.writer.Advance)
		g.leads[l.writer.Step-g.From] = max(g.lead(l.writer), least)
	}
}

// next and touched give an access's bytes after turn 0: where its next turn starts, and where this one ends.
func (g *Group) next(a *Access) int    { return a.low + g.lead(a)*a.Advance }
func (g *Group) touched(a *Access) int { return a.high + g.lead(a)*a.Advance }

func (g *Group) stride(a *Access) int { return g.Heights[a.Step-g.From] * a.Advance }

func (g *Group) windowOn(storage *Storage) window {
	uses := g.usesOf(storage)
	top, bottom, next, isInStep := math.MinInt, math.MaxInt, math.MaxInt, true
	for _, a := range uses {
		if a.Writes {
			top = max(top, g.touched(a))
		}
		bottom, next = min(bottom, g.next(a)-g.stride(a)), min(next, g.next(a))
		isInStep = isInStep && g.period(a.Step) == g.period(uses[0].Step)
	}
	w := window{
		storage: storage,
		bytes:   instr.Align(min(top-bottom, storage.Bytes)),
		halo:    min(max(top-next, 0), storage.Bytes),
		holding: kept,
		first:   uses[0].Step,
		last:    uses[len(uses)-1].Step,
	}
	// Parking copies the halo twice, and holds it twice while the window is alive.
	if isInStep && w.halo == 0 {
		w.holding = dropped
	} else if isInStep && 3*w.halo < w.bytes && w.bytes < storage.Bytes {
		w.holding = parked
	}
	return w
}

// waitingRoom returns the window in which the output stays until the input's rows beneath it are dead.
func (g *Group) waitingRoom() window {
	w := g.windowOn(g.Output)
	writer, headStart := g.Output.Uses[0], instr.HeadStart(g.Input.Bytes, g.Output.Bytes)
	first, last := g.turnRange(writer.Step)
	wait := 0
	for _, turn := range []int{first, last} {
		dead := g.Input.Bytes
		for _, a := range g.usesOf(g.Input) {
			turns := floorDiv(turn*g.period(writer.Step), g.period(a.Step))
			dead = min(dead, max(g.next(a)+turns*g.stride(a), 0))
		}
		wait = max(wait, min(g.touched(writer)+turn*g.stride(writer), g.Output.Bytes)-headStart-dead)
	}
	if wait > w.halo {
		w.bytes, w.halo = instr.Align(min(w.bytes+wait-w.halo, g.Output.Bytes)), wait
	}
	w.holding = kept
	return w
}

// turnRange returns the numbers of a step's first and last turns.
func (g *Group) turnRange(step int) (first, last int) {
	lead, height := g.leads[step-g.From], g.Heights[step-g.From]
	return floorDiv(-lead, height) + 1, ceilDiv(g.Steps[step].Rows-lead, height)
}

// rowsOf returns those of one of a step's turns.
func (g *Group) rowsOf(step, turn int) (from, to int) {
	end := g.leads[step-g.From] + turn*g.Heights[step-g.From]
	return max(end-g.Heights[step-g.From], 0), min(end, g.Steps[step].Rows)
}

// Turns returns how many turns a step takes, and the rows of the first and of the last. Any others have its height.
func (g *Group) Turns(step int) (count, firstRows, lastRows int) {
	first, last := g.turnRange(step)
	_, firstRows = g.rowsOf(step, first)
	from, to := g.rowsOf(step, last)
	return last - first + 1, firstRows, to - from
}

// Memory is what a group is expected to take.
type Memory struct {
	Alive         []int // at each step, without its scratch
	Windows       int   // the part of the greatest of those that every trip touches
	Moves, Copied int   // the copies of halos, and their bytes
}

// Memory needs no list of the turns. It may be a little more than they take.
func (g *Group) Memory() Memory {
	m, whole := Memory{Alive: make([]int, g.To-g.From+1)}, g.wholeBytes
	for _, w := range g.windows {
		turns, _, _ := g.Turns(w.first)
		copies := 1
		switch w.holding {
		case kept:
			m.Alive[0] += w.bytes
		case parked:
			m.Alive[0], copies = m.Alive[0]+instr.Align(w.halo), 2
			fallthrough
		default:
			m.Alive[w.first-g.From] += w.bytes
			m.Alive[w.last+1-g.From] -= w.bytes
		}
		if w.halo > 0 {
			m.Moves, m.Copied = m.Moves+copies*turns, m.Copied+copies*turns*w.halo
		}
		if w.storage == g.Output {
			m.Moves, m.Copied = m.Moves+turns, m.Copied+g.Output.Bytes
			whole -= min(g.Input.Bytes, g.Output.Bytes)
		}
	}
	m.Alive = m.Alive[:g.To-g.From]
	windows := 0
	for i, change := range m.Alive {
		windows += change
		m.Alive[i], m.Windows = whole+windows, max(m.Windows, windows)
	}
	return m
}
