package band

import "slices"

// Span is consecutive steps that can take turns.
//
// Time is counted in ticks. Each step has a pace, in ticks for a row, such that all steps go through a tensor that they
// share at one speed.
type Span struct {
	*Sequence
	From, To int
	Paces    []int

	// Output can take the place of Input, which dies as it is written. Both are nil if no two tensors can do that.
	Input, Output *Storage

	links      []link     // by their readers' order
	windowed   []*Storage // those that live and die here
	wholeBytes int        // of all others that are alive
}

// A link makes a reader wait for a writer.
type link struct{ writer, reader *Access }

// Span returns nil if the steps from and up to cannot take turns, or have nothing to do with each other.
func (q *Sequence) Span(from, to int) *Span {
	s := &Span{Sequence: q, From: from, To: to, wholeBytes: q.AliveBefore(from)}
	for _, step := range q.Steps[from:to] {
		if step.Rows == 0 {
			return nil
		}
		for _, a := range step.Accesses {
			if !s.link(a) {
				return nil
			}
			if s.usesOf(a.Storage)[0] == a {
				s.place(a.Storage)
			}
		}
	}
	if s.Input == nil || s.Output == nil {
		s.Input, s.Output = nil, nil
	}
	if !s.findPaces() {
		return nil
	}
	return s
}

// usesOf returns those of a storage's uses that are in the span.
func (s *Span) usesOf(storage *Storage) []*Access {
	byStep := func(a *Access, step int) int { return a.Step - step }
	from, _ := slices.BinarySearchFunc(storage.Uses, s.From, byStep)
	to, _ := slices.BinarySearchFunc(storage.Uses, s.To, byStep)
	return storage.Uses[from:to]
}

// link reports false if a reads what the span writes, other than row by row.
func (s *Span) link(a *Access) bool {
	if a.Writes {
		return true
	}
	for _, other := range s.usesOf(a.Storage) {
		if other.Writes && other.Step < a.Step {
			if !other.Streams() || !a.Streams() {
				return false
			}
			s.links = append(s.links, link{other, a})
		}
	}
	return true
}

func (s *Span) place(storage *Storage) {
	uses := s.usesOf(storage)
	streams := storage.InArena && !slices.ContainsFunc(uses, func(a *Access) bool { return !a.Streams() })
	isBorn, dies := storage.First() >= s.From, storage.Last() < s.To
	larger := func(known *Storage) *Storage {
		if known != nil && known.Bytes >= storage.Bytes {
			return known
		}
		return storage
	}
	switch {
	case streams && isBorn && dies:
		s.windowed = append(s.windowed, storage)
		return
	case streams && isBorn:
		s.Output = larger(s.Output)
	case streams && dies && !slices.ContainsFunc(uses, func(a *Access) bool { return a.Writes }):
		s.Input = larger(s.Input)
	}
	if isBorn {
		s.wholeBytes += storage.Bytes
	}
}

// Paces grow past this only where rows have sizes with no common measure.
const slowestPace = 1 << 20

func (s *Span) findPaces() bool {
	s.Paces = make([]int, s.To-s.From)
	s.Paces[0] = 1
	for pending := []int{s.From}; len(pending) > 0; pending = pending[1:] {
		for _, a := range s.Steps[pending[0]].Accesses {
			if !a.Streams() {
				continue
			}
			for _, other := range s.usesOf(a.Storage) {
				if !other.Streams() || s.pace(other) != 0 {
					continue
				}
				scale := a.Advance / gcd(a.Advance, s.pace(a)*other.Advance)
				for i := range s.Paces {
					s.Paces[i] *= scale
				}
				s.Paces[other.Step-s.From] = s.pace(a) * other.Advance / a.Advance
				if pending = append(pending, other.Step); slices.Max(s.Paces) > slowestPace {
					return false
				}
			}
		}
	}
	isUneven := func(l link) bool { return s.pace(l.writer)*l.reader.Advance != s.pace(l.reader)*l.writer.Advance }
	return !slices.Contains(s.Paces, 0) && !slices.ContainsFunc(s.links, isUneven)
}

func (s *Span) pace(a *Access) int { return s.Paces[a.Step-s.From] }

// InStep returns the heights at which all steps take a turn in every trip, and the slowest does at least so many rows.
func (s *Span) InStep(rows int) []int {
	unit := 1
	for _, pace := range s.Paces {
		unit = min(lcm(unit, pace), slowestPace)
	}
	heights := make([]int, len(s.Paces))
	for i, pace := range s.Paces {
		heights[i] = ceilDiv(rows*slices.Max(s.Paces), unit) * unit / pace
	}
	return heights
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func lcm(a, b int) int { return a / gcd(a, b) * b }

// floorDiv takes a positive divisor.
func floorDiv(a, b int) int {
	if a < 0 {
		return -((b - 1 - a) / b)
	}
	return a / b
}

func ceilDiv(a, b int) int { return -floorDiv(-a, b) }
