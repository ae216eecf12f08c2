package advisor_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
)

type loop struct{ trips, factor int }

var (
	loopFeatures = features.Table[loop]{
		features.Int("trips", "iterations of the loop", func(l loop) int { return l.trips }),
	}
	factorFeatures = features.Table[loop]{
		features.Bool("divides", "the factor leaves no remainder", func(l loop) bool { return l.trips%l.factor == 0 }),
		features.Float("share", "factor over trips",
			func(l loop) float64 { return float64(l.factor) / float64(l.trips) }),
	}
	unroll = &features.Schema{
		Kind: "unroll", Version: 1, Width: 4, Shared: loopFeatures.Features(), PerOption: factorFeatures.Features(),
	}
	peel = &features.Schema{
		Kind: "peel", Version: 1, Choices: []string{"keep", "peel"}, Shared: loopFeatures.Features(),
	}
)

func fillUnroll(q *advisor.Query, site string, trips int) *advisor.Query {
	q.Schema, q.Context, q.Site, q.Default = unroll, "program", site, 1
	q.Shared = loopFeatures.Measure(q.Shared, loop{trips: trips})
	q.Options, q.Names = q.Options[:0], q.Names[:0]
	for i, name := range []string{"by1", "by2", "by4"} {
		advisor.AddOption(q, name, factorFeatures, loop{trips, 1 << i})
	}
	return q
}

func decide(t *testing.T, a advisor.Advisor, q *advisor.Query) int {
	t.Helper()
	advice, err := a.Advise(q)
	require.NoError(t, err)
	advice.Report(advisor.Applied)
	return advice.Choice()
}

func TestAReusedQueryAllocatesNothing(t *testing.T) {
	q, heuristic := &advisor.Query{}, advisor.Default()
	require.Zero(t, testing.AllocsPerRun(10, func() {
		advice, _ := heuristic.Advise(fillUnroll(q, "loop", 6))
		advice.Report(advisor.Applied)
	}))
	require.Equal(t, features.Values{0, float64(float32(4.0 / 6))}, q.Options[2])
}

func TestOutcomeIsReportedExactlyOnce(t *testing.T) {
	q := fillUnroll(&advisor.Query{}, "loop", 6)
	advice, err := advisor.Default().Advise(q)
	require.NoError(t, err)
	var heard []advisor.Outcome
	advice.OnReport(func(o advisor.Outcome) { heard = append(heard, o) })
	require.Panics(t, func() { _, _ = advisor.Default().Advise(q) })
	advice.Report(advisor.Failed)
	require.Panics(t, func() { advice.Report(advisor.Applied) })
	require.Equal(t, []advisor.Outcome{advisor.Failed}, heard)
}

func TestAnIllegalChoiceIsAnError(t *testing.T) {
	for _, choice := range []int{-1, 3} {
		fixed := advisor.Func(func(*advisor.Query) (int, error) { return choice, nil })
		_, err := fixed.Advise(fillUnroll(&advisor.Query{}, "loop", 6))
		require.ErrorContains(t, err, `unroll decision at "loop": the policy chose option`)
	}
}

func TestRandomIsSeededAndReachesEveryOption(t *testing.T) {
	seen := map[int]bool{}
	for i := range 40 {
		q := fillUnroll(&advisor.Query{}, fmt.Sprint("loop", i), 6)
		choice := decide(t, advisor.Random(7), q)
		require.Equal(t, choice, decide(t, advisor.Random(7), q))
		seen[choice] = true
	}
	require.Len(t, seen, 3)
	require.Less(t, decide(t, advisor.Random(7), &advisor.Query{Schema: peel, Shared: features.Values{3}}), 2)
}
