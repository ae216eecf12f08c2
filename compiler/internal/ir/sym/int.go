// Package sym has the integers, shapes and layouts that may be known only when a model runs.
//
// An Int is a constant or an expression over the symbols of a Scope, which holds one example of their values. Code that
// must branch on an Int asks Equal, Less or Fix. Those answer for the example, and record a guard, so that the plan
// being made is used only for values that give the same answer. Code that merely estimates asks Usual, and code that
// may miss a chance asks Same or Const; those record nothing.
package sym

import (
	"cmp"
	"slices"
)

// Int is a sum of products of atoms, in one normal form. Its zero value is 0.
type Int struct {
	_        [0]func() // == would miss what guards have established
	constant int
	open     *polynomial
}

// Number is an operand of the arithmetic here.
type Number interface{ int | Int }

// Of returns a number as an Int.
func Of[N Number](number N) Int {
	if constant, isPlain := any(number).(int); isPlain {
		return Int{constant: constant}
	}
	return any(number).(Int).current()
}

// polynomial holds at least one term. The terms never change, and are ordered by compareFactors.
type polynomial struct {
	scope *Scope
	terms []term

	// As of this version of the scope, the terms add up to latest.
	version int
	latest  Int
}

type term struct {
	weight  int
	factors []*atom // by id, with repeats for a power
}

// compareFactors puts higher degrees first. Multiplying both sides by an atom keeps the order, as division needs.
func compareFactors(a, b []*atom) int {
	byID := func(x, y *atom) int { return cmp.Compare(x.id, y.id) }
	return cmp.Or(cmp.Compare(len(b), len(a)), slices.CompareFunc(a, b, byID))
}

// sumOf returns the normal form of terms, which it may reorder. A term without factors is a constant.
func sumOf(terms []term) (sum Int) {
	slices.SortFunc(terms, func(a, b term) int { return compareFactors(a.factors, b.factors) })
	var merged []term
	for _, t := range terms {
		switch last := len(merged) - 1; {
		case len(t.factors) == 0:
			sum.constant += t.weight
		case last >= 0 && slices.Equal(merged[last].factors, t.factors):
			merged[last].weight += t.weight
		default:
			merged = append(merged, t)
		}
	}
	if merged = slices.DeleteFunc(merged, func(t term) bool { return t.weight == 0 }); len(merged) > 0 {
		scope := merged[0].factors[0].scope
		sum.open = &polynomial{scope: scope, terms: merged, version: scope.version}
		sum.open.latest.open = sum.open
	}
	return sum
}

// terms returns a new list, which ends with the constant unless that is 0.
func (x Int) terms() (terms []term) {
	if x.open != nil {
		terms = slices.Clone(x.open.terms)
	}
	if x.constant != 0 {
		terms = append(terms, term{weight: x.constant})
	}
	return terms
}

// current returns x without the atoms that guards have since shown to equal something else.
func (x Int) current() Int {
	p := x.open
	if p == nil {
		return x
	}
	if p.version != p.scope.version {
		p.scope.isUpdating++
		var sum Int
		for _, t := range p.terms {
			product := Int{constant: t.weight}
			for _, factor := range t.factors {
				product = Mul(product, factor.current())
			}
			sum = Add(sum, product)
		}
		p.scope.isUpdating--
		p.latest, p.version = sum, p.scope.version
	}
	return Int{constant: x.constant + p.latest.constant, open: p.latest.open}
}

// Add returns a + b.
func Add[A, B Number](a A, b B) Int {
	x, y := Of(a), Of(b)
	if x.open == nil || y.open == nil {
		return Int{constant: x.constant + y.constant, open: cmp.Or(x.open, y.open)}
	}
	return sumOf(append(x.terms(), y.terms()...))
}

// Sub returns a - b.
func Sub[A, B Number](a A, b B) Int { return Add(a, Mul(b, -1)) }

// Mul returns a * b.
func Mul[A, B Number](a A, b B) Int {
	x, y := Of(a), Of(b)
	if x.open == nil && y.open == nil {
		return Int{constant: x.constant * y.constant}
	}
	var terms []term
	for _, left := range x.terms() {
		for _, right := range y.terms() {
			factors := slices.Concat(left.factors, right.factors)
			slices.SortFunc(factors, func(p, q *atom) int { return cmp.Compare(p.id, q.id) })
			terms = append(terms, term{left.weight * right.weight, factors})
		}
	}
	return sumOf(terms)
}

// Min returns the lesser of a and b, without a guard.
func Min[A, B Number](a A, b B) Int { return extreme(OpMin, Of(a), Of(b)) }

// Max returns the greater of a and b, without a guard.
func Max[A, B Number](a A, b B) Int { return extreme(OpMax, Of(a), Of(b)) }

func extreme(op Op, x, y Int) Int {
	if !NeverMore(x, y) {
		if x, y = y, x; !NeverMore(x, y) {
			if x.key() < y.key() {
				x, y = y, x
			}
			return newAtom(op, x, y)
		}
	}
	if op == OpMin {
		return x
	}
	return y
}

// Const returns x's value, if that is the same in every run.
func (x Int) Const() (value int, ok bool) {
	if x = x.current(); x.open != nil {
		return 0, false
	}
	return x.constant, true
}

// IsConst reports whether x is the same in every run.
func (x Int) IsConst() bool { return x.current().open == nil }

// Example returns x at the scope's example. A plan that depends on the result needs a guard: see Fix.
func (x Int) Example() int { return x.evaluate(func(a *atom) int { return a.example }) }

// Usual returns a value of x by which to estimate costs. It need not pass the guards.
func (x Int) Usual() int {
	const most = 1 << 48 // a product of many usual values may even overflow
	x = x.current()
	if usual := x.evaluate(func(a *atom) int { return a.usual }); usual > 0 && usual <= most {
		return usual
	}
	return x.Example()
}

// At returns x for other values of the scope's symbols, which must pass its guards.
func (x Int) At(symbols []int) int { return x.evaluate(func(a *atom) int { return a.at(symbols) }) }

func (x Int) evaluate(valueOf func(*atom) int) int {
	if x.open == nil {
		return x.constant
	}
	sum := x.constant
	for _, t := range x.open.terms {
		product := t.weight
		for _, factor := range t.factors {
			product *= valueOf(factor)
		}
		sum += product
	}
	return sum
}

// Ints returns constants.
func Ints(values ...int) []Int {
	ints := make([]Int, len(values))
	for i, value := range values {
		ints[i].constant = value
	}
	return ints
}
