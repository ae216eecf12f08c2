package env

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/compiler/internal/tools/stopwatch"
	"github.com/nnc/nnc/internal/memo"
	"github.com/nnc/nnc/training"
)

const tiny = "zoo:lenet"

func open(t *testing.T, options Options) *Environment {
	t.Helper()
	options.Threads = []int{1}
	e, err := New(t.Context(), []training.Module{{Name: tiny}}, options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	return e
}

// flipping departs from the heuristic at the first site of a kind, and tells which that was.
func flipping(kind string, flipped *training.Site) advisor.Advisor {
	return advisor.Func(func(q *advisor.Query) (int, error) {
		if q.Schema.Kind != kind || flipped.Name != "" && flipped.Name != q.Site {
			return q.Default, nil
		}
		*flipped = training.Site{Kind: kind, Name: q.Site}
		return (q.Default + 1) % len(q.Choices()), nil
	})
}

func TestTheHeuristicEarnsExactlyZeroAndBuildsNothing(t *testing.T) {
	cache := t.TempDir()
	result, err := open(t, Options{CacheDir: cache}).Run(t.Context(), tiny, advisor.Default())
	require.NoError(t, err)
	require.Zero(t, result)
	require.Empty(t, filesEndingIn(t, cache, ".o"))
}

func TestModelsAreDealtOutAmongTargetsThatRunHere(t *testing.T) {
	e := open(t, Options{Targets: []string{"native", "portable"}})
	require.Contains(t, strings.Split(e.Describe().InstructionSet, ","), "portable")
	dealt := map[string]bool{}
	for member := range 16 {
		dealt[e.machineFor(fmt.Sprint("zoo:residual-", member)).targetName] = true
	}
	require.Len(t, dealt, 2)
	_, err := New(t.Context(), nil, Options{Targets: []string{"avx2", "neon"}})
	require.ErrorContains(t, err, "cannot be timed")
}

func TestADepartureIsCreditedToItsSiteAndThenLookedUp(t *testing.T) {
	for _, objective := range []string{"speed", "size"} {
		var site training.Site
		first, err := open(t, Options{Objective: objective}).Run(t.Context(), tiny, flipping("fusion", &site))
		require.NoError(t, err)
		require.Len(t, first.Credits, 1)
		require.Contains(t, first.Credits[0].Sites, site)
		if objective == "speed" {
			require.InDelta(t, 1-math.Exp(-first.Reward), first.Credits[0].Reward, 1e-12)
		} else {
			require.NotZero(t, first.Reward, "another kernel has another size")
		}
		again, err := open(t, Options{Objective: objective}).Run(t.Context(), tiny, flipping("fusion", &site))
		require.NoError(t, err)
		require.Equal(t, first, again)
	}
}

type rememberedKeys map[string]bool

func (rememberedKeys) Recall(context.Context, string) ([]byte, bool)      { return nil, false }
func (r rememberedKeys) Remember(_ context.Context, key string, _ []byte) { r[key] = true }

func TestATimingIsTakenAgainAfterADay(t *testing.T) {
	var site training.Site
	e, timed, day := open(t, Options{CacheDir: t.TempDir()}), rememberedKeys{}, time.Unix(1e9, 0)
	run := func(now time.Time) int {
		e.now = func() time.Time { return now }
		clear(timed)
		_, err := e.Run(memo.With(t.Context(), timed), tiny, flipping("fusion", &site))
		require.NoError(t, err)
		return len(timed)
	}
	require.Positive(t, run(day))
	require.Zero(t, run(day))
	require.Positive(t, run(day.Add(timingLife)))
}

func TestPairsOfOneBlockCountAsOneSample(t *testing.T) {
	weigh := func(seconds ...time.Duration) float64 {
		var blocks [][]stopwatch.Pair
		for _, second := range seconds {
			blocks = append(blocks, slices.Repeat([]stopwatch.Pair{{{1000}, {second}}}, 50))
		}
		r := &region{calls: [2][]int{{0}, {0}}}
		weighLatency([]*region{r}, blocks)
		return r.latency
	}
	require.Zero(t, weigh(900, 1080, 920, 1040), "the blocks disagree, however many pairs each has")
	require.InDelta(t, -0.1, weigh(900, 902, 898, 900), 0.005)
}

func TestAKernelThatIsWrongCrashesOrHangsFailsItsMeasurement(t *testing.T) {
	e := open(t, Options{})
	m, err := e.acquire(t.Context(), tiny)
	require.NoError(t, err)
	defer func() { require.NoError(t, e.models.release(m)) }()
	for name, c := range map[string]struct{ body, message string }{
		"nnc_wrong": {"*(float *)args[0] = 1e6f;", "wrong results"},
		"nnc_crash": {"__builtin_trap();", "crashed"},
		"nnc_fault": {"return 1;", "out of range"},
		"nnc_hang":  {"for (;;) __asm__ volatile(\"\");", "ran for more than"},
	} {
		broken, err := e.lower(t.Context(), m, decide.Speed, nil)
		require.NoError(t, err)
		calls := broken.Calls()
		source := "#include \"nnc.h\"\nNNC_KERNEL(" + name + ") { " + c.body + " return 0; }\n"
		calls[len(calls)-1].Kernel = &instr.Kernel{Name: name, Source: source}
		request := stopwatch.Request{Blocks: 1, Pairs: 1}
		if name == "nnc_hang" {
			request.Limit = time.Second / 4
		}
		_, _, err = e.race(t.Context(), m, [2]*driver.Lowered{m.heuristic, broken}, request)
		require.ErrorContains(t, err, c.message)
	}
}

func TestMeasureGivesEveryMetric(t *testing.T) {
	var site training.Site
	measurement, err := open(t, Options{}).Measure(t.Context(), tiny, advisor.Default(), flipping("fusion", &site))
	require.NoError(t, err)
	var names []string
	for _, metric := range measurement.Metrics {
		names = append(names, metric.Name)
		require.Positive(t, slices.Min(slices.Concat(metric.A, metric.B)), metric.Name)
	}
	require.Equal(t, []string{"latency", "code_size", "shipped_size", "arena", "compile_time"}, names)
	require.NotEqual(t, measurement.Metrics[1].A, measurement.Metrics[1].B)
	require.Contains(t, measurement.Credits[0].Sites, site)
}

// program reads calls written as "KERNEL NODE,NODE SITE,SITE", and has the given sites depart.
func program(departures []string, calls ...string) *driver.Lowered {
	lowered := &driver.Lowered{Program: &instr.Program{}}
	for _, call := range calls {
		fields := strings.Fields(call)
		lowered.Body = append(lowered.Body, &instr.Call{
			Kernel: &instr.Kernel{Name: fields[0]}, Sources: strings.Split(fields[1], ","),
			Sites: strings.Split(fields[2], ","),
		})
	}
	for _, id := range departures {
		kind, site, _ := strings.Cut(id, ":")
		lowered.Decisions = append(lowered.Decisions, decide.Decision{
			Kind: kind, Site: site, Choice: "other", Default: "usual",
		})
	}
	return lowered
}

func TestRegionsJoinSplitCallsAndKnockOnChangesFollowTheirCause(t *testing.T) {
	c := change(regionsOf([2]*driver.Lowered{
		program(nil, "same a schedule:a", "fused b,c fusion:b", "before d schedule:d"),
		program([]string{"fusion:b"}, "same a schedule:a", "left b fusion:b", "right c fusion:b", "after d schedule:d"),
	}))
	require.Len(t, c, 3)
	require.False(t, c[0].changed())
	require.Equal(t, [2][]int{{1}, {1, 2}}, c[1].calls)
	c[1].latency, c[2].latency = 0.25, -0.125
	credits := []training.Credit{{Sites: []training.Site{{Kind: "fusion", Name: "b"}}, Reward: -0.125}}
	require.Equal(t, credits, c.credits(false))
	c[1].bytes, c[2].bytes = -250, -125
	require.Equal(t, 0.375, c.savings(true, 1000)[0].Reward, "with no price for latency")
	require.Contains(t, c.savings(true, 1000)[0].Sites, training.Site{Kind: "schedule", Name: "d"})
}

func filesEndingIn(t *testing.T, dir, suffix string) (paths []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}
