package training

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/network"
	"github.com/nnc/nnc/internal/policyfile"
	"github.com/nnc/nnc/modelrunner"
	"github.com/nnc/nnc/training/internal/es"
	"github.com/nnc/nnc/training/internal/imitate"
	"github.com/nnc/nnc/training/internal/learn"
	"github.com/nnc/nnc/training/internal/ppo"
)

// An Algorithm is a way to learn.
type Algorithm string

// The algorithms. All but Cloning run many iterations.
const (
	Cloning   Algorithm = "bc"        // copy the heuristic
	PPO       Algorithm = "ppo"       // proximal policy optimisation
	ES        Algorithm = "es"        // evolution strategies
	Imitation Algorithm = "imitation" // search, and copy the best decisions found so far
	Rollout   Algorithm = "rollout"   // depart from the heuristic once in each episode, and learn where that pays
)

// The policies that training can start from, besides a stored one.
const (
	StartHeuristic = "heuristic" // a clone of it
	StartRandom    = "random"
	StartFirst     = "first" // always option 0: never inline, never fuse
)

// TrainOptions are the settings of [Train]. The zero value trains every kind of decision for ten minutes.
type TrainOptions struct {
	// Algorithm is by default Imitation if the environment gives credits or parts and is not fast. It is Rollout
	// if an exact one starts from the heuristic, and otherwise PPO.
	Algorithm Algorithm
	Start     string // one of the Start constants, or the folder of a policy that Train wrote
	// Teacher, if set, is cloned instead of the heuristic. Start is then only its name in the record.
	Teacher advisor.Advisor
	// TeacherPolicy is the folder of the policy that Teacher follows, if Train wrote it. Training then starts from
	// those very networks, and clones Teacher only for other kinds of decision.
	TeacherPolicy string
	Kinds         []string // the decisions to learn; the heuristic takes the others
	Ignore        []string // features that the policy must do without; * matches anything
	Seed          uint64
	Batch         int // modules in an update; 0 for the algorithm's own number, which suits one machine
	// Settings names a JSON file of the numbers that steer learning. It may leave out any of them.
	Settings string

	// Training ends at Budget or after Iterations, whichever is set and comes first. Both count
	// from the start of the run that is resumed. It also ends when validation has stalled.
	Budget     time.Duration
	Iterations int
	Resume     bool

	Workers  int // episodes at a time; 0 for one on each core
	Progress func(Iteration)

	Dispatcher Dispatcher // if set, it runs the episodes
}

// An Iteration reports one or more updates, and the validation after them.
// Number 0 is the policy that training starts from.
type Iteration struct {
	Number     int                `json:"number"`
	Updates    int                `json:"updates"`    // so far
	Episodes   int                `json:"episodes"`   // so far
	Failures   int                `json:"failures"`   // so far
	Validation float64            `json:"validation"` // the policy's mean reward on the validation modules
	Best       bool               `json:"best"`       // so far
	Figures    map[string]float64 `json:"figures"`    // the algorithm's own, as means over the updates
	Time       time.Time          `json:"time"`
	Elapsed    time.Duration      `json:"elapsed_ns"`
	Left       time.Duration      `json:"-"` // an estimate
}

// A Summary describes a finished run.
type Summary struct {
	Algorithm  Algorithm       `json:"algorithm"`
	Best       Iteration       `json:"best"`
	History    []Iteration     `json:"history"`
	Validation []string        `json:"validation_modules"`
	Metrics    string          `json:"metrics"`             // the folder to open in TensorBoard
	SetAside   []string        `json:"set_aside,omitempty"` // modules that fail even under the heuristic
	Settings   json.RawMessage `json:"settings"`            // all of them, as a file would give them
	Stalled    bool            `json:"stalled"`             // it ended because validation no longer improved
	// ValidatedOnTraining says that no module could be held back, so the validation figures flatter.
	ValidatedOnTraining bool `json:"validated_on_training"`
}

const (
	defaultBudget = 10 * time.Minute
	largestBatch  = 100_000
)

// Train writes to dir, as a SavedModel, the policy that did best on the validation modules. Where episodes are fast,
// its reward on training modules counts too. It keeps a checkpoint and metrics in the folder dir+".training". Where
// rewards have no noise, equal options with Iterations and no Budget give identical files, with any number of workers
// and across resumes.
// It never replaces an earlier run, finished or not: that can only be resumed.
func Train(ctx context.Context, environment Environment, dir string, options TrainOptions) (_ *Summary, err error) {
	t := &trainer{
		options: options, description: environment.Describe(), dir: dir,
		runner: newRunner(environment, options.Workers, options.Dispatcher),
	}
	if err := t.configure(); err != nil {
		return nil, err
	}
	if t.workspace, err = openWorkspace(dir); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.workspace.close()) }()
	if err := t.restore(); err != nil {
		return nil, err
	}
	t.began = time.Now().Add(-t.state.last().Elapsed)
	if err := t.iterate(ctx); err != nil {
		return nil, err
	}
	t.state.Finished = true
	if err := t.workspace.save(t.state); err != nil {
		return nil, err
	}
	return &Summary{
		t.options.Algorithm, t.state.best(), t.state.History, t.state.Validation, t.workspace.dir, t.state.SetAside,
		t.settings.text(), t.hasStalled(), t.state.isValidatedOnItself(),
	}, nil
}

