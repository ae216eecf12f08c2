package training

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/modelrunner"
	"github.com/nnc/nnc/training/internal/learn"
)

// A runner is the seam between compiling and learning. It returns a rollout for each episode, in
// order; each depends on its episode alone, never on when or where that ran.
type runner interface {
	run(context.Context, []learn.Episode) ([]learn.Rollout, error)
}

// localRunner runs episodes in this process.
type localRunner struct {
	environment Environment
	workers     int
	drafts      map[string]scorer // that episodes may name in place of a folder
}

func (r localRunner) run(ctx context.Context, episodes []learn.Episode) ([]learn.Rollout, error) {
	schemas := r.environment.Describe().Schemas
	policies := map[string]func() (scorer, error){}
	for _, episode := range episodes {
		policies[episode.Policy] = sync.OnceValues(func() (scorer, error) {
			if episode.IsDraft {
				return r.drafts[episode.Policy], nil
			}
			return loadPolicy(episode.Policy, schemas)
		})
	}
	rollouts := make([]learn.Rollout, len(episodes))
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(cmp.Or(max(r.workers, 0), runtime.GOMAXPROCS(0)))
	for i, episode := range episodes {
		group.Go(func() error {
			policy, err := policies[episode.Policy]()
			if err := cmp.Or(err, running.Err()); err != nil {
				return err
			}
			rollouts[i] = play(running, r.environment, episode, policy)
			if rollouts[i].Failure != "" && running.Err() == nil {
				slog.Warn("an episode failed", "module", episode.Module, "error", rollouts[i].Failure)
			}
			return running.Err()
		})
	}
	return rollouts, group.Wait()
}

// loadPolicy loads a SavedModel as development mode does. It returns nil for the heuristic.
func loadPolicy(dir string, schemas []*features.Schema) (scorer, error) {
	if dir == "" {
		return nil, nil
	}
	policy, err := modelrunner.Load(dir)
	if err != nil {
		return nil, err
	}
	return advisor.NewTrained(policy, schemas)
}

func play(ctx context.Context, environment Environment, episode learn.Episode, policy scorer) learn.Rollout {
	about := environment.Describe()
	chooser, follower := advisor.Default(), newFollower(policy, episode, about)
	if policy != nil {
		chooser = follower
	}
	witness := newWitness(advisor.Replay(episode.Overrides, chooser))
	result, err := environment.Run(ctx, episode.Module, witness)
	if err != nil {
		return learn.Rollout{Failure: err.Error()}
	}
	rollout := learn.Rollout{Steps: witness.steps, Reward: result.Reward}
	for _, schema := range about.Schemas {
		for i, step := range rollout.Steps {
			if step.Kind == schema.Kind && about.Focus != "" {
				rollout.Steps[i].IsRoutine = about.isRoutine(schema, step.Shared)
			}
		}
	}
	total := result.Reward
	for _, credit := range result.Credits {
		steps := witness.find(credit.Sites)
		rollout.Credits = append(rollout.Credits, learn.Credit{Steps: steps, Reward: credit.Reward})
		total += credit.Reward
	}
	for _, part := range result.Parts {
		rollout.Parts = append(rollout.Parts, learn.Part{Name: part.Name, Cost: part.Cost})
		total += part.Cost
	}
	// Only departures are credited with parts, and a list of every step for every part would be large.
	if len(result.Parts) > 0 && len(follower.departures) > 0 {
		rollout.Departures = map[int]learn.Departure{}
		for i, part := range result.Parts {
			for _, site := range part.Sites {
				if departure, departed := follower.departures[site]; departed {
					rollout.Departures[witness.index[site]] = departure
					rollout.Parts[i].Steps = append(rollout.Parts[i].Steps, witness.index[site])
				}
			}
		}
	}
	if episode.Logged {
		if !episode.Sample {
			policy = nil
		}
		if err := annotate(&rollout, result.Parts, witness, policy, environment.Describe().Schemas); err != nil {
			return learn.Rollout{Failure: err.Error()}
		}
	}
	if math.IsNaN(total) || math.IsInf(total, 0) {
		return learn.Rollout{Failure: fmt.Sprintf("the reward is %v", total)}
	}
	return rollout
}

// A witness copies the queries that an advisor answers. A site that is asked again is kept once.
type witness struct {
	inner advisor.Advisor
	mutex sync.Mutex
	steps []learn.Step
	index map[Site]int
}

func newWitness(inner advisor.Advisor) *witness { return &witness{inner: inner, index: map[Site]int{}} }

func (w *witness) Advise(q *advisor.Query) (*advisor.Advice, error) {
	advice, err := w.inner.Advise(q)
	if err != nil {
		return nil, err
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	site := Site{q.Schema.Kind, q.Site}
	if _, asked := w.index[site]; !asked {
		w.index[site] = len(w.steps)
		w.steps = append(w.steps, stepOf(q, advice.Choice()))
	}
	return advice, nil
}

func (w *witness) find(sites []Site) (steps []int) {
	for _, site := range sites {
		if at, asked := w.index[site]; asked && !slices.Contains(steps, at) {
			steps = append(steps, at)
		}
	}
	return steps
}

func stepOf(q *advisor.Query, choice int) learn.Step {
	step := learn.Step{
		Kind: q.Schema.Kind, Site: q.Site, Shared: slices.Clone(q.Shared),
		Choices: q.Schema.Choices, Default: q.Default, Choice: choice,
	}
	step.Traits = slices.Clone(q.Traits)
	if q.Schema.Width > 0 {
		step.Choices = slices.Clone(q.Names)
	}
	for _, option := range q.Options {
		step.Options = append(step.Options, slices.Clone(option))
	}
	return step
}

func queryOf(step *learn.Step, schema *features.Schema, module string) *advisor.Query {
	q := &advisor.Query{
		Schema: schema, Context: module, Site: step.Site,
		Shared: step.Shared, Options: step.Options, Default: step.Default,
	}
	q.Traits = step.Traits
	if schema.Width > 0 {
		q.Names = step.Choices
	}
	return q
}
