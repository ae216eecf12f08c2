package training_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/training"
)

// noisy measures a known slowdown through 1% noise, with one sample in ten disturbed by up to a half.
type noisy struct {
	toy
	slowdown float64
	random   *rand.Rand
}

func (e noisy) Measure(context.Context, string, advisor.Advisor, advisor.Advisor) (training.Measurement, error) {
	sample := func() float64 {
		if e.random.IntN(10) == 0 {
			return 1 + e.random.Float64()/2
		}
		return math.Exp(e.random.NormFloat64() / 100)
	}
	latency := training.Metric{Name: "latency", Unit: "s", Decisive: true}
	for range 30 {
		latency.A, latency.B = append(latency.A, sample()), append(latency.B, sample()*e.slowdown)
	}
	return training.Measurement{Metrics: []training.Metric{latency}}, nil
}

func TestIntervalsHoldTheirLevelAndFindASmallSlowdown(t *testing.T) {
	for _, modules := range []int{1, 4} {
		rate := func(slowdown float64, verdict training.Verdict) float64 {
			environment, count := noisy{toy{modules: modules}, slowdown, rand.New(rand.NewPCG(1, 1))}, 0
			for range 1000 {
				if compare(t, environment, advisor.Default(), advisor.Default()).Verdict == verdict {
					count++
				}
			}
			return float64(count) / 1000
		}
		require.InDelta(t, 0.95, rate(1, training.NoDifference), 0.025)
		require.Greater(t, rate(1.02, training.Worse), 0.95)
	}
}

// noisyRewards has no Measure. An advisor that peels costs 1+slowdown times as much as one that does not.
type noisyRewards struct {
	toy
	slowdown float64
	noise    func() float64
}

var peeling = advisor.Func(func(*advisor.Query) (int, error) { return 1, nil })

func (e noisyRewards) Run(_ context.Context, _ string, a advisor.Advisor) (training.Result, error) {
	advice, err := a.Advise(&advisor.Query{Schema: peel, Site: "loop", Shared: loopFeatures.Measure(nil, loop{})})
	if err != nil {
		return training.Result{}, err
	}
	advice.Report(advisor.Applied)
	return training.Result{Reward: e.noise() - math.Log1p(e.slowdown*float64(advice.Choice()))}, nil
}

func TestWithoutAMeasurerNoiseIsFoundByRepeating(t *testing.T) {
	var random *rand.Rand
	runs := 0
	for name, noise := range map[string]func() float64{
		"normal":         func() float64 { return random.NormFloat64() / 20 },
		"a coarse clock": func() float64 { return float64(random.IntN(2)) / 20 },
		"disturbed": func() float64 {
			return random.NormFloat64()/50 - float64(random.IntN(10)/9)*random.Float64()
		},
		"drifting": func() float64 { runs++; return random.NormFloat64()/50 + math.Sin(float64(runs)/50) },
	} {
		random = rand.New(rand.NewPCG(2, 2))
		for _, modules := range []int{1, 4} {
			share := func(slowdown float64, verdict training.Verdict) (share float64) {
				for range 400 {
					environment := noisyRewards{toy{modules: modules}, slowdown, noise}
					if compare(t, environment, advisor.Default(), peeling).Verdict == verdict {
						share += 1.0 / 400
					}
				}
				return share
			}
			require.Greater(t, share(0, training.NoDifference), 0.92, "%s, %d modules", name, modules)
			require.Greater(t, share(0.05, training.Worse), 0.9, "%s, %d modules", name, modules)
		}
	}
}

// paired credits each loop's two decisions together.
type paired struct{ toy }

func (e paired) Run(ctx context.Context, module string, a advisor.Advisor) (training.Result, error) {
	result, err := e.toy.Run(ctx, module, a)
	for i := range result.Credits {
		name := result.Credits[i].Sites[0].Name
		result.Credits[i].Sites = []training.Site{{Kind: "peel", Name: name}, {Kind: "unroll", Name: name}}
	}
	return result, err
}

func TestDifferencesThatActedTogetherAreOneGroup(t *testing.T) {
	together := 0
	for _, module := range compare(t, paired{toy{modules: 8, credits: true}}, advisor.Default(), optimum).Modules {
		for i, x := range module.Differences {
			for _, y := range module.Differences[:i] {
				require.Equal(t, x.Site == y.Site, x.Group == y.Group)
				if x.Site == y.Site {
					together++
				}
			}
		}
	}
	require.Positive(t, together)
}

