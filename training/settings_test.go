package training_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/modelrunner"
	"github.com/nnc/nnc/training"
)

func settingsFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "settings.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
	return path
}

func infoOf(t *testing.T, dir string) modelrunner.Info {
	t.Helper()
	policy, err := modelrunner.Load(dir)
	require.NoError(t, err)
	return policy.Info
}

func TestThePolicyRecordsSettingsThatTrainItAgain(t *testing.T) {
	environment := toy{modules: 10}
	options := training.TrainOptions{Start: training.StartRandom, Iterations: 2, Settings: "testdata/settings.v1.json"}
	dir, summary := train(t, environment, options)
	last := summary.History[2]
	require.Equal(t, 6, last.Updates)
	require.Equal(t, 10+3*2+6*4*3, last.Episodes, "the survey, the validations, and 3 samples of 4 modules an update")
	recorded := infoOf(t, dir).Training["settings"]
	require.JSONEq(t, string(summary.Settings), recorded)
	require.Contains(t, recorded, `"rate":0.01,`)
	require.NotContains(t, recorded, "sigma")

	options.Settings = settingsFile(t, recorded)
	again, _ := train(t, environment, options)
	require.Equal(t, savedModel(t, dir), savedModel(t, again))

	options.Settings, options.Resume, options.Batch = "testdata/settings.v1.json", true, 5
	_, err := training.Train(t.Context(), environment, dir, options)
	require.ErrorContains(t, err, "its batch was 4, and is now 5")
}

func TestWrongSettingsAreNamed(t *testing.T) {
	for text, message := range map[string]string{
		`{"ppo": {"rat": 1}}`:          `no setting is called "ppo.rat"; did you mean "rate"?`,
		`{"Patience": 1}`:              `no setting is called "Patience"`,
		`{"ppo": {"samples": 0}}`:      "ppo.samples must be from 1 to 1000, not 0",
		`{"hidden": [8, 0]}`:           "hidden must be from 1 to 1024, not 0",
		`{"hidden": null}`:             "hidden is null",
		`{"es": {"sigma": "wide"}}`:    "want a number for es.sigma",
		"{\n\"batch\": 1.5}":           "line 2: want a whole number for batch",
		`[]`:                           "want an object",
		`{"nnc_settings": 2, "x": {}}`: "format version 2",
		``:                             "unexpected end",
	} {
		options := training.TrainOptions{Settings: settingsFile(t, text)}
		_, err := training.Train(t.Context(), toy{modules: 3}, filepath.Join(t.TempDir(), "policy"), options)
		require.ErrorContains(t, err, message)
		require.ErrorContains(t, err, options.Settings)
	}
}

func TestTrainingStopsWhenValidationStallsAndCanBeGivenMorePatience(t *testing.T) {
	environment, options := toy{modules: 10}, training.TrainOptions{Iterations: 20}
	options.Settings = settingsFile(t, `{"patience": 4, "updates_per_iteration": 2, "ppo": {"rate": 0}}`)
	dir, summary := train(t, environment, options)
	require.True(t, summary.Stalled)
	require.Len(t, summary.History, 3)

	options.Settings = settingsFile(t, `{"patience": 0, "updates_per_iteration": 2, "ppo": {"rate": 0}}`)
	options.Resume, options.Iterations = true, 4
	summary, err := training.Train(t.Context(), environment, dir, options)
	require.NoError(t, err)
	require.False(t, summary.Stalled)

	curves, err := os.ReadFile(filepath.Join(summary.Metrics, "curves.csv"))
	require.NoError(t, err)
	rows, err := csv.NewReader(bytes.NewReader(curves)).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 1+5)
	require.Equal(t, "8", rows[5][slices.Index(rows[0], "updates")])
	earned, err := strconv.ParseFloat(rows[5][slices.Index(rows[0], "reward/training")], 64)
	require.NoError(t, err)
	require.InDelta(t, summary.History[4].Figures["reward/training"], earned, 1e-8)
}

func TestFastEpisodesAreLearntFromByManyUpdatesAnIteration(t *testing.T) {
	for _, algorithm := range []training.Algorithm{"", training.ES} {
		dir, summary := train(t, toy{modules: 80, credits: true, fast: true}, training.TrainOptions{
			Algorithm: algorithm, Start: training.StartRandom, Ignore: blind, Iterations: 1,
		})
		require.NotEqual(t, training.Imitation, summary.Algorithm)
		require.Equal(t, 100, summary.Best.Updates)
		require.Greater(t, progress(t, load(t, dir)), 0.99, algorithm)
	}
}

