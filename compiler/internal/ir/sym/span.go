package sym

import "math"

// span holds all that a number can be. Its ends are whole or infinite.
type span struct{ low, high float64 }

var everything = span{math.Inf(-1), math.Inf(1)}

// spanning moves an end outwards if a float64 might have rounded it.
func spanning(low, high float64) span {
	const exact = 1 << 52
	if low < -exact {
		low = math.Inf(-1)
	}
	if high > exact {
		high = math.Inf(1)
	}
	return span{min(low, exact), max(high, -exact)}
}

func (s span) times(other span) span {
	product := func(a, b float64) float64 {
		if a == 0 || b == 0 { // even if the other is infinite
			return 0
		}
		return a * b
	}
	a, b := product(s.low, other.low), product(s.low, other.high)
	c, d := product(s.high, other.low), product(s.high, other.high)
	return spanning(min(a, b, c, d), max(a, b, c, d))
}

func (x Int) span() span   { return x.spanUnder(nil) }
func (a *atom) span() span { return a.spanUnder(nil) }

// spanUnder also holds each symbol that has a ceiling to it.
func (x Int) spanUnder(ceilings []int) span {
	sum := spanning(float64(x.constant), float64(x.constant))
	if x.open != nil {
		for _, t := range x.open.terms {
			product := spanning(float64(t.weight), float64(t.weight))
			for _, factor := range t.factors {
				product = product.times(factor.spanUnder(ceilings))
			}
			sum = spanning(sum.low+product.low, sum.high+product.high)
		}
	}
	return sum
}

func (a *atom) spanUnder(ceilings []int) span {
	if a.op == OpSymbol && a.symbol < len(ceilings) {
		return span{a.known.low, max(a.known.low, min(a.known.high, float64(ceilings[a.symbol])))}
	} else if a.op == OpSymbol {
		return a.known
	}
	x, y, s := a.args[0].spanUnder(ceilings), a.args[1].spanUnder(ceilings), everything
	switch {
	case a.op == OpMin:
		s = span{min(x.low, y.low), min(x.high, y.high)}
	case a.op == OpMax:
		s = span{max(x.low, y.low), max(x.high, y.high)}
	case y.low == y.high && y.low > 0:
		s = span{math.Floor(x.low / y.low), math.Floor(x.high / y.low)}
	case x.low >= 0 && y.low >= 0:
		s = span{0, x.high}
	}
	return span{max(s.low, a.known.low), min(s.high, a.known.high)}
}

// Most returns a bound that x never passes, if one is known.
func (x Int) Most() (bound int, ok bool) { return x.MostUnder(nil) }

// MostUnder is Most for the runs in which no symbol passes its ceiling.
func (x Int) MostUnder(ceilings []int) (bound int, ok bool) {
	if x = x.current(); x.open == nil {
		return x.constant, true
	}
	high := x.spanUnder(ceilings).high
	if math.IsInf(high, 1) {
		return 0, false
	}
	return int(high), true
}
