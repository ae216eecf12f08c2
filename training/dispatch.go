package training

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"log/slog"

	"github.com/nnc/nnc/training/internal/learn"
)

// A Dispatcher takes episodes to other processes, which call [Job.Run]. Learning stays in this one, and
// gives the same policy as if the episodes had run here.
type Dispatcher interface {
	// Dispatch returns one outcome for each job, in order. An error ends the run.
	Dispatch(context.Context, []Job) ([]Outcome, error)
}

// A Job is an episode on its way to another process. That may keep the module and the policy in other places,
// and change the two names to match.
type Job struct {
	Module string
	Policy string // a SavedModel's folder or an ONNX file; empty for the heuristic
	Data   []byte // the rest, which only the same version of this package reads
}

// An Outcome is what came of a job. A dispatcher that gives up on a job sets only Failure.
type Outcome struct {
	Failure string
	Data    []byte
}

// Run plays the episode. An error means that it could not be played; if it was and failed, the outcome says so.
func (j Job) Run(ctx context.Context, environment Environment) (Outcome, error) {
	var episode learn.Episode
	if err := gob.NewDecoder(bytes.NewReader(j.Data)).Decode(&episode); err != nil {
		return Outcome{}, fmt.Errorf("the job for %s is damaged: %w", j.Module, err)
	}
	episode.Module, episode.Policy = j.Module, j.Policy
	load := loadPolicy
	if episode.IsDraft {
		load = loadDraft
	}
	policy, err := load(j.Policy, environment.Describe().Schemas)
	if err != nil {
		return Outcome{}, err
	}
	rollout := play(ctx, environment, episode, policy)
	if ctx.Err() != nil {
		return Outcome{}, ctx.Err()
	}
	data, err := encode(rollout)
	return Outcome{rollout.Failure, data}, err
}

func encode(value any) ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(value)
	return data.Bytes(), err
}

func newRunner(environment Environment, workers int, dispatcher Dispatcher) runner {
	if dispatcher != nil {
		return remoteRunner{dispatcher}
	}
	return localRunner{environment, workers, map[string]scorer{}}
}

// remoteRunner runs episodes through a dispatcher.
type remoteRunner struct{ dispatcher Dispatcher }

func (r remoteRunner) run(ctx context.Context, episodes []learn.Episode) (_ []learn.Rollout, err error) {
	jobs := make([]Job, len(episodes))
	for i, episode := range episodes {
		jobs[i] = Job{Module: episode.Module, Policy: episode.Policy}
		if jobs[i].Data, err = encode(episode); err != nil {
			return nil, err
		}
	}
	outcomes, err := r.dispatcher.Dispatch(ctx, jobs)
	if err != nil {
		return nil, err
	}
	if len(outcomes) != len(jobs) {
		return nil, fmt.Errorf("the dispatcher returned %d outcomes for %d jobs", len(outcomes), len(jobs))
	}
	rollouts := make([]learn.Rollout, len(jobs))
	for i, outcome := range outcomes {
		if outcome.Failure != "" {
			rollouts[i].Failure = outcome.Failure
			slog.Warn("an episode failed", "module", jobs[i].Module, "error", outcome.Failure)
		} else if err := gob.NewDecoder(bytes.NewReader(outcome.Data)).Decode(&rollouts[i]); err != nil {
			return nil, fmt.Errorf("the outcome for %s is damaged: %w", jobs[i].Module, err)
		}
	}
	return rollouts, nil
}
