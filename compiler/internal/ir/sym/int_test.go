package sym

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func guardTexts(s *Scope, from int) (texts []string) {
	for _, g := range s.Guards()[from:] {
		texts = append(texts, g.String())
	}
	return texts
}

func TestEqualExpressionsLookAlike(t *testing.T) {
	s := NewScope()
	a, b := s.Symbol("a", AnyExtent, 5, 5), s.Symbol("b", Range{1, 100}, 7, 7)
	for want, got := range map[string]Int{
		"a*a-b*b":     Mul(Add(a, b), Sub(a, b)),
		"3*a":         Div(Mul(Mul(a, 12), Add(a, b)), Mul(Add(b, a), 4)),
		"((a+3)/4)":   CeilDiv(CeilDiv(a, 2), 2),
		"b+(a/2)":     Div(Add(Mul(a, 2), Mul(b, 4)), 4),
		"b":           Min(b, math.MaxInt64),
		"a+b":         Max(Add(a, b), 1),
		"max(b,a)":    Max(a, b),
		"0":           Sub(Max(a, b), Max(b, a)),
		"a-64*(a/64)": Mod(a, 64),
	} {
		assert.Equal(t, want, got.String())
	}
	assert.Empty(t, guardTexts(s, 4))
}

func TestOnlyWhatIsNotKnownIsGuarded(t *testing.T) {
	s := NewScope()
	past, fresh := s.Symbol("past", AnyExtent, 9, 9), s.Symbol("new", AnyExtent, 3, 3)
	total := s.Symbol("total", AnyExtent, 12, 12)
	scores := Mul(total, fresh)
	assert.False(t, Equal(total, -1))
	assert.False(t, fresh.Is(1))
	assert.True(t, Equal(Add(past, fresh), total))
	assert.Equal(t, "past*new+new*new", scores.String())
	assert.True(t, AtMost(past, total))
	assert.True(t, Less(total, 513))
	assert.True(t, AtMost(fresh, 512))
	assert.False(t, Equal(fresh, 0))
	assert.True(t, Less(0, scores))
	assert.Equal(t, []string{"past+new = total", "past+new <= 512", "new >= 1"}, guardTexts(s, 6))
}

func TestGuardsThatFollowFromOthersAreLeftOut(t *testing.T) {
	s := NewScope()
	n := s.Symbol("n", AnyExtent, 40, 40)
	assert.True(t, AtMost(Min(n, 10), n))
	assert.True(t, AtMost(n, Add(Max(Sub(n, 5), 0), 5)))
	assert.True(t, AtMost(Min(Div(n, 3), 7), Min(n, 9)))
	assert.True(t, AtMost(n, RoundUp(n, 8)))
	assert.True(t, AtMost(2, CeilDiv(n, 2)))
	assert.True(t, AtMost(1, Div(Add(n, 1), 4)))
	assert.True(t, Less(n, Mul(Mul(n, n), 2)))
	assert.True(t, AtMost(Div(n, 4), 24))
	assert.True(t, AtMost(n, Mul(Div(n, 8), 8)))
	assert.Equal(t, []string{"n >= 3", "n <= 99", "8*(n/8) >= n"}, guardTexts(s, 2))
}

func TestAnExtentThatMustBeEvenBecomesAMultiple(t *testing.T) {
	s := NewScope()
	h := s.Symbol("h", AnyExtent, 32, 32)
	half := CeilDiv(h, 2)
	quarter := CeilDiv(half, 2)
	require.True(t, Equal(Mul(quarter, 2), half))
	require.True(t, Equal(Mul(quarter, 4), h))
	assert.True(t, Same(Mul(h, half), Mul(Mul(quarter, quarter), 8)))
	assert.True(t, Same(Div(h, 4), quarter))
	for value := range 40 {
		assert.Equal(t, value%4 == 0, s.Move([]int{value}) == nil, value)
	}
}

