package sym

import "slices"

// Same reports whether a and b are known to be equal in every run. It records nothing, and false proves nothing.
func Same[A, B Number](a A, b B) bool {
	x, y := Of(a), Of(b)
	if x.open == y.open {
		return x.constant == y.constant
	}
	if x.Example() != y.Example() {
		return false
	}
	difference := Sub(x, y)
	return difference.open == nil || difference.open.scope.someGuard(IsZero, func(zero Int) bool {
		_, isMultiple := divideExactly(difference, zero)
		return isMultiple
	})
}

// NeverMore reports whether a <= b is known to hold in every run. It records nothing, and false proves nothing.
func NeverMore[A, B Number](a A, b B) bool {
	x, y := Of(a), Of(b)
	if x.open == y.open {
		return x.constant <= y.constant
	}
	if x.Example() > y.Example() {
		return false
	}
	if x.span().high <= y.span().low { // first, since a huge constant could overflow the difference
		return true
	}
	room := Sub(y, x)
	if room.open == nil {
		return true
	}
	room, _ = room.reduced()
	return room.span().low >= 0 || room.open.scope.showsNotNegative(room)
}

// showsNotNegative remembers its answers until the next guard, since every node of a graph asks the same.
func (s *Scope) showsNotNegative(x Int) bool {
	key := x.key()
	isShown, isKnown := s.shown[key]
	if !isKnown || s.isUpdating > 0 {
		isShown = s.someGuard(IsNotNegative, func(less Int) bool { return Sub(x, less).span().low >= 0 })
	}
	if s.isUpdating == 0 {
		s.shown[key] = isShown
	}
	return isShown
}

// AlwaysLess is NeverMore for a < b.
func AlwaysLess[A, B Number](a A, b B) bool {
	return Of(a).Example() < Of(b).Example() && NeverMore(Add(a, 1), b)
}

// someGuard reports whether the value of a guard, in its current form, proves something.
func (s *Scope) someGuard(test Test, proves func(Int) bool) bool {
	if s.isUpdating > 0 { // a guard's own value may be what is being brought up to date
		return false
	}
	return slices.ContainsFunc(s.guards, func(g Guard) bool {
		if g.Test != test {
			return false
		}
		value := g.value.current()
		return value.open != nil && proves(value)
	})
}

// Equal reports whether a == b, and guards the answer.
func Equal[A, B Number](a A, b B) bool {
	x, y := Of(a), Of(b)
	if x.open == y.open {
		return x.constant == y.constant
	}
	if x.Example() == y.Example() {
		if !Same(x, y) {
			assumeZero(Sub(x, y))
		}
		return true
	}
	if xs, ys := x.span(), y.span(); xs.high < ys.low || ys.high < xs.low {
		return false
	}
	assumeNotZero(Sub(x, y))
	return false
}

// AtMost reports whether a <= b, and guards the answer.
func AtMost[A, B Number](a A, b B) bool {
	x, y := Of(a), Of(b)
	if x.open == y.open {
		return x.constant <= y.constant
	}
	holds := x.Example() <= y.Example()
	if !holds {
		x, y = Add(y, 1), x
	}
	if !NeverMore(x, y) {
		assumeNotNegative(Sub(y, x))
	}
	return holds
}

// Less reports whether a < b, and guards the answer.
func Less[A, B Number](a A, b B) bool { return !AtMost(b, a) }

// Fix returns x's value, and guards it. That costs a plan for each value, unless x takes only a few.
func (x Int) Fix() int {
	value := x.Example()
	Equal(x, value)
	return value
}

// Is reports whether x is a special value, such as 0 or 1, and guards only a yes.
// So what follows a no must be right for any value, that one too.
func (x Int) Is(special int) bool { return x.Example() == special && Equal(x, special) }

func assumeNotZero(x Int) {
	if x.open == nil {
		return
	}
	x, isExact := x.reduced()
	negated, scope := Mul(x, -1), x.open.scope
	switch {
	case !isExact || NeverMore(1, x) || NeverMore(1, negated):
	case NeverMore(0, x):
		assumeNotNegative(Sub(x, 1))
	case NeverMore(0, negated):
		assumeNotNegative(Sub(negated, 1))
	case !scope.someGuard(IsNotZero, func(other Int) bool { return Same(x, other) || Same(negated, other) }):
		scope.record(IsNotZero, x)
	}
}

func assumeNotNegative(x Int) {
	x, _ = x.reduced()
	scope := x.open.scope
	plainer, isImplied := x.withoutQuotient()
	if isImplied {
		AtMost(0, plainer)
	} else {
		isImplied = new(proof).isNotNegative(x)
	}
	clear(scope.shown)
	scope.guards = append(scope.guards, Guard{Test: IsNotNegative, Blame: scope.Blame, value: x, isImplied: isImplied})
	if only := x.open.terms[0]; len(x.open.terms) == 1 {
		// A product of extents is positive only if each of them is.
		isPositive := only.weight > 0 && x.constant < 0 &&
			!slices.ContainsFunc(only.factors, func(a *atom) bool { return a.span().low < 0 })
		for _, a := range only.factors {
			switch {
			case len(only.factors) == 1 && only.weight > 0:
				a.known.low = max(a.known.low, spanning(-float64(x.constant), 0).low)
			case len(only.factors) == 1:
				a.known.high = min(a.known.high, spanning(0, float64(x.constant)).high)
			case isPositive:
				a.known.low = max(a.known.low, 1)
			}
		}
	}
}

// assumeZero also solves for an atom if it can, so that what is equal looks equal from then on.
func assumeZero(x Int) {
	x, _ = x.reduced()
	scope := x.open.scope
	scope.record(IsZero, x)
	solved := solvableTerm(x)
	if solved.weight == 0 {
		return
	}
	a := solved.factors[0]
	replacement := Sub(a.alone(), Mul(x, solved.weight))
	replacement.eachAtom(func(other *atom) { other.keepsArgs = other.keepsArgs || other.mentions(a) })
	a.replacement = &replacement
	scope.version++
}

// solvableTerm returns a term of x that is an atom or its negation, and that no other term has as a factor.
// It prefers one that the others add up to, as a total length, and then the newest.
func solvableTerm(x Int) (best term) {
	mentions, bySign := map[*atom]int{}, map[bool]int{}
	x.eachAtom(func(a *atom) { mentions[a]++ })
	for _, t := range x.open.terms {
		bySign[t.weight > 0]++
	}
	for _, t := range x.open.terms {
		if len(t.factors) == 1 && t.weight*t.weight == 1 && mentions[t.factors[0]] == 1 &&
			(best.weight == 0 || bySign[t.weight > 0] <= bySign[best.weight > 0]) {
			best = t
		}
	}
	return best
}
