package imitate

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/training/internal/learn"
)

const (
	rolloutsPerModule = 16
	rewardUnit        = 0.02 // of stakes
	// Blunders are rare and large, so a lower limit would make a policy rash.
	mostRolloutStake = 0.5 / rewardUnit
	// A departure is taken only where it is expected to earn more than this.
	rolloutPull = 0.003 / rewardUnit
)

// Rollouts is one step of policy iteration from the heuristic, for rewards that are exact. Each episode departs from
// the heuristic at one site and then follows it to the end, so its whole reward is what that departure is worth.
type Rollouts struct {
	Tried Sites
}

// ModulesPerRound implements [learn.Learner].
func (*Rollouts) ModulesPerRound(corpus int) int { return min(corpus, 48) }

// A departure takes an option at one step of the heuristic's episode.
type departure struct {
	module, place, turn int
	step                *learn.Step
	option              int
	appeal              float64
}

// Improve implements [learn.Learner].
func (l *Rollouts) Improve(round *learn.Round) (map[string]float64, error) {
	surveyed, err := survey(round)
	if err != nil {
		return nil, err
	}
	var departures []departure
	for module := range surveyed {
		departures = append(departures, l.plan(round, module, surveyed[module].Steps)...)
	}
	// The modules take turns, so that workers seldom contend for what an environment remembers of one.
	slices.SortStableFunc(departures, func(a, b departure) int { return cmp.Compare(a.turn, b.turn) })
	episodes := make([]learn.Episode, len(departures))
	for i, d := range departures {
		episodes[i].Module = round.Modules[d.module]
		episodes[i].Overrides = append(episodes[i].Overrides, d.step.Decision(d.option))
	}
	rollouts, err := round.Run(episodes)
	if err != nil {
		return nil, err
	}
	found := make([]float64, len(surveyed))
	for i, d := range departures {
		if entry := l.Tried.entry(d.step); rollouts[i].Failure == "" {
			entry.Earned[d.option], entry.Weight[d.option] = rollouts[i].Reward, 1
			found[d.module] = max(found[d.module], rollouts[i].Reward)
		}
	}
	figures := map[string]float64{"reward/best found": floats.Sum(found) / float64(len(found))}
	for _, head := range round.Policy.Heads {
		figures["loss/"+head.Kind] = l.teach(head, learn.OfKind(head.Kind, surveyed), round.Random)
	}
	return figures, nil
}

// plan draws departures that are new, each the likelier the more the policy favours it.
func (l *Rollouts) plan(round *learn.Round, module int, steps []learn.Step) (planned []departure) {
	var all []departure
	for _, head := range round.Policy.Heads {
		own := l.untried(head, module, steps)
		appeals := make([]float64, len(own))
		for i, d := range own {
			appeals[i] = d.appeal
		}
		for _, d := range own {
			// However sure the policy is of a kind, that gets trials by the root of its options' number.
			d.appeal += math.Log(float64(len(own)))/2 - floats.LogSumExp(appeals) - math.Log(round.Random.ExpFloat64())
			all = append(all, d)
		}
	}
	slices.SortStableFunc(all, func(a, b departure) int { return cmp.Compare(b.appeal, a.appeal) })
	for _, d := range all {
		if len(planned) == rolloutsPerModule {
			break
		}
		if entry := l.Tried.entry(d.step); entry.Asked[d.option] == 0 {
			entry.Asked[d.option]++
			planned = append(planned, d)
		}
	}
	// Late departures go first, while an environment still remembers the heuristic's way to them.
	slices.SortStableFunc(planned, func(a, b departure) int { return cmp.Compare(b.place, a.place) })
	for turn := range planned {
		planned[turn].turn = turn
	}
	return planned
}

func (l *Rollouts) untried(head learn.Head, module int, steps []learn.Step) (departures []departure) {
	pass := head.NewPass()
	for place := range steps {
		step := &steps[place]
		if step.Kind != head.Kind {
			continue
		}
		logits, entry := pass.Logits(head.Example(step)), l.Tried.entry(step)
		total := floats.LogSumExp(logits)
		for option, logit := range logits {
			if option != step.Default && entry.Asked[option] == 0 {
				departures = append(departures, departure{module, place, 0, step, option, logit - total})
			}
		}
	}
	return departures
}

// teach keeps a different part of the table from each member, and lets the head depart only where all of them would.
// Gains are rare and blunders are dear, so one lucky site must not make a rule.
func (l *Rollouts) teach(head learn.Head, habits []*learn.Step, random *rand.Rand) (loss float64) {
	lessons, steps := make([][]learn.Lesson, members), slices.Clone(habits)
	for i := range l.Tried.Table {
		if entry := &l.Tried.Table[i]; entry.Step.Kind == head.Kind && floats.Sum(entry.Weight) > 0 {
			own := entry.rolloutLessons(head)
			for member := range members {
				if member != i%members || len(lessons[member]) == 0 {
					lessons[member] = append(lessons[member], own...)
				}
			}
			steps = append(steps, slices.Repeat([]*learn.Step{&entry.Step}, len(own))...)
		}
	}
	if len(lessons[0]) == 0 {
		return 0
	}
	descent := learn.Descent{
		Steps: min(100+len(steps)/4, 500), Batch: 32, Rate: 0.01, Decay: 0.1, Anneal: true, Centred: true,
	}
	passes, loss := l.Tried.Committees.fit(head, lessons, descent, random)
	agreed := make([]learn.Lesson, len(steps))
	for i, step := range steps {
		example := head.Example(step)
		agreed[i] = learn.Lesson{Example: example, Loss: agreementLoss(waryLogits(passes, example, step.Default))}
	}
	distil(head, agreed, descent, random)
	return loss
}

// rolloutLessons spreads a site that gained over several lessons, or most steps of descent would meet no gain.
func (e *Entry) rolloutLessons(head learn.Head) []learn.Lesson {
	stake := func(reward float64) float64 { return min(reward/rewardUnit, mostRolloutStake) }
	copies, preferences := 1+math.Floor(2*stake(floats.Max(e.Earned))), e.preferences()
	for i := range preferences {
		preferences[i].stake = stake(preferences[i].stake) / copies
	}
	prior := learn.CrossEntropy(e.Step.Default, 0, rolloutPull/copies)
	lesson := learn.Lesson{Example: head.Example(&e.Step), Loss: rankingLoss(preferences, prior)}
	return slices.Repeat([]learn.Lesson{lesson}, int(copies))
}
