package advisor_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/savedmodel"
	"github.com/nnc/nnc/logger"
	"github.com/nnc/nnc/modelrunner"
)

var schemas = []*features.Schema{unroll, peel}

func loadPolicy(
	t *testing.T, info modelrunner.Info, build func(*savedmodel.Builder) (decision string),
) *modelrunner.Policy {
	b, dir := &savedmodel.Builder{}, t.TempDir()
	b.Output("unroll", build(b), features.Spec{Name: "unroll_decision", Type: features.Int64, Shape: []int{1}})
	require.NoError(t, b.Write(dir, info))
	policy, err := modelrunner.Load(dir)
	require.NoError(t, err)
	return policy
}

// largestDivisor picks the largest factor that leaves no remainder.
func largestDivisor(b *savedmodel.Builder) string {
	share := b.Input("unroll", features.Spec{Name: "share", Type: features.Float32, Shape: []int{-1, 4}})
	divides := b.Input("unroll", features.Spec{Name: "divides", Type: features.Float32, Shape: []int{-1, -1}})
	score := b.Op("score", "Mul", nil, share, divides)
	return b.Op("best", "ArgMax", nil, score, b.Const("axis", features.Int32, nil, 1))
}

func TestDevelopmentModeLogsTheHeuristicOrAPolicy(t *testing.T) {
	trained, err := advisor.NewTrained(loadPolicy(t, modelrunner.Info{}, largestDivisor), schemas)
	require.NoError(t, err)
	for _, c := range []struct {
		inner advisor.Advisor
		logs  string
		want  []int
	}{{advisor.Default(), t.TempDir(), []int{1, 1, 1}}, {trained, t.TempDir(), []int{2, 1, 0}}} {
		development, err := advisor.NewDevelopment(c.inner, c.logs, schemas)
		require.NoError(t, err)
		trips, q := []int{8, 6, 7}, &advisor.Query{}
		for i, want := range c.want {
			advice, err := development.Advise(fillUnroll(q, "loop", trips[i]))
			require.NoError(t, err)
			require.Equal(t, want, advice.Choice())
			advice.Report(advisor.Outcome(i))
		}
		query := &advisor.Query{Schema: peel, Shared: features.Values{3}, Default: 1}
		require.Equal(t, 1, decide(t, development, query))
		require.NoError(t, development.Close())
		log, err := logger.Read(filepath.Join(c.logs, "unroll.log"))
		require.NoError(t, err)
		require.Len(t, log.Records, 3)
		for i, record := range log.Records {
			recalled, choice, err := advisor.Recall(log.Header, record)
			require.NoError(t, err)
			require.Equal(t, fillUnroll(&advisor.Query{}, "loop", trips[i]), recalled)
			require.Equal(t, c.want[i], choice)
			require.Equal(t, features.Values{1, 1, 1, 0}, record.Values[log.Header.Index("mask")])
			require.Equal(t, features.Values{float64(i)}, record.Values[log.Header.Index("unroll_outcome")])
		}
	}
	_, err = advisor.NewDevelopment(advisor.Default(), "", schemas)
	require.Error(t, err)
}

func TestDecisionsOutliveAFailureToLogThem(t *testing.T) {
	dir := t.TempDir()
	development, err := advisor.NewDevelopment(advisor.Default(), dir, schemas)
	require.NoError(t, err)
	decide(t, development, fillUnroll(&advisor.Query{}, "loop", 8))
	require.NoError(t, os.RemoveAll(dir))
	require.Error(t, development.Close())

	require.NoError(t, os.Mkdir(dir, 0o777))
	require.NoError(t, development.Close())
	log, err := logger.Read(filepath.Join(dir, "unroll.log"))
	require.NoError(t, err)
	require.Len(t, log.Records, 1)
}

func TestAPolicyIsRefusedIfItsChoicesWereRenumbered(t *testing.T) {
	now := []*features.Schema{{Kind: "unroll", Choices: []string{"none", "half", "whole"}}}
	trainedWith := func(choices ...string) error {
		info := modelrunner.Info{Schemas: []*features.Schema{{Kind: "unroll", Choices: choices}}}
		one := func(b *savedmodel.Builder) string { return b.Const("one", features.Int64, []int{1}, 1) }
		_, err := advisor.NewTrained(loadPolicy(t, info, one), now)
		return err
	}
	require.NoError(t, trainedWith("none", "half"))
	require.ErrorContains(t, trainedWith("none", "whole"), `was trained to choose among ["none" "whole"]`)
}

func TestAllThatIsWrongWithAPolicyIsListed(t *testing.T) {
	_, err := advisor.NewTrained(loadPolicy(t, modelrunner.Info{}, func(b *savedmodel.Builder) string {
		b.Input("unroll", features.Spec{Name: "trip", Type: features.Int64, Shape: []int{1}})
		b.Input("unroll", features.Spec{Name: "share", Type: features.Int64, Shape: []int{1, 4}})
		divides := b.Input("unroll", features.Spec{Name: "divides", Type: features.Int64, Shape: []int{1, 3}})
		return b.Op("top", "TopKV2", nil, b.Op("sum", "Cumsum", nil, divides))
	}), schemas)
	for _, problem := range []string{
		`no feature "trip"; did you mean "trips"`, `"share" has type int64_t`,
		`"divides" has shape [1 3]`, "Cumsum, TopKV2", "-runner=tensorflow",
	} {
		require.ErrorContains(t, err, problem)
	}
	_, err = advisor.NewTrained(loadPolicy(t, modelrunner.Info{}, largestDivisor), []*features.Schema{peel})
	require.ErrorContains(t, err, "takes none of this compiler's decisions")
}

