package instr

// Lifetime is the span of steps over which an arena buffer holds its memory.
// Each instruction is a step, in the order of Walk, and so is the end of each loop.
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
			switch in := in.(type) {
			case *If:
				walk(in.Then, around)
				walk(in.Else, around)
			case *Loop:
				span := &loopSpan{first: now, outer: around}
				walk(in.Body, span)
				span.last = step(in, around)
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
