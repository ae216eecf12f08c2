package training_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/internal/testenv"
	"github.com/nnc/nnc/logger"
	"github.com/nnc/nnc/modelrunner"
	"github.com/nnc/nnc/training"
)

func train(t *testing.T, environment training.Environment, options training.TrainOptions) (string, *training.Summary) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "policy")
	summary, err := training.Train(t.Context(), environment, dir, options)
	require.NoError(t, err)
	return dir, summary
}

func savedModel(t *testing.T, dir string) []byte {
	t.Helper()
	contents, err := os.ReadFile(filepath.Join(dir, "saved_model.pb"))
	require.NoError(t, err)
	return contents
}

func TestNoRunIsReplaced(t *testing.T) {
	environment, options := toy{modules: 10}, training.TrainOptions{Algorithm: training.Cloning}
	dir, _ := train(t, environment, options)
	logs := t.TempDir()
	_, err := training.Collect(t.Context(), environment, logs, training.CollectOptions{})
	require.NoError(t, err)
	files, err := filepath.Glob(filepath.Join(logs, "*.log"))
	require.NoError(t, err)
	before := savedModel(t, dir)
	options.Seed++
	refused := func(why string) {
		t.Helper()
		_, err := training.Train(t.Context(), environment, dir, options)
		require.ErrorContains(t, err, why)
		_, err = training.Clone(t.Context(), files, dir, training.CloneOptions{})
		require.ErrorContains(t, err, why)
		require.Equal(t, before, savedModel(t, dir))
	}
	refused("holds a finished run")
	require.NoError(t, os.WriteFile(dir+".training/checkpoint", []byte("nnc checkpoint 99\n"), 0o666))
	refused("holds a run")
	require.NoError(t, os.RemoveAll(dir+".training"))
	refused("holds a trained policy")
	options.Resume = true
	refused("holds a trained policy")

	options.Start = filepath.Join(logs, "clone")
	for range 2 {
		_, err = training.Clone(t.Context(), files, options.Start, training.CloneOptions{})
		require.NoError(t, err)
	}
	_, err = training.Train(t.Context(), environment, options.Start+"/", options)
	require.ErrorContains(t, err, "read as the policy to start from")
}

func TestEachAlgorithmReachesTheOptimumFromARandomStart(t *testing.T) {
	for _, c := range []struct {
		algorithm  training.Algorithm
		credits    bool
		iterations int
	}{
		{training.PPO, false, 50}, {training.PPO, true, 30}, {training.ES, false, 50},
		{training.Imitation, true, 25}, {training.Imitation, false, 30},
	} {
		t.Run(fmt.Sprint(c.algorithm, " credits=", c.credits), func(t *testing.T) {
			if c.algorithm == training.ES || c.algorithm == training.Imitation && c.credits {
				testenv.OnlyExhaustive(t) // these take most of the package's time
			}
			t.Parallel()
			dir, summary := train(t, toy{modules: 80, credits: c.credits}, training.TrainOptions{
				Algorithm: c.algorithm, Start: training.StartRandom, Iterations: c.iterations, Seed: 1,
			})
			require.Less(t, summary.History[0].Validation, summary.Best.Validation/2)
			require.Greater(t, progress(t, load(t, dir)), 0.99)
		})
	}
}

func TestRolloutsImproveOnTheHeuristicAlikeWithAnyWorkers(t *testing.T) {
	t.Parallel()
	options := training.TrainOptions{Algorithm: training.Rollout, Iterations: 2, Seed: 1, Workers: 1}
	dir, _ := train(t, toy{modules: 80}, options)
	require.Greater(t, progress(t, load(t, dir)), 0.95)
	options.Workers = 3
	again, _ := train(t, toy{modules: 80}, options)
	first, err := os.ReadFile(filepath.Join(dir, "saved_model.pb"))
	require.NoError(t, err)
	second, err := os.ReadFile(filepath.Join(again, "saved_model.pb"))
	require.NoError(t, err)
	require.Equal(t, first, second)
}

func TestImitationReachesTheOptimumFromTheCostsOfParts(t *testing.T) {
	t.Parallel()
	options := training.TrainOptions{Start: training.StartRandom, Iterations: 8, Seed: 1}
	dir, summary := train(t, toy{modules: 80, parts: true}, options)
	require.Equal(t, training.Imitation, summary.Algorithm)
	require.Greater(t, progress(t, load(t, dir)), 0.99)
}

func agreement(t *testing.T, dir string) float64 {
	t.Helper()
	differing, all := 0, 0
	for _, module := range compare(t, heldOut, advisor.Default(), load(t, dir)).Modules {
		differing, all = differing+len(module.Differences), all+module.Decisions
	}
	return 1 - float64(differing)/float64(all)
}

