// Package ppo is proximal policy optimisation with no discount. A decision's advantage is what it earned, by its
// credits if there are any, beyond a learned baseline.
package ppo

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/training/internal/learn"
)

// Settings are described in the manual.
type Settings struct {
	Samples       int     `json:"samples" range:"1 1000"`
	Epochs        int     `json:"epochs" range:"1 100"`
	Minibatches   int     `json:"minibatches" range:"1 1000"`
	Rate          float64 `json:"rate" range:"0 1"`
	HalfLife      int     `json:"half_life" range:"0 1000000000"`
	Decay         float64 `json:"decay" range:"0 1"`
	Clip          float64 `json:"clip" range:"0.001 1"`
	Entropy       float64 `json:"entropy" range:"0 10"`
	UniformPull   float64 `json:"uniform_pull" range:"0 10"`
	MostAdvantage float64 `json:"most_advantage" range:"0.1 1000"`
	BaselineRate  float64 `json:"baseline_rate" range:"0 1"`
}

// Defaults get more out of each episode where episodes are dear. Where they are fast, a run has the time to explore
// widely and then to cool down.
func Defaults(fast, credited bool) Settings {
	s := Settings{
		Samples: 4, Epochs: 4, Minibatches: 4, Rate: 0.002, Decay: 0.01, Clip: 0.2,
		Entropy: 0.01, UniformPull: 0.003, MostAdvantage: 3, BaselineRate: 0.002,
	}
	if fast {
		s.Epochs, s.Rate, s.HalfLife, s.Decay, s.Entropy, s.MostAdvantage = 1, 0.005, 250, 0.05, 0.04, 20
	} else if credited { // otherwise an episode has only one reward, and more steps would fit its noise
		s.Minibatches = 16
	}
	return s
}

// Learner is PPO's state.
type Learner struct {
	Optimizers learn.Optimizers
	Baselines  map[string]*Baseline // by kind

	settings Settings
}

// With sets the settings, which no checkpoint holds.
func (l *Learner) With(settings Settings) *Learner {
	l.settings = settings
	return l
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
		for range l.settings.Samples {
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
		var samples []sample
		for ofModule := range slices.Chunk(rollouts, l.settings.Samples) {
			samples = append(samples, samplesOf(head, ofModule, round.Credited)...)
		}
		if len(samples) > 0 {
			l.teach(head, samples, round, figures)
		}
	}
	return figures, nil
}

func (l *Learner) teach(head learn.Head, samples []sample, round *learn.Round, figures map[string]float64) {
	s, cooling := l.settings, round.Cooling(l.settings.HalfLife)
	s.Entropy, s.UniformPull = cooling*s.Entropy, cooling*s.UniformPull
	baseline := l.baseline(head.Kind)
	advantages, explained := baseline.advantages(samples, s.BaselineRate, round.Random)
	// A round in which little was at stake must not count for as much as the others.
	spread := max(baseline.Unit, rounding)
	pass, entropy := head.NewPass(), 0.0
	lessons := make([]learn.Lesson, len(samples))
	for i, sample := range samples {
		logits, choice := pass.Logits(sample.example), sample.step.Choice
		entropy += entropyOf(logits) / float64(len(samples))
		// One dreadful option must not decide a whole update.
		advantage := max(-s.MostAdvantage, min(advantages[i]/spread, s.MostAdvantage))
		loss := s.surrogate(choice, logits[choice]-floats.LogSumExp(logits), advantage)
		lessons[i] = learn.Lesson{Example: sample.example, Loss: loss}
	}
	descent := learn.Descent{
		Steps: s.Epochs * s.Minibatches, Batch: (len(lessons) + s.Minibatches - 1) / s.Minibatches,
		Rate: cooling * s.Rate, Decay: s.Decay, Centred: true,
	}
	figures["loss/"+head.Kind] = descent.Fit(head.Network, l.Optimizers.For(head.Kind), lessons, round.Random)
	figures["entropy/"+head.Kind], figures["explained/"+head.Kind] = entropy, explained
}

func (l *Learner) baseline(kind string) *Baseline {
	if l.Baselines == nil {
		l.Baselines = map[string]*Baseline{}
	}
	if l.Baselines[kind] == nil {
		l.Baselines[kind] = &Baseline{}
	}
	return l.Baselines[kind]
}

func entropyOf(logits []float64) (entropy float64) {
	normaliser := floats.LogSumExp(logits)
	for _, logit := range logits {
		entropy -= math.Exp(logit-normaliser) * (logit - normaliser)
	}
	return entropy
}

// surrogate is the clipped objective with its entropy bonus, negated. That bonus has no slope once a policy is certain,
// so a faint pull towards the uniform one keeps it sampling.
func (s Settings) surrogate(choice int, oldLogProbability, advantage float64) learn.Loss {
	barrier := learn.CrossEntropy(choice, 1, s.UniformPull)
	return func(logits, slopes []float64) float64 {
		normaliser, entropy := floats.LogSumExp(logits), entropyOf(logits)
		ratio := math.Exp(logits[choice] - normaliser - oldLogProbability)
		gain := ratio * advantage
		pull := gain
		if clipped := max(1-s.Clip, min(ratio, 1+s.Clip)) * advantage; clipped < gain {
			gain, pull = clipped, 0
		}
		for i, logit := range logits {
			slopes[i] += math.Exp(logit-normaliser) * (pull + s.Entropy*(logit-normaliser+entropy))
		}
		slopes[choice] -= pull
		return barrier(logits, slopes) - gain - s.Entropy*entropy
	}
}
