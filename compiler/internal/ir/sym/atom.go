package sym

import "cmp"

// Op is an operation of an atom or of a Program's step. Saved folders fix the numbers.
type Op int

// The operations.
const (
	OpConstant Op = iota
	OpSymbol
	OpAdd
	OpMul
	OpDiv // rounds down, and gives 0 for a divisor of 0
	OpMin
	OpMax
)

func (op Op) apply(a, b int) int {
	switch op {
	case OpAdd:
		return a + b
	case OpMul:
		return a * b
	case OpDiv:
		return floorDiv(a, b)
	case OpMin:
		return min(a, b)
	}
	return max(a, b)
}

// atom is a symbol, or a quotient, minimum or maximum that no sum of products expresses. A scope has one of each.
type atom struct {
	scope *Scope
	id    int
	op    Op
	args  [2]Int

	symbol int // its place among the scope's
	name   string

	example, usual int
	known          span // from the symbol's range, and from guards

	// A guard may show the atom to equal a replacement. If that is defined by the atom itself, as h = 2 * (h / 2) is,
	// then the replacement's atoms keep their arguments from then on.
	replacement *Int
	keepsArgs   bool
}

// newAtom takes arguments that are current, and not both constant.
func newAtom(op Op, x, y Int) Int {
	scope := cmp.Or(x.open, y.open).scope
	key := atomKey{op, x.key(), y.key()}
	a := scope.compounds[key]
	if a == nil {
		a = scope.add(&atom{op: op, args: [2]Int{x, y}, known: everything})
		a.example, a.usual = op.apply(x.Example(), y.Example()), op.apply(x.Usual(), y.Usual())
		scope.compounds[key] = a
	}
	if a.replacement != nil {
		return a.replacement.current()
	}
	if s := a.span(); s.low == s.high {
		return Int{constant: int(s.low)}
	}
	return a.alone()
}

type atomKey struct {
	op   Op
	x, y string
}

func (a *atom) alone() Int { return sumOf([]term{{1, []*atom{a}}}) }

func (a *atom) current() Int {
	switch {
	case a.replacement != nil:
		return a.replacement.current()
	case a.op == OpSymbol || a.keepsArgs:
		return a.alone()
	case a.op == OpDiv:
		return Div(a.args[0], a.args[1])
	}
	return extreme(a.op, a.args[0].current(), a.args[1].current())
}

func (a *atom) at(symbols []int) int {
	if a.op == OpSymbol {
		return symbols[a.symbol]
	}
	return a.op.apply(a.args[0].At(symbols), a.args[1].At(symbols))
}

// eachAtom visits the atoms of x's own terms, and not those inside them.
func (x Int) eachAtom(visit func(*atom)) {
	if x.open != nil {
		for _, t := range x.open.terms {
			for _, factor := range t.factors {
				visit(factor)
			}
		}
	}
}

// mentions reports whether other is among the arguments of a, at any depth, as they are now.
func (a *atom) mentions(other *atom) (found bool) {
	if a.op == OpSymbol || a.keepsArgs {
		return false
	}
	for _, arg := range a.args {
		arg.current().eachAtom(func(inner *atom) { found = found || inner == other || inner.mentions(other) })
	}
	return found
}
