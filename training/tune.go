package training

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/training/internal/learn"
)

// TuneOptions are the settings of [Tune]. The zero value searches every kind of decision for a minute.
type TuneOptions struct {
	Budget   time.Duration
	Episodes int      // the most to run; with no Budget, the only limit
	Kinds    []string // the decisions to search
	Seed     uint64
	Workers  int // episodes at a time; 0 for one on each core
	Progress func(*Tuning)
}

// A Tuning is the best compilation found.
type Tuning struct {
	Decisions  []advisor.Decision `json:"-"`          // all of them, for advisor.WriteReplay
	Departures []advisor.Decision `json:"departures"` // those that are not the heuristic's
	// Reward flatters where rewards are noisy, since it is the best of many: confirm it with [Compare].
	Reward    float64 `json:"reward"`
	Episodes  int     `json:"episodes"`
	Exhausted bool    `json:"exhausted"` // every option was tried in every situation
}

const (
	proposalsPerRound  = 4
	changesPerProposal = 6 // where credits tell them apart
)

// Tune searches the decisions of one module by hill climbing from the heuristic's. Sites that look
// alike change together. If ctx ends, it returns the best so far along with the error.
func Tune(ctx context.Context, environment Environment, module string, options TuneOptions) (*Tuning, error) {
	description := environment.Describe()
	if _, err := selectSchemas(description.Schemas, options.Kinds, nil); err != nil {
		return nil, err
	}
	if options.Budget < 0 || options.Episodes < 0 {
		return nil, errors.New("the budget and the number of episodes cannot be negative")
	}
	s := &search{
		options: options, module: module, credited: description.Credits,
		runner: localRunner{environment: environment, workers: options.Workers},
		random: rand.New(rand.NewPCG(options.Seed, 0)), tried: map[move]bool{}, rounds: map[learn.Situation]int{},
	}
	began := time.Now()
	first, err := s.run(ctx, [][]advisor.Decision{nil})
	if err != nil {
		return nil, err
	}
	if s.best = first[0]; s.best.Failure != "" {
		return nil, fmt.Errorf("%s does not compile under the heuristic: %s", module, s.best.Failure)
	}
	budgeted := ctx
	if options.Budget > 0 || options.Episodes == 0 {
		var cancel context.CancelFunc
		budgeted, cancel = context.WithDeadline(ctx, began.Add(cmp.Or(options.Budget, time.Minute)))
		defer cancel()
	}
	for err == nil && !s.exhausted && s.room() > 0 {
		if err = s.round(budgeted); err == nil && options.Progress != nil {
			options.Progress(s.tuning())
		}
	}
	if budgeted.Err() != nil {
		err = ctx.Err()
	}
	return s.tuning(), err
}

// A move takes one option in every site of a situation.
type move struct {
	situation learn.Situation
	option    int
}

type search struct {
	options   TuneOptions
	module    string
	credited  bool
	runner    runner
	random    *rand.Rand
	best      learn.Rollout
	tried     map[move]bool
	rounds    map[learn.Situation]int // how many moves were tried in each
	episodes  int
	exhausted bool
}

func (s *search) room() int {
	if s.options.Episodes == 0 {
		return proposalsPerRound + 1
	}
	return s.options.Episodes - s.episodes
}

// run compiles the best decisions with each set of changes.
func (s *search) run(ctx context.Context, changes [][]advisor.Decision) ([]learn.Rollout, error) {
	episodes := make([]learn.Episode, len(changes))
	for i, changed := range changes {
		kept := slices.DeleteFunc(s.tuning().Departures, func(d advisor.Decision) bool {
			return decides(changed, d.Kind, d.Site)
		})
		episodes[i] = learn.Episode{Module: s.module, Overrides: append(kept, changed...)}
	}
	s.episodes += len(episodes)
	return s.runner.run(ctx, episodes)
}

func decides(decisions []advisor.Decision, kind, site string) bool {
	return slices.ContainsFunc(decisions, func(d advisor.Decision) bool { return d.Kind == kind && d.Site == site })
}

