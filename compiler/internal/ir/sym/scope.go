package sym

import (
	"fmt"
	"math"
	"slices"
)

// Scope holds the symbols of one plan, an example of their values, and the guards that making the plan has needed.
// Neither it nor its Ints are safe for concurrent use. Constants belong to no scope.
type Scope struct {
	// Blame is recorded in each new guard, to tell users which node limits a plan.
	Blame string

	atoms     []*atom
	symbols   []*atom
	compounds map[atomKey]*atom
	guards    []Guard
	shown     map[string]bool // see showsNotNegative

	version    int // counts replacements
	isUpdating int // Ints that are being brought up to that version
}

// maxSymbol bounds every symbol, so that a product of two fits an int.
const maxSymbol = math.MaxInt32

// Range is the values that a symbol may take, both ends included.
type Range struct{ Low, High int }

// The widest ranges.
var (
	AnyExtent = Range{0, maxSymbol}
	AnyNumber = Range{-maxSymbol, maxSymbol}
)

// Holds reports whether a value is in the range.
func (r Range) Holds(value int) bool { return r.Low <= value && value <= r.High }

// Guard is a condition on the symbols: that a value is zero, is not zero, or is not negative.
type Guard struct {
	Test  Test
	Blame string
	// IsObvious says that it only holds a symbol to the widest range.
	IsObvious bool

	// It stays as it was recorded: in its current form it would prove itself.
	value Int

	// One that follows from older guards is kept only for what it proves.
	isImplied bool
}

// Test is what a guard asks of its value. Saved folders fix the numbers.
type Test int

// The tests.
const (
	IsZero Test = iota
	IsNotZero
	IsNotNegative
)

// Holds reports whether values of the scope's symbols pass the guard.
func (g Guard) Holds(symbols []int) bool {
	switch value := g.Value(symbols); g.Test {
	case IsZero:
		return value == 0
	case IsNotZero:
		return value != 0
	default:
		return value >= 0
	}
}

// Fixes reports whether the guard allows some quantity only one value, above 1.
func (g Guard) Fixes() bool {
	return g.Test == IsZero && g.value.open != nil && len(g.value.open.terms) == 1 &&
		g.value.constant*g.value.constant > 1
}

// Value returns the number that the guard tests, for values of the scope's symbols.
func (g Guard) Value(symbols []int) int { return g.value.At(symbols) }

// Symbols returns the places, in order, of the symbols that the guard's value depends on.
func (g Guard) Symbols() (symbols []int) {
	seen := map[*atom]bool{}
	var visit func(*atom)
	visit = func(a *atom) {
		if seen[a] {
			return
		}
		if seen[a] = true; a.op == OpSymbol {
			symbols = append(symbols, a.symbol)
		}
		a.args[0].eachAtom(visit)
		a.args[1].eachAtom(visit)
	}
	g.value.eachAtom(visit)
	slices.Sort(symbols)
	return symbols
}

// NewScope returns a scope without symbols.
func NewScope() *Scope { return &Scope{compounds: map[atomKey]*atom{}, shown: map[string]bool{}} }

// Symbol adds a symbol, and guards for its range. Costs are estimated at its usual value.
// An example that is not in the range, or not in AnyNumber, is taken as the only value.
func (s *Scope) Symbol(name string, within Range, example, usual int) Int {
	a := s.add(&atom{op: OpSymbol, symbol: len(s.symbols), name: name, example: example, usual: usual})
	s.symbols = append(s.symbols, a)
	within = Range{max(within.Low, -maxSymbol), min(within.High, maxSymbol)}
	if !within.Holds(example) || within.Low == within.High {
		a.known = everything
		return Of(a.alone().Fix())
	}
	s.record(IsNotNegative, Sub(a.alone(), within.Low))
	s.guards[len(s.guards)-1].IsObvious = within.Low == 0 || within.Low == -maxSymbol
	s.record(IsNotNegative, Sub(within.High, a.alone()))
	s.guards[len(s.guards)-1].IsObvious = within.High == maxSymbol
	a.known = span{float64(within.Low), float64(within.High)}
	return a.alone()
}

func (s *Scope) add(a *atom) *atom {
	a.scope, a.id = s, len(s.atoms)
	s.atoms = append(s.atoms, a)
	return a
}

// Example returns the value of each symbol, in the order in which they were added.
func (s *Scope) Example() []int {
	values := make([]int, len(s.symbols))
	for i, a := range s.symbols {
		values[i] = a.example
	}
	return values
}

// Guards returns the conditions under which all answers so far hold, oldest first.
func (s *Scope) Guards() []Guard {
	return slices.DeleteFunc(slices.Clone(s.guards), func(g Guard) bool { return g.isImplied })
}

// Move makes other values of the symbols the example. They must pass the guards, so every answer so far stands.
func (s *Scope) Move(example []int) error {
	for _, g := range s.guards {
		if !g.Holds(example) {
			return fmt.Errorf("the example %v does not meet %v", example, g)
		}
	}
	for _, a := range s.atoms {
		if a.op == OpSymbol {
			a.example = example[a.symbol]
		} else {
			a.example = a.op.apply(a.args[0].Example(), a.args[1].Example())
		}
	}
	return nil
}

func (s *Scope) record(test Test, value Int) {
	clear(s.shown)
	s.guards = append(s.guards, Guard{Test: test, Blame: s.Blame, value: value})
}

// Adopt returns an Int of another scope, whose symbols are the first of s, as one of s. A constant needs no scope.
func (s *Scope) Adopt(x Int) (adopted Int) {
	for _, t := range x.terms() {
		product := Of(t.weight)
		for _, a := range t.factors {
			switch a.op {
			case OpSymbol:
				product = Mul(product, s.symbols[a.symbol].current())
			case OpDiv:
				product = Mul(product, Div(s.Adopt(a.args[0]), s.Adopt(a.args[1])))
			default:
				product = Mul(product, extreme(a.op, s.Adopt(a.args[0]), s.Adopt(a.args[1])))
			}
		}
		adopted = Add(adopted, product)
	}
	return adopted
}
