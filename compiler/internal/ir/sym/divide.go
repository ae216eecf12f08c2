package sym

import "slices"

// Div returns a / b rounded down. Where b is 0 in a run, the result is of no use, but does no harm.
// A constant divisor of 0 panics as it does for an int.
func Div[A, B Number](a A, b B) Int {
	x, y := Of(a), Of(b)
	switch {
	case y.open == nil && (x.open == nil || y.constant == 0):
		_ = 1 / y.constant
		return Int{constant: floorDiv(x.constant, y.constant)}
	case y.open == nil && y.constant < 0:
		return Div(Mul(x, -1), -y.constant)
	case y.open == nil:
		return divideByConstant(x, y.constant)
	}
	if quotient, isExact := divideExactly(x, y); isExact {
		return quotient
	}
	return newAtom(OpDiv, x, y)
}

// CeilDiv returns a / b rounded up, for a positive b.
func CeilDiv[A, B Number](a A, b B) Int {
	x, y := Of(a), Of(b)
	if y.open != nil {
		if quotient, isExact := divideExactly(x, y); isExact {
			return quotient
		}
	}
	return Div(Add(x, Sub(y, 1)), y)
}

// Mod returns the remainder of Div, which has the sign of b.
func Mod[A, B Number](a A, b B) Int { return Sub(a, Mul(Div(a, b), b)) }

// RoundUp returns the least multiple of unit that is not under a.
func RoundUp[A Number](a A, unit int) Int { return Mul(CeilDiv(a, unit), unit) }

func floorDiv(a, b int) int {
	if b == 0 {
		return 0
	}
	quotient := a / b
	if a%b != 0 && a < 0 != (b < 0) {
		quotient--
	}
	return quotient
}

// divideByConstant keeps in the atom only what the divisor does not divide, so that equal quotients look alike.
func divideByConstant(x Int, divisor int) Int {
	whole, common := []term{{weight: floorDiv(x.constant, divisor)}}, divisor
	var rest []term
	for _, t := range x.open.terms {
		if t.weight%divisor == 0 {
			whole = append(whole, term{t.weight / divisor, t.factors})
		} else {
			rest, common = append(rest, t), gcd(common, t.weight)
		}
	}
	if len(rest) == 0 {
		return sumOf(whole)
	}
	for i := range rest {
		rest[i].weight /= common
	}
	left := (x.constant - whole[0].weight*divisor) / common
	divisor /= common
	if inner := rest[0].factors[0]; len(rest) == 1 && rest[0].weight == 1 && len(rest[0].factors) == 1 &&
		inner.op == OpDiv && !inner.keepsArgs {
		if first, ok := inner.args[1].Const(); ok && first > 0 && first < maxSymbol/divisor {
			return Add(sumOf(whole), Div(Add(inner.args[0], left*first), first*divisor))
		}
	}
	return Add(sumOf(whole), newAtom(OpDiv, Add(sumOf(rest), left), Of(divisor)))
}

// divideExactly is long division of polynomials, which gives up at the first remainder.
func divideExactly(x, y Int) (quotient Int, isExact bool) {
	leading := y.open.terms[0]
	for x.open != nil {
		first := x.open.terms[0]
		factors := slices.Clone(first.factors)
		for _, factor := range leading.factors {
			at := slices.Index(factors, factor)
			if at < 0 {
				return Int{}, false
			}
			factors = slices.Delete(factors, at, at+1)
		}
		if first.weight%leading.weight != 0 {
			return Int{}, false
		}
		step := sumOf([]term{{first.weight / leading.weight, factors}})
		quotient, x = Add(quotient, step), Sub(x, Mul(step, y))
	}
	return quotient, x.constant == 0
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}

// reduced divides x by the common factor of its weights, rounding down. Whether it is negative stays the same.
func (x Int) reduced() (_ Int, isExact bool) {
	common := 0
	for _, t := range x.open.terms {
		common = gcd(common, t.weight)
	}
	return divideByConstant(x, common), x.constant%common == 0
}

// HasFactor reports whether x is known to be some multiple of an open factor in every run. It records nothing.
func (x Int) HasFactor(factor Int) bool {
	if factor = factor.current(); factor.open == nil {
		return false
	}
	_, isMultiple := divideExactly(x.current(), factor)
	return isMultiple
}