func TestReportsSayWhatDifferedAndWhatItCost(t *testing.T) {
	comparison := compare(t, toy{modules: 2, credits: true}, advisor.Default(), optimum)
	require.Equal(t, training.Better, comparison.Verdict)
	module, cost := comparison.Modules[0], 0.0
	for _, difference := range module.Differences {
		cost += *difference.Cost
	}
	require.InDelta(t, module.Ratios[0].Ratio-1, cost, 1e-12)
	require.Equal(t, module.Ratios[0].Low, module.Ratios[0].High, "rewards that never vary are exact")
	require.Contains(t, comparison.String(), "Verdict: second is better than first (cost -")

	var parsed struct {
		Cost struct{ Ratio, Low, High float64 }
	}
	text, err := json.Marshal(comparison)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &parsed))
	require.Equal(t, comparison.Overall[0].High, parsed.Cost.High)

	var page strings.Builder
	comparison.Modules[0].Module = "<script>"
	require.NoError(t, comparison.WriteHTML(&page))
	require.Contains(t, page.String(), "&lt;script&gt;")
	require.NotRegexp(t, "<script|src=|href=|ZgotmplZ", page.String())
}

func TestAModuleThatOnlyBBreaksIsARegression(t *testing.T) {
	asked := 0
	failsOnce := advisor.Func(func(q *advisor.Query) (int, error) {
		if asked++; asked == 1 {
			return 0, errors.New("no answer")
		}
		return q.Default, nil
	})
	comparison := compare(t, toy{modules: 2}, advisor.Default(), failsOnce)
	require.Equal(t, training.Worse, comparison.Verdict)
	require.Contains(t, comparison.String(), "failed: no answer")
	withFailure := compare(t, toy{modules: 2, broken: "m0"}, advisor.Default(), advisor.Default())
	require.Equal(t, training.NoDifference, withFailure.Verdict)
}

// uneven has exact costs. B's is A's times a factor that is drawn for each module.
type uneven struct {
	toy
	summed bool
	factor func() float64
	random *rand.Rand
}

func (e uneven) Measure(context.Context, string, advisor.Advisor, advisor.Advisor) (training.Measurement, error) {
	size := 100 + 100*e.random.Float64()
	return training.Measurement{Metrics: []training.Metric{
		{Name: "size", A: []float64{size}, B: []float64{size * e.factor()}, Decisive: true, Summed: e.summed},
	}}, nil
}

func TestTheIntervalOverModulesCoversWhatOtherModulesWouldGive(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	factor := func() float64 { return 0.9 * math.Exp(random.NormFloat64()/10) }
	for i, truth := range []float64{0.9, 0.9 * math.Exp(0.1*0.1/2)} { // the geometric mean, and the mean
		summed := i == 1
		for _, modules := range []int{5, 30} {
			covered := 0.0
			for range 1000 {
				environment := uneven{toy{modules: modules}, summed, factor, random}
				size := compare(t, environment, advisor.Default(), advisor.Default()).Overall[0]
				require.Equal(t, size.Low, size.High, "nothing here is noisy")
				if size.OverModules.Low < truth && truth < size.OverModules.High {
					covered += 1.0 / 1000
				}
			}
			require.InDelta(t, 0.95, covered, 0.025, "summed %v, %d modules", summed, modules)
		}
	}
}

func TestAGainOnOneModuleIsNoVerdictOnOthers(t *testing.T) {
	reports := func(modules int) (training.Verdict, []string) {
		next := 0.5
		factor := func() (f float64) { f, next = next, 1; return f }
		environment := uneven{toy{modules: modules}, false, factor, rand.New(rand.NewPCG(4, 4))}
		comparison := compare(t, environment, advisor.Default(), advisor.Default())
		var page strings.Builder
		require.NoError(t, comparison.WriteHTML(&page))
		object, err := json.Marshal(comparison)
		require.NoError(t, err)
		return comparison.Verdict, []string{comparison.String(), page.String(), string(object)}
	}
	verdict, texts := reports(6)
	require.Equal(t, training.NoDifference, verdict)
	for i, interval := range []string{"[0.662, 1.199]", "[0.662, 1.199]", `"over_modules":{"low":0.66`} {
		require.Contains(t, texts[i], interval)
		require.Contains(t, texts[i], "size is better, but too unevenly")
	}
	verdict, texts = reports(4)
	require.Equal(t, training.Better, verdict)
	for _, text := range texts {
		require.Contains(t, text, "Too few modules (4, and it takes 5)")
	}
}

// kindred has families of eight modules, which all share the factor of B's cost.
type kindred struct{ uneven }

func (e kindred) Describe() training.Description {
	description := e.uneven.Describe()
	for i := range description.Modules {
		description.Modules[i].Family = string(rune('a' + i/8))
	}
	return description
}

func TestModulesOfOneFamilyAreNotCountedAsIndependent(t *testing.T) {
	random, drawn, shared := rand.New(rand.NewPCG(5, 5)), 0, 0.0
	factor := func() float64 {
		if drawn++; drawn%8 == 1 {
			shared = math.Exp(random.NormFloat64() / 10)
		}
		return shared
	}
	wrong := 0
	for range 400 {
		environment := kindred{uneven{toy{modules: 48}, false, factor, random}}
		comparison := compare(t, environment, advisor.Default(), advisor.Default())
		require.Equal(t, 6, comparison.Overall[0].OverModules.Families)
		if comparison.Verdict != training.NoDifference {
			wrong++
		}
	}
	require.InDelta(t, 20, wrong, 12)
}