func TestAPolicyThatPicksPaddingIsAnError(t *testing.T) {
	trained, err := advisor.NewTrained(loadPolicy(t, modelrunner.Info{}, func(b *savedmodel.Builder) string {
		return b.Const("three", features.Int64, []int{1}, 3)
	}), schemas)
	require.NoError(t, err)
	_, err = trained.Advise(fillUnroll(&advisor.Query{}, "loop", 8))
	require.ErrorContains(t, err, "chose option 3, but only 0 to 2 are legal")
}

func TestReleaseModeKeepsToItsInstructionSetAndDoesNotAllocate(t *testing.T) {
	policy, q := loadPolicy(t, modelrunner.Info{InstructionSet: "avx2,avx512"}, largestDivisor), &advisor.Query{}
	for instructionSet, want := range map[string]int{
		"avx2": 2, "avx512": 2, "avx2,avx512": 2, "neon": 1, "avx": 1, "avx2,neon": 1,
	} {
		release, err := advisor.Release(policy, instructionSet, schemas)
		require.NoError(t, err)
		require.Equal(t, want, decide(t, release, fillUnroll(q, "loop", 8)))
		require.Zero(t, testing.AllocsPerRun(10, func() {
			advice, _ := release.Advise(fillUnroll(q, "loop", 8))
			advice.Report(advisor.Applied)
		}))
	}
}

func TestReleaseModeLeavesSitesOutsideItsTrainingToTheHeuristicAndSaysSoOnce(t *testing.T) {
	const heuristic, policy = 1, 2
	for name, c := range map[string]struct {
		domain modelrunner.Domain
		traits []string
		want   int
		reason string
	}{
		"at the edge": {domain: modelrunner.Domain{Ranges: map[string][2]float64{"trips": {2, 8}}}, want: policy},
		"above":       {modelrunner.Domain{Ranges: map[string][2]float64{"trips": {2, 7}}}, nil, heuristic, "2 to 7"},
		"below":       {modelrunner.Domain{Ranges: map[string][2]float64{"trips": {9, 9}}}, nil, heuristic, "only 9"},
		"new option": {
			modelrunner.Domain{Ranges: map[string][2]float64{"divides": {0, 0}}}, nil, heuristic, "divides is 1",
		},
		"a new trait": {modelrunner.Domain{Traits: []string{"exits"}}, []string{"calls"}, heuristic, "has calls"},
		"a met trait": {domain: modelrunner.Domain{Traits: []string{"calls"}}, traits: []string{"calls"}, want: policy},
	} {
		t.Run(name, func(t *testing.T) {
			var said strings.Builder
			defer slog.SetDefault(slog.Default())
			slog.SetDefault(slog.New(slog.NewTextHandler(&said, nil)))
			info := modelrunner.Info{Domains: map[string]modelrunner.Domain{"unroll": c.domain}}
			release, err := advisor.Release(loadPolicy(t, info, largestDivisor), "", schemas)
			require.NoError(t, err)
			q := &advisor.Query{Traits: c.traits}
			require.Equal(t, c.want, decide(t, release, fillUnroll(q, "loop", 8)))
			require.Zero(t, testing.AllocsPerRun(10, func() {
				advice, _ := release.Advise(fillUnroll(q, "loop", 8))
				advice.Report(advisor.Applied)
			}))
			require.Contains(t, said.String(), c.reason)
			require.Equal(t, policy-c.want, strings.Count(said.String(), "\n"))
		})
	}
}

func TestReplayFollowsNamesAndNotPositions(t *testing.T) {
	recorder := advisor.NewRecorder(advisor.Func(func(*advisor.Query) (int, error) { return 2, nil }))
	path := filepath.Join(t.TempDir(), "replay.json")
	decide(t, recorder, fillUnroll(&advisor.Query{}, "loop", 8))
	require.NoError(t, advisor.WriteReplay(path, recorder.Decisions()))
	for _, path := range []string{path, "testdata/v1.replay.json"} {
		decisions, err := advisor.ReadReplay(path)
		require.NoError(t, err)
		replay, q := advisor.Replay(decisions, advisor.Default()), fillUnroll(&advisor.Query{}, "loop", 8)
		require.Equal(t, 2, decide(t, replay, q))
		q.Names = []string{"by4", "by2", "by1"}
		require.Equal(t, 0, decide(t, replay, q))
		q.Names[0] = "by3"
		require.Equal(t, q.Default, decide(t, replay, q))
		require.Equal(t, q.Default, decide(t, replay, fillUnroll(q, "other", 8)))
	}
}

func TestReplayFilesAsEditorsLeaveThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "replay.json")
	for text, message := range map[string]string{
		"\ufeff{\"nnc_replay\": 1,\r\n\"decisions\": []}": "",
		`{"nnc_replay": 2, "decisions": {}}`:              "use a newer nnc",
		`{"nnc_replay": 1, "decisions": [{"kin`:           "is damaged",
		`{"nnc_replay": 1, "decisions": [{"site": "x"}]}`: "decision 1 needs",
		`{"name": "x"}`: "not a replay file",
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
		if _, err := advisor.ReadReplay(path); message == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, message)
		}
	}
}
