package training_test

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/modelrunner"
	"github.com/nnc/nnc/training"
)

// toy is a compiler of loops whose optimum is known: peel the hot loops, and unroll by the factor that
// wastes least. Its heuristic goes by other features, and is often wrong.
type toy struct {
	first, modules int
	credits, parts bool
	fast           bool
	families       int    // that the modules are dealt out among, if any
	broken         string // a module that fails
}

type loop struct {
	hot          bool
	trips, depth int
	factor       int
}

func (l loop) waste() float64 { return float64((l.trips*7+l.factor*l.depth*3)%4) / 4 }

var (
	loopFeatures = features.Table[loop]{
		features.Bool("hot", "", func(l loop) bool { return l.hot }),
		features.Int("trips", "", func(l loop) int { return l.trips }),
		features.Int("depth", "", func(l loop) int { return l.depth }),
	}
	factorFeatures = features.Table[loop]{
		features.Int("factor", "", func(l loop) int { return l.factor }),
		features.Float("waste", "", loop.waste),
	}
	peel = &features.Schema{
		Kind: "peel", Version: 1, Choices: []string{"keep", "peel"}, Shared: loopFeatures.Features(),
	}
	unroll = &features.Schema{
		Kind: "unroll", Version: 1, Width: 4, Shared: loopFeatures.Features(), PerOption: factorFeatures.Features(),
	}
	schemas = []*features.Schema{peel, unroll}

	optimum = advisor.Func(func(q *advisor.Query) (best int, _ error) {
		if q.Schema == peel {
			return int(q.Shared[0]), nil
		}
		for i, option := range q.Options {
			if option[1] < q.Options[best][1] {
				best = i
			}
		}
		return best, nil
	})
)

const loopsPerModule = 4

func (e toy) Describe() training.Description {
	description := training.Description{
		Compiler: "toy", Objective: "speed", Schemas: schemas, Credits: e.credits, Parts: e.parts, Fast: e.fast,
	}
	for i := range e.modules {
		module := training.Module{Name: fmt.Sprint("m", e.first+i)}
		if e.families > 0 {
			module.Family = fmt.Sprint("f", i%e.families)
		}
		description.Modules = append(description.Modules, module)
	}
	return description
}

func (e toy) Run(_ context.Context, module string, a advisor.Advisor) (result training.Result, _ error) {
	if module == e.broken {
		return result, errors.New("it crashed")
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(module))
	random := rand.New(rand.NewPCG(hash.Sum64(), 0))
	for i := range loopsPerModule {
		l := loop{hot: random.IntN(2) == 0, trips: 1 + random.IntN(40), depth: 1 + random.IntN(3)}
		peeling := &advisor.Query{Schema: peel, Site: fmt.Sprint("loop", i), Shared: loopFeatures.Measure(nil, l)}
		if l.trips < 12 && l.depth > 1 {
			peeling.Default = 1
		}
		unrolling := &advisor.Query{Schema: unroll, Site: peeling.Site, Shared: peeling.Shared, Default: l.depth - 1}
		for l.factor = 1; l.factor <= 3; l.factor++ {
			advisor.AddOption(unrolling, fmt.Sprint("by", l.factor), factorFeatures, l)
		}
		for _, q := range []*advisor.Query{peeling, unrolling} {
			advice, err := a.Advise(q)
			if err != nil {
				return result, err
			}
			advice.Report(advisor.Applied)
			reward := (toyCost(q, q.Default) - toyCost(q, advice.Choice())) / 16
			result.Reward += reward
			if e.credits {
				sites := []training.Site{{Kind: q.Schema.Kind, Name: q.Site}}
				result.Credits = append(result.Credits, training.Credit{Sites: sites, Reward: reward})
			}
			if e.parts {
				site := training.Site{Kind: q.Schema.Kind, Name: q.Site}
				result.Parts = append(result.Parts, training.Part{
					Name: fmt.Sprint(site), Cost: (1 + toyCost(q, advice.Choice())) / 16, Sites: []training.Site{site},
				})
			}
		}
	}
	return result, nil
}

func toyCost(q *advisor.Query, choice int) float64 {
	if q.Schema == peel {
		return math.Abs(float64(choice)-q.Shared[0]) / 2
	}
	return q.Options[choice][1]
}

var heldOut = toy{first: 1000, modules: 100}

func load(t *testing.T, dir string) advisor.Advisor {
	t.Helper()
	policy, err := modelrunner.Load(dir)
	require.NoError(t, err)
	trained, err := advisor.NewTrained(policy, schemas)
	require.NoError(t, err)
	return trained
}

func compare(t *testing.T, environment training.Environment, a, b advisor.Advisor) *training.Comparison {
	t.Helper()
	first := training.Contender{Name: "first", Advisor: a}
	second := training.Contender{Name: "second", Advisor: b}
	comparison, err := training.Compare(t.Context(), environment, first, second, training.CompareOptions{})
	require.NoError(t, err)
	return comparison
}

// progress places an advisor on held-out modules between the heuristic, 0, and the optimum, 1.
func progress(t *testing.T, a advisor.Advisor) float64 {
	t.Helper()
	gain := func(a advisor.Advisor) float64 {
		return math.Log(compare(t, heldOut, advisor.Default(), a).Overall[0].Ratio)
	}
	return gain(a) / gain(optimum)
}
