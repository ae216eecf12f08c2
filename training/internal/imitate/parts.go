package imitate

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/internal/network"
	"github.com/nnc/nnc/training/internal/learn"
)

const (
	trialsPerPath = 5
	// With more departures than this, most of them meet in some part and share its credit.
	partsPerDeparture = 4
	leastSteadiness   = 0.01 // with none, routine sites would be sampled like the others
	mostKinds         = 6    // a gain that more unlike departures share says nothing about any of them
	// Findings speak of the policy that was followed after them, so the oldest are forgotten.
	mostFindings = 60000
	habitsPerFit = 6000
	// The first policy's choice counts for this share of each finding's stake,
	// so only evidence that mostly agrees overturns it.
	firstShare = 0.3
	firstPull  = 0.05 // where nothing was measured, in mean stakes
	firstDoubt = 0.1
	// Losses have a longer tail than gains, and it is their sum that counts:
	// a low limit hides what a rare blunder costs.
	mostPartStake = 100 // in mean stakes
	// A larger stake is spread over several lessons, or one of them would throw a whole step of descent off.
	lessonStake = 4
)

// Parts is the learner for environments that tell the cost of each part of their output. It is policy
// iteration: follow the policy, follow it again with a few departures, credit each part that changed to the
// departures that could reach it, and fit the policy to prefer whichever way was cheaper.
type Parts struct {
	Findings   []Finding
	First      map[string]*network.Network // the policy that training started from, by kind
	Committees Committees
}

// A Finding says that Step's choice earned Gain more than the option that the policy preferred.
type Finding struct {
	Step      learn.Step
	Preferred int
	Gain      float64
	Weight    float64
}

// ModulesPerRound implements [learn.Learner].
func (*Parts) ModulesPerRound(corpus int) int { return min(corpus, 32) }

// Improve implements [learn.Learner].
func (l *Parts) Improve(round *learn.Round) (map[string]float64, error) {
	published, err := round.Publish(round.Policy)
	if err != nil {
		return nil, err
	}
	episodes := make([]learn.Episode, len(round.Modules))
	for i, module := range round.Modules {
		episodes[i] = learn.Episode{Module: module, Policy: published}
	}
	paths, err := round.Run(episodes)
	if err != nil {
		return nil, err
	}
	var trials []learn.Episode
	var origins []*learn.Rollout
	for i := range paths {
		share := departureShare(round.Policy, &paths[i])
		for trial := 0; trial < trialsPerPath && share > 0; trial++ {
			episode := episodes[i]
			episode.Sample, episode.Seed = true, round.Random.Uint64()
			episode.Steadiness, episode.Kin = max(1-share, leastSteadiness), trial%2 == 1
			trials, origins = append(trials, episode), append(origins, &paths[i])
		}
	}
	rollouts, err := round.Run(trials)
	if err != nil {
		return nil, err
	}
	figures, before := map[string]float64{}, len(l.Findings)
	for i := range rollouts {
		if rollouts[i].Failure == "" {
			l.Findings = append(l.Findings, compare(origins[i], &rollouts[i])...)
		}
	}
	for _, path := range paths {
		figures["reward/policy"] += path.Reward / float64(len(paths))
	}
	figures["findings/new"] = float64(len(l.Findings) - before)
	l.Findings = l.Findings[max(len(l.Findings)-mostFindings, 0):]
	for _, head := range round.Policy.Heads {
		habits := learn.OfKind(head.Kind, paths)
		round.Random.Shuffle(len(habits), func(i, j int) { habits[i], habits[j] = habits[j], habits[i] })
		findings := slices.DeleteFunc(slices.Clone(l.Findings), func(f Finding) bool {
			return f.Step.Kind != head.Kind
		})
		if len(findings) == 0 {
			continue
		}
		if l.First == nil {
			l.First = map[string]*network.Network{}
		}
		if l.First[head.Kind] == nil {
			l.First[head.Kind] = head.Clone()
		}
		lessons := lessonsOf(head, l.First[head.Kind].NewPass(), findings, habits[:min(len(habits), habitsPerFit)])
		descent := learn.Descent{
			Steps: min(40+len(lessons)/12, 1500), Batch: 128, Rate: 0.004, Decay: 0.3, Anneal: true, Centred: true,
		}
		figures["loss/"+head.Kind] = l.Committees.teach(head, lessons, nil, descent, round.Random)
	}
	return figures, nil
}

