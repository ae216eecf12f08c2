package training_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/training"
)

// backwards runs jobs in the opposite order.
type backwards struct{ environment training.Environment }

func (b backwards) Dispatch(ctx context.Context, jobs []training.Job) (_ []training.Outcome, err error) {
	outcomes := make([]training.Outcome, len(jobs))
	for i, job := range slices.Backward(jobs) {
		if outcomes[i], err = job.Run(ctx, b.environment); err != nil {
			return nil, err
		}
	}
	return outcomes, nil
}

func TestADispatcherGivesTheSamePolicyAndLogs(t *testing.T) {
	environment := toy{modules: 12, credits: true, broken: "m4"}
	var policy string
	for _, algorithm := range []training.Algorithm{training.PPO, training.ES, training.Imitation} {
		options := training.TrainOptions{Algorithm: algorithm, Start: training.StartRandom, Iterations: 2, Seed: 3}
		here, want := train(t, environment, options)
		options.Dispatcher = backwards{environment}
		there, got := train(t, toy{modules: 12, credits: true, broken: "m0"}, options) // only its description counts
		require.Equal(t, savedModel(t, here), savedModel(t, there), algorithm)
		require.Equal(t, want.History[2].Figures, got.History[2].Figures, algorithm)
		require.Equal(t, []string{"m4"}, got.SetAside)
		policy = here
	}

	var logs [2][]byte
	for i, dispatcher := range []training.Dispatcher{nil, backwards{environment}} {
		dir := t.TempDir()
		collecting := training.CollectOptions{Policy: policy, Episodes: 3, Dispatcher: dispatcher}
		_, err := training.Collect(t.Context(), environment, dir, collecting)
		require.NoError(t, err)
		logs[i], err = os.ReadFile(filepath.Join(dir, "unroll.log"))
		require.NoError(t, err)
	}
	require.Equal(t, logs[0], logs[1])
}

func TestABrokenModuleThatTheSurveyMissedIsSetAside(t *testing.T) {
	const modules, validated, samples = 1000, 16, 4
	_, summary := train(t, toy{modules: modules, broken: "m7"}, training.TrainOptions{
		Algorithm: training.PPO, Start: training.StartRandom,
		Kinds: []string{"peel"}, Batch: modules - validated, Iterations: 2,
	})
	require.Zero(t, summary.History[0].Failures)
	require.Equal(t, []string{"m7"}, summary.SetAside)
	require.Equal(t, samples+1, summary.History[2].Failures)
	require.Equal(t, (modules-validated)*samples+validated, summary.History[2].Episodes-summary.History[1].Episodes)
}
