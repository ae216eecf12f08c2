// Package imitate trains a policy on the best decisions found so far. It forgets no measurement,
// which suits rewards that are dear.
package imitate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/training/internal/learn"
)

const (
	// Few enough that two of them seldom meet in one kernel, and so that each is credited alone.
	sitesPerTrial   = 8
	trialsPerModule = 5
	// The heuristic's pull at every site, in mean stakes. It decides where nothing was measured.
	heuristicPull = 0.05
	mostStake     = 8 // in mean stakes
	// A gain over the heuristic counts for less than a loss, so only measurements that mostly agree overturn it.
	gainTrust = 0.55
)

// Sites is the learner for environments that credit rewards to sites. It keeps what each option
// earned in each situation, tries those that the policy favours, and fits the policy to rank them.
type Sites struct {
	Table      []Entry
	Committees Committees

	index map[learn.Situation]int
}

// An Entry holds the trials in one situation, by option. The heuristic's option earns 0 by definition.
type Entry struct {
	Step           learn.Step
	Earned, Weight []float64 // Earned is weighted
	Asked          []int     // how often a trial was planned, whatever came of it
}

// ModulesPerRound implements [learn.Learner].
func (*Sites) ModulesPerRound(corpus int) int { return min(6, (corpus+1)/2) }

// Improve implements [learn.Learner].
func (l *Sites) Improve(round *learn.Round) (map[string]float64, error) {
	surveyed, err := survey(round)
	if err != nil {
		return nil, err
	}
	published, err := round.Publish(round.Policy)
	if err != nil {
		return nil, err
	}
	var episodes []learn.Episode
	promise := l.promise(round.Policy.Heads)
	for i, module := range round.Modules {
		for range trialsPerModule {
			head := round.Policy.Heads[learn.Draw(promise, round.Random)]
			trial := l.planTrial(round, head, module, learn.OfKind(head.Kind, surveyed[i:i+1]))
			if len(trial.Overrides) > 0 {
				episodes = append(episodes, trial)
			}
		}
		if i%3 == 0 { // the policy's own path shows the situations that only its earlier choices lead to
			episodes = append(episodes, learn.Episode{Module: module, Policy: published})
		}
	}
	rollouts, err := round.Run(episodes)
	if err != nil {
		return nil, err
	}
	for _, rollout := range rollouts {
		l.remember(rollout)
	}
	figures := map[string]float64{}
	for _, head := range round.Policy.Heads {
		lessons := l.lessons(head)
		descent := learn.Descent{
			Steps: min(100+len(lessons)/4, 400), Batch: 32, Rate: 0.005, Decay: 0.5, Anneal: true, Centred: true,
		}
		habits := learn.OfKind(head.Kind, surveyed)
		figures["loss/"+head.Kind] = l.Committees.teach(head, lessons, habits, descent, round.Random)
		figures["situations/"+head.Kind] = float64(len(lessons))
	}
	return figures, nil
}

// survey runs the heuristic on a round's modules.
func survey(round *learn.Round) ([]learn.Rollout, error) {
	episodes := make([]learn.Episode, len(round.Modules))
	for i, module := range round.Modules {
		episodes[i].Module = module
	}
	return round.Run(episodes)
}

// promise gives logits by which to share trials among the kinds of decision: in proportion to the gain
// that each has shown for a measurement, but never so few that a kind could not prove that wrong.
func (l *Sites) promise(heads []learn.Head) []float64 {
	yields := make([]float64, len(heads))
	for h, head := range heads {
		measured := 1.0
		for i := range l.Table {
			if entry := &l.Table[i]; entry.Step.Kind == head.Kind {
				yields[h] += max(floats.Max(entry.Earned), 0)
				measured += floats.Sum(entry.Weight)
			}
		}
		yields[h] /= measured
	}
	floats.AddConst(floats.Max(yields)/10+1e-12, yields)
	for h := range yields {
		yields[h] = math.Log(yields[h])
	}
	return yields
}

