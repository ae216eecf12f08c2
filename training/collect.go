package training

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/training/internal/learn"
)

// CollectOptions are the settings of [Collect]. The zero value logs the heuristic once on each module.
type CollectOptions struct {
	Policy   string // a SavedModel's folder or an ONNX file, from which decisions are sampled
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
	episodesAtOnce = 16 // for every four workers
	// Enough to keep a few dozen workers busy, and little to lose to an interruption.
	dispatchedAtOnce = 256
)

// Collect compiles the corpus and appends each decision, with its [logger.Episode], to dir/KIND.log.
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
				Logged: true,
			})
		}
	}
	collection, failure := &Collection{Decisions: map[string]int{}}, ""
	size := episodesAtOnce * max((options.Workers+3)/4, 1)
	if options.Dispatcher != nil && options.Workers == 0 {
		size = dispatchedAtOnce
	}
	logs := &episodeLogs{dir: dir, description: description, added: collection.Decisions}
	if err := logs.add(nil, nil); err != nil { // a log that cannot be added to shows before any work
		return nil, err
	}
	for batch := range slices.Chunk(episodes, size) {
		runner := newRunner(environment, options.Workers, options.Dispatcher)
		rollouts, err := runner.run(ctx, batch)
		if err == nil && description.Parts && !description.Credits && options.Policy != "" {
			err = creditParts(ctx, runner, batch, rollouts)
		}
		if err == nil {
			err = logs.add(batch, rollouts)
		}
		if err != nil {
			return nil, err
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
