package difftest

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
	"github.com/nnc/nnc/compiler/internal/test/randgraph"
	"github.com/nnc/nnc/internal/testenv"
)

const pointsForEachGraph = 6

// share counts the shapes that graphs take, and those of them that their plans serve.
type share struct{ taken, served atomic.Int64 }

func (s *share) add(isServed bool) {
	if s.taken.Add(1); isServed {
		s.served.Add(1)
	}
}

// check says nothing of a few shapes, as when one graph is repeated.
func (s *share) check(t *testing.T, which string, least float64) {
	taken, served := s.taken.Load(), s.served.Load()
	t.Logf("the guards allow %d of %d shapes %s", served, taken, which)
	if taken >= 30 {
		assert.GreaterOrEqual(t, float64(served)/float64(taken), least, "shapes %s", which)
	}
}

// coverage keeps guards honest: a plan that served only its example would pass every comparison.
type coverage struct{ withZero, withOne, others share }

// newCoverage checks the shares when the test and its subtests have ended.
func newCoverage(t *testing.T, leastWithZero float64) *coverage {
	c := &coverage{}
	t.Cleanup(func() {
		c.withZero.check(t, "with a 0", leastWithZero)
		c.withOne.check(t, "with a 1", 0.8)
		c.others.check(t, "with neither", 0.8)
	})
	return c
}

// eachPoint visits the example, and the other points that pass the guards so far.
func (v *coverage) eachPoint(t *testing.T, c *randgraph.OpenCase, visit func(point []int, fixed *randgraph.Case)) {
	visit(c.Scope.Example(), c.Case)
	for _, point := range c.Points {
		isAllowed := c.Allows(point)
		switch {
		case slices.Contains(point, 0):
			v.withZero.add(isAllowed)
		case slices.Contains(point, 1):
			v.withOne.add(isAllowed)
		default:
			v.others.add(isAllowed)
		}
		if !isAllowed {
			t.Logf("%v does not pass %v", point, c.Scope.Guards())
			continue
		}
		fixed, err := c.At(t.Context(), point)
		require.NoError(t, err, "at %v", point)
		if fixed != nil {
			visit(point, fixed)
		}
	}
}

func TestPassesKeepResultsAtEveryOpenShape(t *testing.T) {
	covered := newCoverage(t, 0.8)
	eachCase(t, testenv.Pick[uint64](8, 60), func(t *testing.T, family randgraph.Family, seed uint64) {
		machine, err := target.Parse([]string{"avx2", "avx512", "neon", "portable"}[seed/8%4])
		require.NoError(t, err)
		c, decider := family.GenerateOpen(seed, pointsForEachGraph), decide.New(settings(family, seed, machine))
		source := c.Graph.String()
		require.NoError(t, passes.Optimize(t.Context(), c.Graph, passes.Config{Decider: decider}), source)
		covered.eachPoint(t, c, func(point []int, fixed *randgraph.Case) {
			story := fmt.Sprintf("at %v\n%s\nbecame\n%s", point, source, c.Graph)
			optimized, err := c.Graph.At(point)
			require.NoError(t, err, story)
			got, err := interp.Run(t.Context(), optimized, fixed.Inputs)
			require.NoError(t, err, story)
			require.NoError(t, fixed.Check(got), story)
		})
	})
}
