package passes

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

func timesOne() *graph.Graph {
	b := sketch{graph.NewBuilder("", nil)}
	return b.Finish(list(b.Apply(graph.Exp, b.with(graph.Mul, b.input(3), 1))), nil)
}

func TestObserverSeesEachPassThatIsNotSkipped(t *testing.T) {
	var seen []string
	c := testConfig()
	c.Skip = []string{"simplify"}
	c.Observe = func(r Report) error {
		seen = append(seen, r.Pass)
		require.Contains(t, r.Graph.String(), "mul(")
		require.Contains(t, r.Function.Name(), "passes.")
		return nil
	}
	require.NoError(t, Optimize(t.Context(), timesOne(), c))
	var want []string
	for _, p := range passes {
		if p.name != "simplify" {
			want = append(want, p.name)
		}
	}
	require.Equal(t, want, seen)
}

func TestOptimizeStops(t *testing.T) {
	c := testConfig()
	c.Skip = []string{"simplfy"}
	require.ErrorContains(t, Optimize(t.Context(), timesOne(), c), `cannot skip pass "simplfy"`)

	c = testConfig()
	c.Observe = func(Report) error { return errors.New("disk full") }
	require.EqualError(t, Optimize(t.Context(), timesOne(), c), "pass "+passes[0].name+": disk full")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, Optimize(ctx, timesOne(), testConfig()), context.Canceled)
}

func TestDriverCatchesFaultyPasses(t *testing.T) {
	c := testConfig()
	reverse := pass{name: "reverse", run: func(_ *Config, g *graph.Graph) error {
		slices.Reverse(g.Nodes)
		return nil
	}}
	require.ErrorContains(t, reverse.apply(t.Context(), &c, timesOne()), "left a broken graph")

	crash := pass{name: "crash", run: func(*Config, *graph.Graph) error { panic("oops") }}
	require.PanicsWithValue(t, "pass crash: oops", func() { _ = crash.apply(t.Context(), &c, timesOne()) })
}

func TestCheckOrder(t *testing.T) {
	table := []pass{{name: "a"}, {name: "b"}}
	require.NoError(t, checkOrder(table, []constraint{{"a", "b", ""}}))
	require.EqualError(t, checkOrder(table, []constraint{{"b", "a", "why"}}), "pass b must come before a: why")
	require.Error(t, checkOrder(table, []constraint{{"gone", "b", ""}}))
	require.Error(t, checkOrder(append(table, pass{name: "a"}), nil))
}
