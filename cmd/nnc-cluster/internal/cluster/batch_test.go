package cluster

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"

	"github.com/nnc/nnc/cmd/nnc-cluster/internal/store"
)

// simulate runs the workflow in the SDK's test environment, where waits for retries take no time.
func simulate(
	t *testing.T, b batch, episode func(context.Context, store.Ref) (result, error),
) (results []result, _ error) {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(&sdkLogger{last: time.Now().Add(time.Hour)})
	simulation := suite.NewTestWorkflowEnvironment()
	simulation.RegisterActivityWithOptions(episode, activity.RegisterOptions{Name: episodeActivity})
	b.Queue, b.Limit = "queue", time.Hour
	simulation.SetTestTimeout(time.Minute).ExecuteWorkflow(runBatch, b)
	if err := simulation.GetWorkflowError(); err != nil {
		return nil, err
	}
	require.NoError(t, simulation.GetWorkflowResult(&results))
	return results, nil
}

func TestAnEpisodeThatTakesDownWorkersFailsAlone(t *testing.T) {
	var mutex sync.Mutex
	attempts := map[store.Ref]int{}
	b := batch{Jobs: []store.Ref{"lost", "panics", "once lost", "sound"}, Window: 4}
	results, err := simulate(t, b, func(_ context.Context, job store.Ref) (result, error) {
		mutex.Lock()
		defer mutex.Unlock()
		switch attempts[job]++; {
		case job == "panics":
			panic("a bug")
		case job == "lost" || job == "once lost" && attempts[job] == 1:
			return result{}, temporal.NewHeartbeatTimeoutError()
		}
		return result{Outcome: job, Took: time.Hour}, nil
	})
	require.NoError(t, err)
	require.Contains(t, results[0].Failure, "given up after 4 attempts")
	want := []result{{Failure: "nnc crashed: a bug"}, {"once lost", time.Hour, ""}, {"sound", time.Hour, ""}}
	require.Equal(t, want, results[1:])
	wantAttempts := map[store.Ref]int{"lost": mostAttempts, "panics": mostAttempts, "once lost": 2, "sound": 1}
	require.Equal(t, wantAttempts, attempts)
}

func TestAWorkersFaultIsNeverLearntFrom(t *testing.T) {
	_, err := simulate(t, batch{Jobs: []store.Ref{"job"}, Window: 1}, func(context.Context, store.Ref) (result, error) {
		return result{}, temporal.NewApplicationError("the disk is full", workerFault)
	})
	require.ErrorContains(t, err, "the disk is full")
}

func TestTheWindowLimitsEpisodesUnderWay(t *testing.T) {
	b := batch{Window: 3}
	for i := range 20 {
		b.Jobs = append(b.Jobs, store.Ref(fmt.Sprint(i)))
	}
	var mutex sync.Mutex
	running, most := 0, 0
	count := func(change int) {
		mutex.Lock()
		defer mutex.Unlock()
		running += change
		most = max(most, running)
	}
	results, err := simulate(t, b, func(_ context.Context, job store.Ref) (result, error) {
		count(1)
		defer count(-1)
		time.Sleep(5 * time.Millisecond)
		return result{Outcome: job, Took: time.Hour}, nil
	})
	require.NoError(t, err)
	require.LessOrEqual(t, most, 3)
	for i, result := range results {
		require.Equal(t, b.Jobs[i], result.Outcome)
	}
}