// departureShare is the share of sites at which a trial should sample,
// to depart from the path about as often as is wanted.
func departureShare(policy *learn.Policy, path *learn.Rollout) float64 {
	expected, parts := 0.0, 0.0
	for _, head := range policy.Heads {
		pass := head.NewPass()
		for _, step := range learn.OfKind(head.Kind, []learn.Rollout{*path}) {
			logits := pass.Logits(head.Example(step))
			doubt := 1 - math.Exp(floats.Max(logits)-floats.LogSumExp(logits))
			if step.IsRoutine {
				doubt *= learn.RoutineShare
			}
			expected += doubt
		}
	}
	for _, part := range path.Parts {
		if part.Cost > 0 {
			parts++
		}
	}
	if expected == 0 {
		return 0
	}
	return min(max(parts/partsPerDeparture, 1.5)/expected, 1)
}

// compare joins the departures that could reach the same changed part, and splits the gain of each
// group evenly. It trusts a split the less, the more unlike its members are.
func compare(path, trial *learn.Rollout) (findings []Finding) {
	costs := map[string]float64{}
	for _, part := range path.Parts {
		costs[part.Name] = part.Cost
	}
	type group struct {
		steps []int
		gain  float64
	}
	groups := map[int]*group{} // by step
	for _, part := range trial.Parts {
		joined := &group{gain: costs[part.Name] - part.Cost}
		if joined.gain == 0 {
			continue
		}
		for _, step := range part.Steps {
			met := groups[step]
			if met == joined {
				continue
			} else if met == nil {
				met = &group{steps: []int{step}}
			}
			joined.steps, joined.gain = append(joined.steps, met.steps...), joined.gain+met.gain
			for _, member := range met.steps {
				groups[member] = joined
			}
		}
	}
	for _, step := range slices.Sorted(maps.Keys(groups)) {
		g, kinds := groups[step], map[uint64]bool{}
		for _, member := range g.steps {
			kinds[trial.Departures[member].Kin] = true
		}
		if g.gain != 0 && len(kinds) <= mostKinds {
			kept := trial.Steps[step]
			kept.Site = ""
			findings = append(findings, Finding{
				kept, trial.Departures[step].Preferred, g.gain / float64(len(g.steps)), 1 / float64(len(kinds)),
			})
		}
	}
	return findings
}

// lessonsOf pulls towards the first policy at the findings, and at the steps that the head has just taken.
func lessonsOf(
	head learn.Head, first *network.Pass, findings []Finding, habits []*learn.Step,
) (lessons []learn.Lesson) {
	pull := func(example network.Example, weight float64) learn.Loss {
		return learn.CrossEntropy(floats.MaxIdx(first.Logits(example)), firstDoubt, weight)
	}
	for _, step := range habits {
		example := head.Example(step)
		lessons = append(lessons, learn.Lesson{Example: example, Loss: pull(example, firstPull)})
	}
	stakes := make([]float64, len(findings))
	for i, f := range findings {
		stakes[i] = math.Abs(f.Gain)
	}
	unit := typicalStake(stakes)
	for i := range findings {
		f := &findings[i]
		stake := f.Weight * min(math.Abs(f.Gain)/unit, mostPartStake)
		copies := math.Ceil(stake / lessonStake)
		p, example := preference{f.Step.Choice, f.Preferred, stake / copies}, head.Example(&f.Step)
		if f.Gain < 0 {
			p.better, p.worse = p.worse, p.better
		}
		lesson := learn.Lesson{Example: example, Loss: rankingLoss([]preference{p}, pull(example, firstShare*p.stake))}
		for range int(copies) {
			lessons = append(lessons, lesson)
		}
	}
	return lessons
}