func (l *Sites) entry(step *learn.Step) *Entry {
	if l.index == nil {
		l.index = map[learn.Situation]int{}
		for i := range l.Table {
			l.index[l.Table[i].Step.Situation()] = i
		}
	}
	situation := step.Situation()
	if _, known := l.index[situation]; !known {
		l.index[situation] = len(l.Table)
		n := len(step.Choices)
		l.Table = append(l.Table, Entry{*step, make([]float64, n), make([]float64, n), make([]int, n)})
	}
	return &l.Table[l.index[situation]]
}

// planTrial departs from the heuristic at a few sites, each time for an option that is new there.
func (l *Sites) planTrial(round *learn.Round, head learn.Head, module string, steps []*learn.Step) learn.Episode {
	trial, pass := learn.Episode{Module: module}, head.NewPass()
	planned := map[learn.Situation]bool{}
	for _, at := range round.Random.Perm(len(steps)) {
		step := steps[at]
		if len(trial.Overrides) == min(sitesPerTrial, (len(steps)+1)/2) {
			break
		}
		entry, logits := l.entry(step), pass.Logits(head.Example(step))
		for option := range logits {
			if option == step.Default || entry.Asked[option] > 0 {
				logits[option] = math.Inf(-1)
			}
		}
		if math.IsInf(floats.Max(logits), -1) || planned[step.Situation()] {
			continue
		}
		option := learn.Draw(logits, round.Random)
		entry.Asked[option]++
		planned[step.Situation()] = true
		trial.Overrides = append(trial.Overrides, step.Decision(option))
	}
	return trial
}

// remember splits each credit evenly among the steps that left the heuristic, and trusts it the less the more they are.
func (l *Sites) remember(rollout learn.Rollout) {
	for _, credit := range rollout.Credits {
		departures := slices.DeleteFunc(slices.Clone(credit.Steps), func(i int) bool {
			return rollout.Steps[i].Choice == rollout.Steps[i].Default
		})
		n := float64(len(departures))
		for _, i := range departures {
			step := &rollout.Steps[i]
			entry := l.entry(step)
			entry.Earned[step.Choice] += credit.Reward / n / (n * n)
			entry.Weight[step.Choice] += 1 / (n * n)
		}
	}
}

// preferences sets the heuristic's option, and the best one, against every other that was measured.
func (e *Entry) preferences() (list []preference) {
	earned := func(option int) float64 {
		if option == e.Step.Default {
			return 0
		}
		return e.Earned[option] / max(e.Weight[option], 1)
	}
	best := e.Step.Default
	for option := range e.Weight {
		if earned(option) > earned(best) {
			best = option
		}
	}
	for option, weight := range e.Weight {
		for _, rival := range slices.Compact([]int{e.Step.Default, best}) {
			if lead := earned(option) - earned(rival); weight > 0 && lead > 0 {
				list = append(list, preference{option, rival, lead})
			} else if weight > 0 && option != rival {
				list = append(list, preference{rival, option, -lead})
			}
		}
	}
	return list
}

func (l *Sites) lessons(head learn.Head) (lessons []learn.Lesson) {
	var entries []*Entry
	var lists [][]preference
	var stakes []float64
	for i := range l.Table {
		if entry := &l.Table[i]; entry.Step.Kind == head.Kind && floats.Sum(entry.Weight) > 0 {
			list := entry.preferences()
			entries, lists = append(entries, entry), append(lists, list)
			for _, p := range list {
				stakes = append(stakes, p.stake)
			}
		}
	}
	if floats.Sum(stakes) == 0 {
		return nil
	}
	unit := typicalStake(stakes)
	for i, entry := range entries {
		for j := range lists[i] {
			p := &lists[i][j]
			if p.stake = min(p.stake/unit, mostStake); p.worse == entry.Step.Default {
				p.stake *= gainTrust
			}
		}
		prior := learn.CrossEntropy(entry.Step.Default, 0, heuristicPull)
		lessons = append(lessons, learn.Lesson{Example: head.Example(&entry.Step), Loss: rankingLoss(lists[i], prior)})
	}
	return lessons
}