type trainer struct {
	options     TrainOptions
	description Description
	settings    settings
	schemas     []*features.Schema // of the kinds to learn
	dir         string
	runner      runner
	workspace   *workspace
	state       *checkpoint
	began       time.Time
	current     Iteration
}

func (t *trainer) configure() (err error) {
	o := &t.options
	if o.Algorithm == "" && (t.description.Credits || t.description.Parts) && !t.description.Fast {
		o.Algorithm = Imitation
	}
	if o.Start = cmp.Or(
		o.Start,
		StartHeuristic,
	); o.Algorithm == "" && t.description.Exact &&
		o.Start == StartHeuristic {
		o.Algorithm = Rollout
	}
	o.Algorithm = cmp.Or(o.Algorithm, PPO)
	if o.Budget == 0 && o.Iterations == 0 {
		o.Budget = defaultBudget
	}
	switch {
	case !slices.Contains([]Algorithm{Cloning, PPO, ES, Imitation, Rollout}, o.Algorithm):
		return fmt.Errorf("unknown algorithm %q", o.Algorithm)
	case o.Budget < 0 || o.Iterations < 0:
		return errors.New("the budget and the number of iterations cannot be negative")
	case o.Batch < 0 || o.Batch > largestBatch:
		return fmt.Errorf("a batch has from 1 to %d modules", largestBatch)
	}
	if t.settings, err = settingsFor(t.description, *o); err != nil {
		return err
	}
	o.Ignore = matchingFeatures(t.description.Schemas, o.Ignore)
	if t.schemas, err = selectSchemas(t.description.Schemas, o.Kinds, o.Ignore); err != nil {
		return err
	}
	return cmp.Or(t.description.validate(), policyfile.CheckReplaceable(t.dir))
}

func (t *trainer) iterate(ctx context.Context) error {
	// The starting policy is outside the budget's power: without it there would be nothing to write.
	if len(t.state.History) == 0 {
		if err := t.iteration(ctx, t.start); err != nil {
			return err
		}
	}
	budgeted := ctx
	if t.options.Budget > 0 {
		var cancel context.CancelFunc
		budgeted, cancel = context.WithDeadline(ctx, t.began.Add(t.options.Budget))
		defer cancel()
	}
	for t.options.Algorithm != Cloning && !t.hasStalled() &&
		(t.options.Iterations == 0 || len(t.state.History) <= t.options.Iterations) {
		if err := t.iteration(budgeted, t.improve); err != nil {
			if budgeted.Err() == nil || ctx.Err() != nil {
				return err
			}
			t.state, err = t.workspace.load() // the cut iteration has changed the state in memory
			return err
		}
	}
	return nil
}

func (t *trainer) hasStalled() bool {
	return t.settings.Patience > 0 && t.state.last().Updates-t.state.best().Updates >= t.settings.Patience
}

type phase func(context.Context, *rand.Rand) (*learn.Policy, error)

// iteration makes the next policy, validates it and stores everything.
func (t *trainer) iteration(ctx context.Context, next phase) error {
	number, last := len(t.state.History), t.state.last()
	t.current = Iteration{
		Number: number, Updates: last.Updates, Episodes: last.Episodes, Failures: last.Failures,
		Figures: map[string]float64{},
	}
	if err := cmp.Or(ctx.Err(), t.workspace.clearScratch()); err != nil {
		return err
	}
	policy, err := next(ctx, rand.New(rand.NewPCG(t.options.Seed, uint64(number))))
	if err != nil {
		return err
	}
	if err := t.validate(ctx, policy); err != nil {
		return err
	}
	t.state.Networks = policy.Networks()
	if t.current.Best = t.state.isImprovedBy(t.current); t.current.Best {
		t.state.BestNetworks = policy.Clone().Networks()
	}
	t.current.Time, t.current.Elapsed = time.Now(), time.Since(t.began)
	t.state.History = append(t.state.History, t.current)
	if err := t.workspace.save(t.state); err != nil {
		return err
	}
	if t.current.Best {
		if err := t.export(); err != nil {
			return err
		}
	}
	if t.options.Progress != nil {
		t.current.Left = t.timeLeft()
		t.options.Progress(t.current)
	}
	return nil
}

func (t *trainer) timeLeft() time.Duration {
	o, now := t.options, t.current
	if o.Algorithm == Cloning {
		return 0
	}
	left := max(o.Budget-now.Elapsed, 0)
	if o.Iterations > 0 {
		byPace := now.Elapsed / time.Duration(now.Number+1) * time.Duration(o.Iterations-now.Number)
		if o.Budget == 0 || byPace < left {
			return byPace
		}
	}
	return left
}

