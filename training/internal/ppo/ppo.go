// Package ppo is proximal policy optimisation with no discount and no critic: a decision's baseline
// is what the other samples of its module earned.
package ppo

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/training/internal/learn"
)

const (
	samplesPerModule = 4
	clip             = 0.2
	entropyBonus     = 0.01
	epochs           = 4
	// The entropy bonus has no slope once a policy is certain,
	// so a faint pull towards the uniform one keeps it sampling.
	uniformPull   = 0.003
	mostAdvantage = 3 // in root-mean-square advantages: one dreadful option must not decide a whole update
)

// Learner is PPO's state.
type Learner struct {
	Optimizers learn.Optimizers
}

// ModulesPerRound implements [learn.Learner].
func (*Learner) ModulesPerRound(int) int { return 8 }

// Improve implements [learn.Learner].
func (l *Learner) Improve(round *learn.Round) (map[string]float64, error) {
	published, err := round.Publish(round.Policy)
	if err != nil {
		return nil, err
	}
	var episodes []learn.Episode
	for _, module := range round.Modules {
		for range samplesPerModule {
			episodes = append(episodes, learn.Episode{
				Module: module, Policy: published, Sample: true, Seed: round.Random.Uint64(),
			})
		}
	}
	rollouts, err := round.Run(episodes)
	if err != nil {
		return nil, err
	}
	figures := map[string]float64{}
	for _, head := range round.Policy.Heads {
		var steps []*learn.Step
		var advantages []float64
		for first := 0; first < len(rollouts); first += samplesPerModule {
			s, a := advantagesOf(head.Kind, rollouts[first:first+samplesPerModule], round.Credited)
			steps, advantages = append(steps, s...), append(advantages, a...)
		}
		spread := floats.Norm(advantages, 2) / math.Sqrt(float64(len(advantages)))
		if len(steps) == 0 {
			continue
		}
		pass, entropy := head.NewPass(), 0.0
		lessons := make([]learn.Lesson, len(steps))
		for i, step := range steps {
			example := head.Example(step)
			logits := pass.Logits(example)
			entropy += entropyOf(logits) / float64(len(steps))
			advantage := max(-mostAdvantage, min(advantages[i]/max(spread, 1e-12), mostAdvantage))
			loss := surrogate(step.Choice, logits[step.Choice]-floats.LogSumExp(logits), advantage)
			lessons[i] = learn.Lesson{Example: example, Loss: loss}
		}
		// Without credits a round holds only one reward an episode, and more steps would fit their noise.
		batches := 4
		if round.Credited {
			batches = min(max(len(lessons)/64, batches), 32)
		}
		descent := learn.Descent{
			Steps: epochs * batches, Batch: (len(lessons) + batches - 1) / batches, Rate: 0.002, Decay: 0.01,
		}
		figures["loss/"+head.Kind] = descent.Fit(head.Network, l.Optimizers.For(head.Kind), lessons, round.Random)
		figures["entropy/"+head.Kind] = entropy
	}
	return figures, nil
}

// advantagesOf compares each step with the other samples of one module: at the same site where
// rewards are credited to sites, and otherwise as a whole.
func advantagesOf(kind string, samples []learn.Rollout, credited bool) (steps []*learn.Step, advantages []float64) {
	type tally struct{ sum, count float64 }
	var whole tally
	bySite := map[string]tally{}
	for _, sample := range samples {
		if sample.Failure == "" {
			whole = tally{whole.sum + sample.Reward, whole.count + 1}
		}
		for i, reward := range sample.StepRewards(credited) {
			if step := &sample.Steps[i]; step.Kind == kind {
				bySite[step.Site] = tally{bySite[step.Site].sum + reward, bySite[step.Site].count + 1}
				steps, advantages = append(steps, step), append(advantages, reward)
			}
		}
	}
	for i, step := range steps {
		peers := whole
		if credited {
			peers = bySite[step.Site]
		}
		if peers.count > 1 { // else the baseline is the heuristic, which earns 0
			advantages[i] -= (peers.sum - advantages[i]) / (peers.count - 1)
		}
		if math.Abs(advantages[i]) < 1e-12 { // rounding, which normalising would magnify
			advantages[i] = 0
		}
	}
	return steps, advantages
}

func entropyOf(logits []float64) (entropy float64) {
	normaliser := floats.LogSumExp(logits)
	for _, logit := range logits {
		entropy -= math.Exp(logit-normaliser) * (logit - normaliser)
	}
	return entropy
}

// surrogate is the clipped objective with its entropy bonus, negated.
func surrogate(choice int, oldLogProbability, advantage float64) learn.Loss {
	barrier := learn.CrossEntropy(choice, 1, uniformPull)
	return func(logits, slopes []float64) float64 {
		normaliser, entropy := floats.LogSumExp(logits), entropyOf(logits)
		ratio := math.Exp(logits[choice] - normaliser - oldLogProbability)
		gain := ratio * advantage
		pull := gain
		if clipped := max(1-clip, min(ratio, 1+clip)) * advantage; clipped < gain {
			gain, pull = clipped, 0
		}
		for i, logit := range logits {
			slopes[i] += math.Exp(logit-normaliser) * (pull + entropyBonus*(logit-normaliser+entropy))
		}
		slopes[choice] -= pull
		return barrier(logits, slopes) - gain - entropyBonus*entropy
	}
}
