package instr

import "github.com/nnc/nnc/compiler/internal/ir/sym"

// Lifetime is the span of steps over which an arena buffer holds its memory.
// Each instruction is a step, in the order of Walk, and so is the end of each Loop and of each Bands.
type Lifetime struct {
	Buffer      *Buffer
	First, Last int
}

type loopSpan struct {
	first, last int
	outer       *loopSpan
}

// Lifetimes returns those of the arena's buffers, in order of first use.
func (p *Program) Lifetimes() []Lifetime {
	var lives []Lifetime
	var loopAt []*loopSpan // the innermost loop around each step
	index := map[*Buffer]int{}
	step := func(in Instr, around *loopSpan) int {
		now := len(loopAt)
		loopAt = append(loopAt, around)
		for _, ref := range refs(in) {
			if i, ok := index[ref.Buffer]; ok {
				lives[i].Last = now
			} else if ref.Buffer.Space == Arena {
				index[ref.Buffer] = len(lives)
				lives = append(lives, Lifetime{ref.Buffer, now, now})
			}
		}
		return now
	}
	var walk func([]Instr, *loopSpan)
	walk = func(body []Instr, around *loopSpan) {
		for _, in := range body {
			now := step(in, around)
			loop := func(body []Instr) {
				span := &loopSpan{first: now, outer: around}
				walk(body, span)
				span.last = step(in, around)
			}
			switch in := in.(type) {
			case *If:
				walk(in.Then, around)
				walk(in.Else, around)
			case *Loop:
				loop(in.Body)
			case *Bands:
				loop(in.Body)
			}
		}
	}
	walk(p.Body, nil)

	for i, life := range lives {
		for loop := loopAt[life.First]; loop != nil && loop.last <= life.Last; loop = loop.outer {
			lives[i].First = loop.first
		}
		for loop := loopAt[life.Last]; loop != nil && loop.first >= life.First; loop = loop.outer {
			lives[i].Last = loop.last
		}
	}
	return lives
}

// Alive returns the bytes that are alive at each step, with open sizes at the given values and each buffer aligned. A
// buffer and its replacement count as the larger of them while both are alive. No arena is smaller than the greatest.
func Alive(lives []Lifetime, value func(sym.Int) int) []int {
	size := func(life Lifetime) int { return Align(value(life.Buffer.Size)) }
	steps, byBuffer := 0, make(map[*Buffer]Lifetime, len(lives))
	for _, life := range lives {
		steps, byBuffer[life.Buffer] = max(steps, life.Last+1), life
	}
	alive := make([]int, steps+1)
	add := func(first, last, bytes int) { alive[first], alive[last+1] = alive[first]+bytes, alive[last+1]-bytes }
	for _, life := range lives {
		add(life.First, life.Last, size(life))
		if old, replaces := byBuffer[life.Buffer.Replaces]; replaces && life.First <= old.Last {
			add(life.First, old.Last, -min(size(life), size(old)))
		}
	}
	for step := range steps {
		alive[step+1] += alive[step]
	}
	return alive[:steps]
}

func (b *Buffer) bytes() int { return Align(b.Size.Usual()) }
