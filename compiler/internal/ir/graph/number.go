package graph

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// number is an element that a calculator has found: top / bottom. Exports scale extents in floats, hence the fraction.
type number struct {
	top    sym.Int
	bottom int // positive
}

// Up to maxExact, a float32 holds every fraction whose bottom is a power of two. It rounds any other, but never across
// a whole number, so the floor and the ceiling are still right.
const maxExact = 1 << 23

func whole(x sym.Int) number { return number{x, 1} }

func truth(holds bool) number {
	if holds {
		return whole(sym.Of(1))
	}
	return whole(sym.Int{})
}

func wholes(numbers []number) []sym.Int {
	values := make([]sym.Int, len(numbers))
	for i, x := range numbers {
		values[i] = x.top
	}
	return values
}

func fractionOf(value float64) (_ number, ok bool) {
	for bottom := 1; bottom <= 1<<10; bottom *= 2 {
		if top := value * float64(bottom); top == math.Trunc(top) && math.Abs(top) <= maxExact {
			return number{sym.Of(int(top)), bottom}, true
		}
	}
	return number{}, false
}

func (x number) isRounded() bool { return x.bottom&(x.bottom-1) != 0 }

// isHuge reports whether a product with x could overflow. Exports use such numbers only to mean "to the end".
func (x number) isHuge() bool {
	return x.top.Example() > math.MaxInt32 || x.top.Example() < math.MinInt32
}

func (c *calculator) exactly(op ScalarOp, dtype tensor.DType, args []number) (_ number, ok bool) {
	x, y := args[0], args[len(args)-1]
	switch {
	case op == Floor:
		return whole(sym.Div(x.top, x.bottom)), true
	case op == Ceil:
		return whole(sym.CeilDiv(x.top, x.bottom)), true
	case op == Cast && dtype.IsInteger():
		return c.truncated(x.top, sym.Of(x.bottom))
	case slices.ContainsFunc(args, number.isRounded):
		return number{}, false
	case op == Cast && dtype == tensor.Bool:
		isZero, ok := c.compare(Equal, x.top, sym.Int{})
		return truth(!isZero), ok
	case op == Cast:
		return x, true
	case op == Select && x.top.Is(1):
		return args[1], true
	case op == Select:
		return args[2], true
	}
	bottom := max(x.bottom, y.bottom)
	left, right := sym.Mul(x.top, bottom/x.bottom), sym.Mul(y.top, bottom/y.bottom)
	switch {
	case op.IsComparison():
		holds, ok := c.compare(op, left, right)
		return truth(holds), ok
	case op == Minimum, op == And && dtype == tensor.Bool:
		return number{sym.Min(left, right), bottom}, true
	case op == Maximum, op == Or && dtype == tensor.Bool:
		return number{sym.Max(left, right), bottom}, true
	case dtype == tensor.Bool:
		return truth(op == Not && left.Is(0) || op == Xor && !sym.Same(left, right)), true
	case x.isHuge() || y.isHuge():
		return number{}, false
	}
	switch op {
	case Add:
		return number{sym.Add(left, right), bottom}, true
	case Sub:
		return number{sym.Sub(left, right), bottom}, true
	case Mul:
		return number{sym.Mul(x.top, y.top), x.bottom * y.bottom}, true
	case Neg:
		return number{sym.Mul(left, -1), bottom}, true
	case Abs:
		return number{sym.Max(left, sym.Mul(left, -1)), bottom}, true
	case Div, Rem:
		quotient, ok := c.quotient(left, right, op == Rem || dtype.IsInteger())
		if op == Rem {
			return number{sym.Sub(left, sym.Mul(quotient.top, right)), bottom}, ok
		}
		return quotient, ok
	}
	return number{}, false
}

func (c *calculator) quotient(x, y sym.Int, truncates bool) (_ number, ok bool) {
	if truncates {
		return c.truncated(x, y)
	}
	if divisor, isConst := y.Const(); isConst {
		return number{x, divisor}, divisor > 0
	}
	multiple := sym.Div(x, y) // as where a new size is divided by the old one
	return whole(multiple), sym.Same(sym.Mul(multiple, y), x) && !sym.Equal(y, 0)
}

// truncated divides as C does.
func (c *calculator) truncated(x, y sym.Int) (_ number, ok bool) {
	if sym.Same(y, 1) {
		return whole(x), true
	}
	if isPositive, ok := c.compare(Less, sym.Int{}, y); !ok || !isPositive {
		return number{}, false
	}
	isNegative, ok := c.compare(Less, x, sym.Int{})
	if isNegative {
		return whole(sym.CeilDiv(x, y)), ok
	}
	return whole(sym.Div(x, y)), ok
}

func (c *calculator) compare(op ScalarOp, x, y sym.Int) (holds, ok bool) {
	if op == Less {
		isNot, ok := c.compare(LessEqual, y, x)
		return !isNot, ok
	}
	if op == Equal {
		if c.insists() || sym.Same(x, y) || sym.AlwaysLess(x, y) || sym.AlwaysLess(y, x) {
			return sym.Equal(x, y), true
		}
	} else if c.insists() || sym.NeverMore(x, y) || sym.AlwaysLess(y, x) {
		return sym.AtMost(x, y), true
	}
	return false, false
}
