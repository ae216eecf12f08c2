package training

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/logger"
	"github.com/nnc/nnc/training/internal/learn"
)

// CollectOptions are the settings of [Collect]. The zero value logs the heuristic once on each module.
type CollectOptions struct {
	Policy   string // a SavedModel's folder, from which decisions are sampled
	Greedy   bool   // take the policy's best option instead
	Episodes int    // for each module
	Seed     uint64
	Workers  int                   // episodes at a time; 0 for one on each core
	Progress func(done, total int) // in episodes

	Dispatcher Dispatcher // if set, it runs the episodes
}

// A Collection sums up what was logged.
type Collection struct {
	Episodes   int            `json:"episodes"`
	Failures   int            `json:"failures"`
	MeanReward float64        `json:"mean_reward"`
	Decisions  map[string]int `json:"decisions"` // by kind
}

const (
	// Each addition to a log starts a new context, so only additions of one size give the same bytes with any workers.
	loggedAtOnce = 16
	// Enough to keep a few dozen workers busy, and little to lose to an interruption.
	dispatchedAtOnce = 256
)

// Collect compiles the corpus and appends each decision, with its reward, to dir/KIND.log.
// If it is interrupted, the logs hold the episodes that were reported as done.
func Collect(ctx context.Context, environment Environment, dir string, options CollectOptions) (*Collection, error) {
	description := environment.Describe()
	if err := description.validate(); err != nil {
		return nil, err
	}
	if _, err := loadPolicy(options.Policy, description.Schemas); err != nil {
		return nil, err
	}
	if err := outfile.MkdirAll(dir); err != nil {
		return nil, err
	}
	random := rand.New(rand.NewPCG(options.Seed, 0))
	var episodes []learn.Episode
	for _, module := range description.Modules {
		for range max(options.Episodes, 1) {
			episodes = append(episodes, learn.Episode{
				Module: module.Name, Policy: options.Policy, Sample: !options.Greedy, Seed: random.Uint64(),
			})
		}
	}
	collection, failure := &Collection{Decisions: map[string]int{}}, ""
	size := loggedAtOnce * max((options.Workers+3)/4, 1)
	if options.Dispatcher != nil && options.Workers == 0 {
		size = dispatchedAtOnce
	}
	for batch := range slices.Chunk(episodes, size) {
		rollouts, err := newRunner(environment, options.Workers, options.Dispatcher).run(ctx, batch)
		if err != nil {
			return nil, err
		}
		for _, schema := range description.Schemas {
			for at := 0; at < len(batch); at += loggedAtOnce {
				next := rollouts[at:min(at+loggedAtOnce, len(batch))]
				records := recordsOf(schema, batch[at:], next, description.Credits)
				path := filepath.Join(dir, schema.Kind+".log")
				if err := logger.Append(path, logger.NewHeader(schema, true), records); err != nil {
					return nil, err
				}
				collection.Decisions[schema.Kind] += len(records)
			}
		}
		for _, rollout := range rollouts {
			collection.Episodes++
			collection.MeanReward += rollout.Reward
			if rollout.Failure != "" {
				collection.Failures++
				failure = cmp.Or(failure, rollout.Failure)
			}
		}
		if options.Progress != nil {
			options.Progress(collection.Episodes, len(episodes))
		}
	}
	if collection.Failures == collection.Episodes {
		return nil, fmt.Errorf("every episode failed; the first: %s", failure)
	}
	collection.MeanReward /= float64(collection.Episodes - collection.Failures)
	return collection, nil
}

func recordsOf(
	schema *features.Schema, episodes []learn.Episode, rollouts []learn.Rollout, credited bool,
) (records []logger.Record) {
	for e, rollout := range rollouts {
		for i, reward := range rollout.StepRewards(credited) {
			if step := &rollout.Steps[i]; step.Kind == schema.Kind {
				record := advisor.Observe(queryOf(step, schema, episodes[e].Module), step.Choice)
				record.Score = features.Values{reward}
				records = append(records, record)
			}
		}
	}
	return records
}
