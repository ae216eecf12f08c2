package imitate

import (
	"maps"
	"slices"

	"github.com/nnc/nnc/training/internal/learn"
)

const samplesPerModule = 4

// Modules is the learner for environments that reward only whole episodes. It keeps the best episode
// of each module, the heuristic's included, and clones those.
type Modules struct {
	Best       map[string]learn.Rollout
	Optimizers learn.Optimizers
}

// ModulesPerRound implements [learn.Learner].
func (*Modules) ModulesPerRound(int) int { return 8 }

// Improve implements [learn.Learner].
func (l *Modules) Improve(round *learn.Round) (map[string]float64, error) {
	published, err := round.Publish(round.Policy)
	if err != nil {
		return nil, err
	}
	if l.Best == nil {
		l.Best = map[string]learn.Rollout{}
	}
	var episodes []learn.Episode
	for _, module := range round.Modules {
		if _, known := l.Best[module]; !known {
			episodes = append(episodes, learn.Episode{Module: module})
		}
		for i := range samplesPerModule {
			episodes = append(episodes, learn.Episode{
				Module: module, Policy: published, Sample: i > 0, Seed: round.Random.Uint64(),
			})
		}
	}
	rollouts, err := round.Run(episodes)
	if err != nil {
		return nil, err
	}
	for i, rollout := range rollouts {
		best, known := l.Best[episodes[i].Module]
		if rollout.Failure == "" && (!known || rollout.Reward > best.Reward) {
			l.Best[episodes[i].Module] = rollout
		}
	}
	figures := map[string]float64{}
	var kept []learn.Rollout
	for _, module := range slices.Sorted(maps.Keys(l.Best)) {
		kept = append(kept, l.Best[module])
		figures["reward/best found"] += l.Best[module].Reward / float64(len(l.Best))
	}
	for _, head := range round.Policy.Heads {
		var lessons []learn.Lesson
		for _, step := range learn.OfKind(head.Kind, kept) {
			loss := learn.CrossEntropy(step.Choice, 0.1, 1)
			lessons = append(lessons, learn.Lesson{Example: head.Example(step), Loss: loss})
		}
		descent := learn.Descent{Steps: min(20+len(lessons)/16, 300), Batch: 64, Rate: 0.005, Decay: 0.1, Anneal: true}
		figures["loss/"+head.Kind] = descent.Fit(head.Network, l.Optimizers.For(head.Kind), lessons, round.Random)
	}
	return figures, nil
}
