package driver

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// Each model says whether it takes a point, and asks what an import would. Every point that it takes must get a plan.
func TestTheSearchFindsEveryCourse(t *testing.T) {
	for name, takes := range map[string]func(a, b, c sym.Int) bool{
		"a sum": func(a, b, c sym.Int) bool {
			return sym.Equal(c, sym.Add(a, b)) && (b.Is(1) || sym.Less(1, b))
		},
		"a far limit": func(a, b, c sym.Int) bool {
			return sym.Equal(c, sym.Add(a, b)) && (sym.Less(c, 700) || sym.Less(b, 9))
		},
		"broadcasting":   func(a, b, _ sym.Int) bool { return a.Is(1) || b.Is(1) || sym.Equal(a, b) },
		"two strides":    func(a, b, _ sym.Int) bool { return isMultiple(a, 48) && isMultiple(b, 7) },
		"either parity":  func(a, b, _ sym.Int) bool { return isMultiple(a, 2) == isMultiple(b, 2) },
		"a rare product": func(a, b, c sym.Int) bool { return sym.Equal(sym.Mul(a, b), c) },
		"a flattened image": func(a, b, _ sym.Int) bool {
			return sym.Less(1, sym.Div(a, 2)) && sym.Less(1, sym.Div(b, 2)) &&
				sym.Equal(sym.Mul(sym.Div(a, 2), sym.Div(b, 2)), 24*24)
		},
		"a flattened volume": func(a, b, c sym.Int) bool { return sym.Equal(sym.Mul(sym.Mul(a, b), c), 48*7*5) },
	} {
		symbols := []symbol{{within: sym.AnyExtent}, {within: sym.Range{Low: 1, High: 500}}, {within: sym.AnyExtent}}
		course := func(point []int) (bool, []sym.Guard) {
			scope := sym.NewScope()
			declare := func(i int) sym.Int { return scope.Symbol("", symbols[i].within, point[i], 1) }
			return takes(declare(0), declare(1), declare(2)), scope.Guards()
		}
		s := newSearch(symbols, nil, [][]int{{}})
		for point := s.next(); point != nil && len(s.regions) < maxSavedPlans; point = s.next() {
			isServed, guards := course(point)
			s.learn(point, guards, isServed)
		}
		assert.Less(t, len(s.regions), maxSavedPlans, name)
		taken := 0
		for _, a := range []int{0, 1, 2, 3, 48, 96, 333, 960} {
			for _, b := range []int{1, 2, 3, 7, 48, 490} {
				for _, c := range []int{0, 1, 5, a + b, a * b} {
					point := []int{a, b, c}
					if isTaken, _ := course(point); isTaken {
						taken++
						isServed := func(r region) bool { return r.isServed && r.covers(point) }
						assert.True(t, slices.ContainsFunc(s.regions, isServed), "%s at %v", name, point)
					}
				}
			}
		}
		assert.Positive(t, taken, name)
	}
}

func isMultiple(x sym.Int, of int) bool { return sym.Equal(sym.Mul(sym.Div(x, of), of), x) }