var blind = []string{"peel_default", "unroll_default"}

func TestCloningLearnsTheHeuristicWithoutBeingToldItsChoice(t *testing.T) {
	dir, summary := train(t, toy{modules: 150}, training.TrainOptions{Algorithm: training.Cloning, Ignore: blind})
	require.GreaterOrEqual(t, agreement(t, dir), 0.98)
	require.Len(t, summary.History, 1)

	policy, err := modelrunner.Load(dir)
	require.NoError(t, err)
	require.Equal(t, "toy", policy.Info.Compiler)
	require.Contains(t, policy.Info.Training["corpus"], "150 modules")
	ranges := map[string][2]float64{"hot": {0, 1}, "trips": {1, 40}, "depth": {1, 3}}
	require.Equal(t, ranges, policy.Info.Domains["peel"].Ranges)
	require.Equal(t, [2]float64{1, 3}, policy.Info.Domains["unroll"].Ranges["factor"])
	for _, input := range policy.Signature("peel").Inputs {
		require.NotEqual(t, "peel_default", input.Name)
	}
}

func TestCloningFromCollectedLogsAlone(t *testing.T) {
	logs, dir := t.TempDir(), t.TempDir()
	collection, err := training.Collect(t.Context(), toy{modules: 150, broken: "m3"}, logs, training.CollectOptions{})
	require.NoError(t, err)
	decisions := map[string]int{"peel": 149 * loopsPerModule, "unroll": 149 * loopsPerModule}
	require.Equal(t, &training.Collection{Episodes: 150, Failures: 1, Decisions: decisions}, collection)

	files := []string{filepath.Join(logs, "peel.log"), filepath.Join(logs, "unroll.log")}
	agreed, err := training.Clone(t.Context(), files, dir, training.CloneOptions{Ignore: blind})
	require.NoError(t, err)
	require.Greater(t, agreed["peel"], 0.9)
	require.GreaterOrEqual(t, agreement(t, dir), 0.98)
}

func TestSampledLogsHoldEachDecisionsReward(t *testing.T) {
	environment, logs := toy{modules: 5, credits: true}, t.TempDir()
	dir, _ := train(t, environment, training.TrainOptions{Algorithm: training.Cloning, Start: training.StartRandom})
	_, err := training.Collect(t.Context(), environment, logs, training.CollectOptions{Policy: dir, Episodes: 4})
	require.NoError(t, err)
	log, err := logger.Read(filepath.Join(logs, "unroll.log"))
	require.NoError(t, err)
	choices := map[string]bool{}
	for _, record := range log.Records {
		q, choice, err := advisor.Recall(log.Header, record)
		require.NoError(t, err)
		require.InDelta(t, (toyCost(q, q.Default)-toyCost(q, choice))/16, record.Score[0], 1e-6)
		choices[fmt.Sprint(record.Context, record.Site, choice)] = true
	}
	require.Greater(t, len(choices), 2*5*loopsPerModule, "each site should have seen several choices")
}

// stopping cancels training in the middle of an iteration.
type stopping struct {
	toy
	left   int
	cancel func()
}

func (e *stopping) Run(ctx context.Context, module string, a advisor.Advisor) (training.Result, error) {
	if e.left--; e.left == 0 {
		e.cancel()
	}
	return e.toy.Run(ctx, module, a)
}

func TestASeedFixesThePolicyWhateverTheWorkersAndInterruptions(t *testing.T) {
	for _, algorithm := range []training.Algorithm{training.PPO, training.ES, training.Imitation} {
		environment := toy{modules: 30, credits: true}
		options := training.TrainOptions{
			Algorithm: algorithm, Start: training.StartRandom, Iterations: 4, Seed: 7, Workers: 5,
		}
		straight, whole := train(t, environment, options)

		ctx, cancel := context.WithCancel(t.Context())
		dir := filepath.Join(t.TempDir(), "policy")
		options.Workers = 1
		_, err := training.Train(ctx, &stopping{environment, whole.History[1].Episodes + 5, cancel}, dir, options)
		require.ErrorIs(t, err, context.Canceled)
		_, err = training.Train(t.Context(), environment, dir, options)
		require.ErrorContains(t, err, "holds an unfinished run")

		var resumedAt []int
		options.Resume, options.Progress = true, func(i training.Iteration) { resumedAt = append(resumedAt, i.Number) }
		resumed, err := training.Train(t.Context(), environment, dir, options)
		require.NoError(t, err)
		// The best policy may come before the interruption; the last losses depend on all the state.
		require.Equal(t, whole.History[4].Figures, resumed.History[4].Figures, algorithm)
		require.Equal(t, []int{2, 3, 4}, resumedAt)
		require.Equal(t, savedModel(t, straight), savedModel(t, dir), algorithm)

		options.Seed++
		_, err = training.Train(t.Context(), environment, dir, options)
		require.ErrorContains(t, err, "its seed was 7, and is now 8")
	}
}