// twin is an Int beside the plain arithmetic that it stands for.
type twin struct {
	Int
	plain func(symbols []int) int
}

func randomTwin(r *rand.Rand, pool []twin) twin {
	x, y := pool[r.IntN(len(pool))], pool[r.IntN(len(pool))]
	if constant := r.IntN(9) - 2; r.IntN(2) == 0 {
		y = twin{Of(constant), func([]int) int { return constant }}
	}
	joined := func(result Int, op func(a, b int) int) twin {
		return twin{result, func(symbols []int) int { return op(x.plain(symbols), y.plain(symbols)) }}
	}
	switch choice := r.IntN(7); {
	case choice == 0:
		return joined(Sub(x.Int, y.Int), func(a, b int) int { return a - b })
	case choice == 1 && len(pool) < 9:
		return joined(Mul(x.Int, y.Int), func(a, b int) int { return a * b })
	case choice == 2:
		return joined(Min(x.Int, y.Int), func(a, b int) int { return min(a, b) })
	case choice == 3:
		return joined(Max(x.Int, y.Int), func(a, b int) int { return max(a, b) })
	case choice <= 5 && !Equal(y.Int, 0):
		return joined(Div(x.Int, y.Int), func(a, b int) int { return int(math.Floor(float64(a) / float64(b))) })
	}
	return joined(Add(x.Int, y.Int), func(a, b int) int { return a + b })
}

func (p *Program) run(symbols []int) (values []int) {
	for _, step := range p.Steps {
		switch step.Op {
		case OpConstant:
			values = append(values, step.A)
		case OpSymbol:
			values = append(values, symbols[step.A])
		default:
			values = append(values, step.Op.apply(values[step.A], values[step.B]))
		}
	}
	return values
}

func TestAnswersHoldWhereverTheGuardsPass(t *testing.T) {
	const limit = 7
	passed := 0
	for seed := range uint64(600) {
		r, s := rand.New(rand.NewPCG(seed, 0)), NewScope()
		var pool []twin
		for i := range 3 {
			symbol := s.Symbol("s", Range{0, limit - 1}, r.IntN(limit), 4)
			pool = append(pool, twin{symbol, func(symbols []int) int { return symbols[i] }})
		}
		var claims []func(symbols []int) bool
		for range 14 {
			x, y := randomTwin(r, pool), pool[r.IntN(len(pool))]
			pool = append(pool, x)
			if choice := r.IntN(12); choice == 0 || choice < 6 && x.Example() == y.Example() {
				answer := Equal(x.Int, y.Int)
				claims = append(claims, func(at []int) bool { return answer == (x.plain(at) == y.plain(at)) })
			} else if choice <= 3 {
				answer := Less(x.Int, y.Int)
				claims = append(claims, func(at []int) bool { return answer == (x.plain(at) < y.plain(at)) })
			} else if Same(x.Int, y.Int) {
				claims = append(claims, func(at []int) bool { return x.plain(at) == y.plain(at) })
			} else if NeverMore(x.Int, y.Int) {
				claims = append(claims, func(at []int) bool { return x.plain(at) <= y.plain(at) })
			}
		}
		var program Program
		for _, x := range pool {
			step := program.Add(x.Int)
			claims = append(claims, func(at []int) bool { return program.run(at)[step] == x.plain(at) })
		}
		require.NoError(t, s.Move(s.Example()), "seed %d", seed)
		for point := r.IntN(3); point < limit*limit*limit; point += 3 {
			at := []int{point % limit, point / limit % limit, point / limit / limit}
			if !slices.ContainsFunc(s.Guards(), func(g Guard) bool { return !g.Holds(at) }) {
				passed++
				for i, holds := range claims {
					if !holds(at) {
						t.Fatalf("seed %d: claim %d fails at %v under %v", seed, i, at, s.Guards())
					}
				}
			}
		}
	}
	assert.Greater(t, passed, 8000)
}
