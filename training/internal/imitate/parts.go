package imitate

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/training/internal/learn"
)

const (
	trialsPerPath = 5
	// With more departures than this, most of them meet in some part and share its credit.
	partsPerDeparture = 4
	mostKinds         = 6 // a gain that more unlike departures share says nothing about any of them
	// Findings speak of the policy that was followed after them, so the oldest are forgotten.
	mostFindings = 60000
	habitsPerFit = 6000
)

// Parts is the learner for environments that tell the cost of each part of their output. It is policy
// iteration: follow the policy, follow it again with a few departures, credit each part that changed to the
// departures that could reach it, and fit the policy to prefer whichever way was cheaper.
type Parts struct {
	Findings   []Finding
	Committees map[string]*Committee // by kind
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
			episode.Sample, episode.Seed, episode.Steadiness, episode.Kin = true, round.Random.Uint64(), 1-share, trial%2 == 1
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
		findings := slices.DeleteFunc(slices.Clone(l.Findings), func(f Finding) bool { return f.Step.Kind != head.Kind })
		if len(findings) == 0 {
			continue
		}
		if l.Committees == nil {
			l.Committees = map[string]*Committee{}
		}
		if l.Committees[head.Kind] == nil {
			l.Committees[head.Kind] = &Committee{First: head.Clone()}
		}
		figures["loss/"+head.Kind] = l.Committees[head.Kind].teach(head, findings, habits[:min(len(habits), habitsPerFit)], round.Random)
	}
	return figures, nil
}

// departureShare is the share of sites at which a trial should sample, to depart from the path about as often as is wanted.
func departureShare(policy *learn.Policy, path *learn.Rollout) float64 {
	expected, parts := 0.0, 0.0
	for _, head := range policy.Heads {
		pass := head.NewPass()
		for _, step := range learn.OfKind(head.Kind, []learn.Rollout{*path}) {
			logits := pass.Logits(head.Example(step))
			expected += 1 - math.Exp(floats.Max(logits)-floats.LogSumExp(logits))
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
			findings = append(findings, Finding{kept, trial.Departures[step].Preferred, g.gain / float64(len(g.steps)), 1 / float64(len(kinds))})
		}
	}
	return findings
}
