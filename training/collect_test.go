package training_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/internal/policyfile"
	"github.com/nnc/nnc/logger"
	"github.com/nnc/nnc/training"
)

type loggedStep struct {
	logger.Episode
	query  *advisor.Query
	choice int
}

// episodesIn joins the logs of both kinds.
func episodesIn(t *testing.T, dir string) map[int]map[int]loggedStep {
	episodes := map[int]map[int]loggedStep{}
	for _, schema := range schemas {
		log, err := logger.Read(filepath.Join(dir, schema.Kind+".log"))
		require.NoError(t, err)
		require.True(t, log.Header.HasEpisodes())
		for _, record := range log.Records {
			q, choice, err := advisor.Recall(log.Header, record)
			require.NoError(t, err)
			at := record.Episode()
			if episodes[at.Number] == nil {
				episodes[at.Number] = map[int]loggedStep{}
			}
			require.NotContains(t, episodes[at.Number], at.Step)
			episodes[at.Number][at.Step] = loggedStep{at, q, choice}
		}
	}
	return episodes
}

func TestLogsHoldEpisodesProbabilitiesAndCredits(t *testing.T) {
	random := t.TempDir()
	require.NoError(t, policyfile.WriteRandom(random, schemas))
	for _, environment := range []toy{{modules: 3}, {modules: 3, credits: true}, {modules: 3, parts: true}} {
		logs, options := t.TempDir(), training.CollectOptions{Policy: random, Episodes: 7}
		_, err := training.Collect(t.Context(), environment, logs, options)
		require.NoError(t, err)
		episodes := episodesIn(t, logs)
		require.Len(t, episodes, 21)
		for number, steps := range episodes {
			require.Len(t, steps, 2*loopsPerModule)
			credits, earned := 0.0, 0.0
			for i, step := range steps {
				q := step.query
				require.Equal(t, fmt.Sprint("m", number/7, " ", schemas[i%2].Kind), q.Context+" "+q.Schema.Kind)
				require.InDelta(t, 1/float64(len(q.Choices())), step.Probability, 1e-6)
				q.Schema = schemas[i%2]
				own := (toyCost(q, q.Default) - toyCost(q, step.choice)) / 16
				if environment.credits || environment.parts || step.choice == q.Default {
					require.InDelta(t, own, step.Credit, 1e-6)
				}
				credits, earned = credits+step.Credit, earned+own
			}
			require.InDelta(t, earned, steps[0].Return, 1e-6)
			require.InDelta(t, earned, credits, 1e-6)
		}
	}
}

func TestCollectorsOfOneFolderNeverShareAnEpisodesNumber(t *testing.T) {
	logs := t.TempDir()
	var collectors errgroup.Group
	for range 4 {
		collectors.Go(func() error {
			_, err := training.Collect(t.Context(), toy{modules: 40}, logs, training.CollectOptions{})
			return err
		})
	}
	require.NoError(t, collectors.Wait())
	episodes := episodesIn(t, logs)
	require.Len(t, episodes, 160)
	require.Equal(t, 1.0, episodes[159][0].Probability)
}

func TestALogOfFormat1StillGrows(t *testing.T) {
	logs := t.TempDir()
	path := filepath.Join(logs, "peel.log")
	require.NoError(t, logger.Append(path, logger.NewHeader(peel, true), nil))
	before, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(before), `"nnc_format":1`)
	_, err = training.Collect(t.Context(), toy{modules: 2}, logs, training.CollectOptions{})
	require.NoError(t, err)
	log, err := logger.Read(path)
	require.NoError(t, err)
	require.Len(t, log.Records, 2*loopsPerModule)
}