// round tries some proposals, then all of their changes that helped, and keeps the best of those.
func (s *search) round(ctx context.Context) error {
	var proposals [][]advisor.Decision
	for range min(proposalsPerRound, max(s.room()-1, 1)) {
		if proposal := s.propose(); len(proposal) > 0 {
			proposals = append(proposals, proposal)
		}
	}
	if s.exhausted = len(proposals) == 0; s.exhausted {
		return nil
	}
	rollouts, err := s.run(ctx, proposals) // those that finished count even if time ran out
	var gains []gain
	for i, rollout := range rollouts {
		gains = append(gains, s.gains(proposals[i], rollout)...)
	}
	slices.SortStableFunc(gains, func(a, b gain) int { return cmp.Compare(b.reward, a.reward) })
	var merged []advisor.Decision
	for _, g := range gains {
		for _, change := range g.changes {
			if !decides(merged, change.Kind, change.Site) {
				merged = append(merged, change)
			}
		}
	}
	if err == nil && len(merged) > 0 && s.room() > 0 {
		var together []learn.Rollout
		if together, err = s.run(ctx, [][]advisor.Decision{merged}); err == nil {
			rollouts = append(together, rollouts...)
		}
	}
	for _, rollout := range rollouts {
		if len(rollout.Steps) > 0 && rollout.Reward > s.best.Reward {
			s.best = rollout
		}
	}
	return err
}

// propose makes new moves of one kind, in the situations that have had the fewest.
func (s *search) propose() (changes []advisor.Decision) {
	alike := map[learn.Situation][]*learn.Step{}
	var situations []learn.Situation
	for _, at := range s.random.Perm(len(s.best.Steps)) {
		if step := &s.best.Steps[at]; len(s.options.Kinds) == 0 || slices.Contains(s.options.Kinds, step.Kind) {
			situation := step.Situation()
			if alike[situation] = append(alike[situation], step); len(alike[situation]) == 1 {
				situations = append(situations, situation)
			}
		}
	}
	slices.SortStableFunc(situations, func(a, b learn.Situation) int { return cmp.Compare(s.rounds[a], s.rounds[b]) })
	moves := 1
	if s.credited {
		moves = min(changesPerProposal, (len(situations)+2)/3)
	}
	for _, situation := range situations {
		step := alike[situation][0]
		options := slices.DeleteFunc(s.random.Perm(len(step.Choices)), func(o int) bool {
			return o == step.Choice || s.tried[move{situation, o}]
		})
		if moves == 0 || len(options) == 0 || len(changes) > 0 && changes[0].Kind != step.Kind {
			continue
		}
		moves--
		s.tried[move{situation, options[0]}] = true
		s.rounds[situation]++
		for _, twin := range alike[situation] {
			changes = append(changes, twin.Decision(options[0]))
		}
	}
	return changes
}

type gain struct {
	changes []advisor.Decision
	reward  float64
}

// gains finds the changes that earned more than the best compilation does at the same sites.
func (s *search) gains(changes []advisor.Decision, rollout learn.Rollout) (gains []gain) {
	if len(rollout.Steps) == 0 {
		return nil
	}
	if !s.credited {
		gains = []gain{{changes, rollout.Reward - s.best.Reward}}
	}
	for _, credit := range rollout.Credits {
		g := gain{reward: credit.Reward}
		var credited []advisor.Decision
		for _, at := range credit.Steps {
			decision := rollout.Steps[at].Decision(rollout.Steps[at].Choice)
			if credited = append(credited, decision); slices.Contains(changes, decision) {
				g.changes = append(g.changes, decision)
			}
		}
		for _, earlier := range s.best.Credits {
			isCredited := func(at int) bool { return decides(credited, s.best.Steps[at].Kind, s.best.Steps[at].Site) }
			if slices.ContainsFunc(earlier.Steps, isCredited) {
				g.reward -= earlier.Reward
			}
		}
		gains = append(gains, g)
	}
	return slices.DeleteFunc(gains, func(g gain) bool { return g.reward <= 0 })
}

func (s *search) tuning() *Tuning {
	tuning := &Tuning{
		Departures: []advisor.Decision{}, Reward: s.best.Reward, Episodes: s.episodes, Exhausted: s.exhausted,
	}
	for _, step := range s.best.Steps {
		tuning.Decisions = append(tuning.Decisions, step.Decision(step.Choice))
		if step.Choice != step.Default {
			tuning.Departures = append(tuning.Departures, step.Decision(step.Choice))
		}
	}
	return tuning
}