func TestTheBudgetEndsTrainingWithAPolicy(t *testing.T) {
	dir, summary := train(t, toy{modules: 5}, training.TrainOptions{Budget: time.Nanosecond})
	require.Len(t, summary.History, 1)
	load(t, dir)
}

func TestTrainingContinuesFromAStoredPolicy(t *testing.T) {
	environment := toy{modules: 20, credits: true, broken: "m2"}
	first, before := train(t, environment, training.TrainOptions{Iterations: 3})
	_, after := train(t, environment, training.TrainOptions{Iterations: 1, Start: first})
	require.Positive(t, before.Best.Validation)
	require.Equal(t, before.Best.Validation, after.History[0].Validation)
	require.Equal(t, 1, after.History[1].Failures, "the broken module is set aside after the survey")
}

func TestTrainingCanStartFromACloneOfAnyAdvisor(t *testing.T) {
	dir, _ := train(t, toy{modules: 60}, training.TrainOptions{Algorithm: training.Cloning, Teacher: optimum})
	require.Greater(t, progress(t, load(t, dir)), 0.95)
}

var sampleOptions = training.TrainOptions{
	Start: training.StartRandom, Kinds: []string{"peel"}, Iterations: 2, Resume: true,
}

// withCheckpoint returns the folder of a policy that has it.
func withCheckpoint(t *testing.T, checkpoint []byte) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "policy")
	require.NoError(t, os.Mkdir(dir+".training", 0o777))
	require.NoError(t, os.WriteFile(filepath.Join(dir+".training", "checkpoint"), checkpoint, 0o666))
	return dir
}

func resumeFrom(t *testing.T, checkpoint []byte) (*training.Summary, error) {
	t.Helper()
	return training.Train(t.Context(), toy{modules: 3, credits: true}, withCheckpoint(t, checkpoint), sampleOptions)
}

func TestStoredCheckpointsResumeAndDamagedOnesAreNamed(t *testing.T) {
	sample, err := os.ReadFile("testdata/checkpoint.v1")
	require.NoError(t, err)
	summary, err := resumeFrom(t, sample)
	require.NoError(t, err)
	require.Len(t, summary.History, 3)
	gap := summary.History[2].Time.Sub(summary.History[1].Time)
	require.Greater(t, gap, time.Second, "iteration 1 comes from the file")
	require.Equal(t, 2, summary.History[2].Updates)
	require.True(t, summary.ValidatedOnTraining, "that release did not split three modules")

	flipped := append([]byte{}, sample...)
	flipped[len(flipped)/2] ^= 1
	for message, checkpoint := range map[string][]byte{
		"checkpoint is damaged": flipped, "is damaged (unexpected EOF)": sample[:len(sample)/2],
		"is not a checkpoint": nil, "has format version 9": []byte("nnc checkpoint 9\n"),
	} {
		_, err := resumeFrom(t, checkpoint)
		require.ErrorContains(t, err, message)
	}
}

func TestWrongOptionsAreNamed(t *testing.T) {
	for message, options := range map[string]training.TrainOptions{
		`no decision is called "unrol"`: {Kinds: []string{"unrol"}},
		`no feature is called "trip"`:   {Ignore: []string{"trip"}},
		`unknown algorithm "dqn"`:       {Algorithm: "dqn"},
		"the policy to start from":      {Start: "nowhere"},
	} {
		_, err := training.Train(t.Context(), toy{modules: 3}, filepath.Join(t.TempDir(), "policy"), options)
		require.ErrorContains(t, err, message)
	}
}

func TestTuningFindsTheOptimum(t *testing.T) {
	for _, credits := range []bool{false, true} {
		environment := toy{modules: 1, credits: credits}
		best, err := environment.Run(t.Context(), "m0", optimum)
		require.NoError(t, err)
		tuning, err := training.Tune(t.Context(), environment, "m0", training.TuneOptions{Episodes: 100})
		require.NoError(t, err)
		require.True(t, tuning.Exhausted)
		replayed, err := environment.Run(t.Context(), "m0", advisor.Replay(tuning.Decisions, advisor.Random(1)))
		require.NoError(t, err)
		require.Positive(t, best.Reward)
		require.InDelta(t, best.Reward, replayed.Reward, 1e-12)
	}
}
