package instr

import (
	"cmp"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// shelf is a part of the arena that holds one buffer at a time. It is as large as the largest of them, whichever that
// is in a run, so the plan is right for every shape. The usual sizes decide only how little is wasted.
type shelf struct {
	lives []Lifetime // in order
	sizes []sym.Int  // none is known to be within an earlier one
}

// placeOnShelves puts buffers of open size into the arena from start on, and returns where they end.
func placeOnShelves(lives []Lifetime, start int) sym.Int {
	slices.SortStableFunc(lives, func(a, b Lifetime) int {
		return cmp.Compare(b.Buffer.Size.Usual(), a.Buffer.Size.Usual())
	})
	var shelves []*shelf
	for _, life := range lives {
		at := slices.IndexFunc(shelves, func(s *shelf) bool { return s.isFreeFor(life) })
		if at < 0 {
			at, shelves = len(shelves), append(shelves, new(shelf))
		}
		shelves[at].take(life)
	}
	end := sym.Of(start)
	for _, s := range shelves {
		for _, life := range s.lives {
			life.Buffer.Offset = end
		}
		size := s.sizes[0]
		for _, other := range s.sizes[1:] {
			size = sym.Max(size, other)
		}
		end = sym.Add(end, sym.RoundUp(size, Alignment))
	}
	return end
}

// placeOf returns how many of the shelf's buffers are dead before life starts.
func (s *shelf) placeOf(life Lifetime) int {
	at, _ := slices.BinarySearchFunc(s.lives, life.First, func(other Lifetime, step int) int {
		return cmp.Compare(other.Last, step)
	})
	return at
}

func (s *shelf) isFreeFor(life Lifetime) bool {
	at := s.placeOf(life)
	return at == len(s.lives) || s.lives[at].First > life.Last
}

func (s *shelf) take(life Lifetime) {
	s.lives = slices.Insert(s.lives, s.placeOf(life), life)
	if !slices.ContainsFunc(s.sizes, func(size sym.Int) bool { return sym.NeverMore(life.Buffer.Size, size) }) {
		s.sizes = append(s.sizes, life.Buffer.Size)
	}
}