func (t *trainer) improve(ctx context.Context, random *rand.Rand) (*learn.Policy, error) {
	policy, err := learn.Bind(t.state.Networks, t.schemas)
	if err != nil {
		return nil, err
	}
	counts := map[string]float64{}
	for range t.settings.UpdatesPerIteration {
		figures, err := t.update(ctx, policy, random)
		if err != nil {
			return nil, err
		}
		for name, value := range figures {
			counts[name]++
			t.current.Figures[name] += (value - t.current.Figures[name]) / counts[name]
		}
	}
	return policy, nil
}

func (t *trainer) update(ctx context.Context, policy *learn.Policy, random *rand.Rand) (map[string]float64, error) {
	learner, figures := t.learner(), map[string]float64{}
	round := &learn.Round{
		Policy: policy, Done: t.current.Updates, Credited: t.description.Credits, Random: random, Publish: t.publish,
	}
	if local, isLocal := t.runner.(localRunner); isLocal {
		defer clear(local.drafts)
		round.Publish = func(policy *learn.Policy) (string, error) {
			name := strconv.Itoa(len(local.drafts))
			local.drafts[name] = newDraft(policy)
			return name, nil
		}
	} else if err := t.workspace.clearScratch(); err != nil {
		return nil, err
	}
	count := cmp.Or(t.settings.Batch, learner.ModulesPerRound(len(t.state.Training)))
	round.Modules = deal(t.state.Training, round.Done*count, count, t.options.Seed)
	round.Run = func(episodes []learn.Episode) ([]learn.Rollout, error) {
		for i := range episodes {
			episodes[i].IsDraft = episodes[i].Policy != ""
		}
		rollouts, err := t.run(ctx, episodes)
		figures["reward/training"] = meanReward(rollouts)
		if err == nil {
			err = t.setAsideBroken(ctx, episodes, rollouts)
		}
		return rollouts, err
	}
	own, err := learner.Improve(round)
	maps.Copy(figures, own)
	t.current.Updates++
	return figures, err
}

// learners holds the state of whichever algorithm is in use.
type learners struct {
	PPO      ppo.Learner
	ES       es.Learner
	Sites    imitate.Sites
	Parts    imitate.Parts
	Modules  imitate.Modules
	Rollouts imitate.Rollouts
}

func (t *trainer) learner() learn.Learner {
	switch all := &t.state.Learners; {
	case t.options.Algorithm == PPO:
		return all.PPO.With(t.settings.PPO)
	case t.options.Algorithm == ES:
		return all.ES.With(t.settings.ES)
	case t.options.Algorithm == Rollout:
		return &all.Rollouts
	case t.description.Credits:
		return &all.Sites
	case t.description.Parts:
		return &all.Parts
	default:
		return &all.Modules
	}
}

func (t *trainer) run(ctx context.Context, episodes []learn.Episode) ([]learn.Rollout, error) {
	rollouts, err := t.runner.run(ctx, episodes)
	for _, rollout := range rollouts {
		t.current.Episodes++
		if rollout.Failure != "" {
			t.current.Failures++
		}
	}
	return rollouts, err
}

func (t *trainer) publish(policy *learn.Policy) (string, error) {
	dir := t.workspace.newScratch()
	return dir, policyfile.Write(dir, t.info(policy.Networks()), policy.Networks())
}

func (t *trainer) export() error {
	info, best := t.info(t.state.BestNetworks), t.state.best()
	info.Domains = t.state.Domains
	info.Training = map[string]string{
		"iteration": strconv.Itoa(best.Number), "episodes": strconv.Itoa(best.Episodes),
		"validation reward": fmt.Sprintf("%.4f on %d modules", best.Validation, len(t.state.Validation)),
		"updates":           strconv.Itoa(best.Updates), "settings": string(t.settings.text()),
	}
	if t.state.isValidatedOnItself() {
		info.Training["validation reward"] += " that it was trained on"
	}
	if len(t.options.Ignore) > 0 {
		info.Training["ignored features"] = strings.Join(t.options.Ignore, ",")
	}
	for _, name := range []string{"algorithm", "seed", "start", "corpus"} {
		info.Training[name] = t.state.Settings[name]
	}
	return policyfile.Write(t.dir, info, t.state.BestNetworks)
}

func (t *trainer) info(networks []*network.Network) modelrunner.Info {
	d := t.description
	learnt := slices.DeleteFunc(slices.Clone(t.schemas), func(s *features.Schema) bool {
		return !slices.ContainsFunc(networks, func(n *network.Network) bool { return n.Kind == s.Kind })
	})
	return modelrunner.Info{
		Compiler: d.Compiler, Objective: d.Objective, InstructionSet: d.InstructionSet, Schemas: learnt,
	}
}