func TestValidationIsHeldBackByFamilyOrElseByModule(t *testing.T) {
	options := training.TrainOptions{Algorithm: training.Cloning, Start: training.StartRandom}
	familiesOf := func(e toy, modules []string) map[string]bool {
		families := map[string]bool{}
		for _, module := range e.Describe().Modules {
			if slices.Contains(modules, module.Name) {
				families[module.Family] = true
			}
		}
		return families
	}
	for environment, held := range map[toy]int{
		{modules: 20, families: 5}: 4, {modules: 20, families: 1}: 4, {modules: 15, families: 2}: 3, {modules: 2}: 1,
		{modules: 3, broken: "m0"}: 1, {modules: 3, broken: "m1"}: 1, {modules: 3, broken: "m2"}: 1,
	} {
		_, summary := train(t, environment, options)
		require.Len(t, summary.Validation, held)
		require.NotContains(t, summary.Validation, environment.broken)
		require.False(t, summary.ValidatedOnTraining)
		if environment.families == 5 {
			require.Len(t, familiesOf(environment, summary.Validation), 1)
		}
	}
	dir, summary := train(t, toy{modules: 1}, options)
	require.True(t, summary.ValidatedOnTraining)
	require.Contains(t, infoOf(t, dir).Training["validation reward"], "that it was trained on")

	_, err := training.Train(t.Context(), toy{modules: 1, broken: "m0"}, filepath.Join(t.TempDir(), "policy"), options)
	require.ErrorContains(t, err, "m0 does not compile under the heuristic: it crashed")
}

func TestATeachersOwnNetworksAreTakenExactly(t *testing.T) {
	// No clone would copy an untrained network at every site.
	options := training.TrainOptions{Algorithm: training.Cloning, Start: training.StartRandom}
	given, _ := train(t, toy{modules: 30}, options)
	options.Start, options.Teacher, options.TeacherPolicy = "release", load(t, given), given
	differences := func(dir string) (count int) {
		for _, module := range compare(t, heldOut, load(t, given), load(t, dir)).Modules {
			count += len(module.Differences)
		}
		return count
	}
	exact, _ := train(t, toy{first: 500, modules: 3}, options)
	require.Zero(t, differences(exact))

	options.Ignore = []string{"trips"}
	cloned, _ := train(t, toy{first: 500, modules: 3}, options)
	require.Positive(t, differences(cloned))
}

// grown is the toy with a feature added at the end of a list, or at its start.
type grown struct {
	toy
	atStart bool
}

func (e grown) grow(list []features.Feature) []features.Feature {
	added := features.Table[loop]{features.Int("added", "", func(loop) int { return 0 })}.Features()
	if e.atStart {
		return slices.Concat(added, list)
	}
	return slices.Concat(list, added)
}

func (e grown) Describe() training.Description {
	description, wider := e.toy.Describe(), *peel
	wider.Shared = e.grow(peel.Shared)
	description.Schemas = []*features.Schema{&wider, unroll}
	return description
}

func (e grown) Run(ctx context.Context, module string, a advisor.Advisor) (training.Result, error) {
	schema := e.Describe().Schemas[0]
	return e.toy.Run(ctx, module, advisor.Func(func(q *advisor.Query) (int, error) {
		asked := *q
		if q.Schema == peel {
			asked.Schema, asked.Shared = schema, append(slices.Clone(q.Shared), 0)
		}
		advice, err := a.Advise(&asked)
		if err != nil {
			return 0, err
		}
		advice.Report(advisor.Applied)
		return advice.Choice(), nil
	}))
}

func TestACheckpointOutlivesFeaturesThatAreAddedAtTheEnd(t *testing.T) {
	sample, err := os.ReadFile("testdata/checkpoint.v1")
	require.NoError(t, err)
	environment := grown{toy: toy{modules: 3, credits: true}}
	summary, err := training.Train(t.Context(), environment, withCheckpoint(t, sample), sampleOptions)
	require.NoError(t, err)
	require.Len(t, summary.History, 3)
	require.Zero(t, summary.History[2].Failures)

	environment.atStart = true
	_, err = training.Train(t.Context(), environment, withCheckpoint(t, sample), sampleOptions)
	require.ErrorContains(t, err, "its decisions was")
}

func TestCheckpointsOfPPOAndESResumeFromEachVersion(t *testing.T) {
	for name, algorithm := range map[string]training.Algorithm{
		"ppo.checkpoint.v1": training.PPO, "es.checkpoint.v1": training.ES, "checkpoint.v2": training.PPO,
	} {
		sample, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(t, err)
		options, resumedAt := sampleOptions, []int(nil)
		options.Algorithm = algorithm
		options.Progress = func(i training.Iteration) { resumedAt = append(resumedAt, i.Updates) }
		_, err = training.Train(t.Context(), toy{modules: 3, credits: true}, withCheckpoint(t, sample), options)
		require.NoError(t, err, name)
		require.Equal(t, []int{2}, resumedAt, name)
	}
}
