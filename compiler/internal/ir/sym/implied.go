package sym

import "slices"

// Every guard costs a search for shapes that fail it when a model is saved. So before one is recorded, this file tries
// harder than NeverMore to show that it follows from the others.

// maxProofSteps bounds that work.
const maxProofSteps = 48

// isModest reports whether x's numbers are so small that a step of a proof cannot overflow.
func (x Int) isModest() bool {
	const limit = 1 << 30
	return !slices.ContainsFunc(x.terms(), func(t term) bool { return t.weight < -limit || t.weight > limit })
}

// divisor returns the constant by which a divides its first argument, or 0.
func (a *atom) divisor() int {
	if divisor, isConst := a.args[1].Const(); a.op == OpDiv && isConst && a.args[1].isModest() {
		return max(divisor, 0)
	}
	return 0
}

// withoutQuotient turns a bound on one quotient into the same bound on its dividend, so both are negative together.
// The weights of x have no common factor.
func (x Int) withoutQuotient() (_ Int, ok bool) {
	only := x.open.terms[0]
	a := only.factors[0]
	if len(x.open.terms) > 1 || len(only.factors) > 1 || a.keepsArgs || a.divisor() == 0 || !x.isModest() {
		return Int{}, false
	}
	if only.weight > 0 {
		return Add(a.args[0], x.constant*a.divisor()), true
	}
	return Sub((x.constant+1)*a.divisor()-1, a.args[0]), true
}

// proof counts its steps.
type proof int

// isNotNegative replaces one atom after another by a bound on it.
func (p *proof) isNotNegative(x Int) bool {
	if *p++; *p > maxProofSteps || x.Example() < 0 || !x.isModest() {
		return false
	}
	if x = x.current(); x.open == nil || NeverMore(0, x) {
		return x.Example() >= 0
	}
	for _, t := range slices.Backward(x.open.terms) { // among equal degrees, the outermost atom is the last
		for i, a := range t.factors {
			others := slices.Delete(slices.Clone(t.factors), i, i+1)
			if slices.ContainsFunc(others, func(other *atom) bool { return other.span().low < 0 }) {
				continue
			}
			if p.holdsWithout(a, sumOf([]term{{t.weight, others}}), Sub(x, sumOf([]term{t})), t.weight > 0) {
				return true
			}
		}
	}
	return false
}

// holdsWithout shows that scale*a + rest is not negative, where the scale has one sign in all runs.
func (p *proof) holdsWithout(a *atom, scale, rest Int, rises bool) bool {
	x, y := a.args[0].current(), a.args[1].current()
	holdsAt := func(bound Int) bool { return p.isNotNegative(Add(Mul(scale, bound), rest)) }
	switch divisor := a.divisor(); {
	case a.op == OpSymbol:
		return rises && !scale.IsConst() && a.known.low > 0 && holdsAt(Of(int(a.known.low)))
	case a.keepsArgs || !x.isModest() || !y.isModest():
		return false
	case divisor > 0:
		if rises {
			x = Sub(x, divisor-1)
		}
		return p.isNotNegative(Add(Mul(scale, x), Add(Mul(rest, divisor), divisor-1)))
	case a.op == OpDiv:
		return false
	case rises == (a.op == OpMin):
		return holdsAt(x) && holdsAt(y)
	}
	return holdsAt(x) || holdsAt(y)
}
