package ppo

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/nnc/nnc/internal/network"
	"github.com/nnc/nnc/training/internal/learn"
)

// A sample is a step with what it earned.
type sample struct {
	step    *learn.Step
	example network.Example
	earned  float64
	peers   float64 // the mean of what the module's other episodes earned there, or the heuristic's 0
}

// samplesOf compares each step with the other episodes of one module: at the same site where rewards are credited to
// sites, and otherwise as a whole.
func samplesOf(head learn.Head, episodes []learn.Rollout, credited bool) (samples []sample) {
	type tally struct{ sum, count float64 }
	var whole tally
	bySite := map[string]tally{}
	for _, episode := range episodes {
		if episode.Failure == "" {
			whole = tally{whole.sum + episode.Reward, whole.count + 1}
		}
		for i, earned := range episode.StepRewards(credited) {
			if step := &episode.Steps[i]; step.Kind == head.Kind {
				bySite[step.Site] = tally{bySite[step.Site].sum + earned, bySite[step.Site].count + 1}
				samples = append(samples, sample{step: step, example: head.Example(step), earned: earned})
			}
		}
	}
	for i := range samples {
		s, peers := &samples[i], whole
		if credited {
			peers = bySite[s.step.Site]
		}
		if peers.count > 1 {
			s.peers = (peers.sum - s.earned) / (peers.count - 1)
		}
	}
	return samples
}

// A Baseline learns what a step will earn beyond its peers' mean, from its site and from that mean. It never sees the
// choice, so it takes noise out of the gradient and adds no bias.
type Baseline struct {
	Network *network.Network
	Adam    learn.Adam
	Unit    float64 // of its output: a running root mean square of what it predicts
}

const (
	baselineWidth = 16
	unitMemory    = 0.9
	mostPeers     = 5 // in units
	// Rewards have long tails, so an error past this many units pulls no harder.
	mostError = 2
	// A smaller difference is rounding, which normalising would magnify.
	rounding = 1e-12
)

// advantages returns what the samples earned beyond the baseline, which then learns from them. It also gives the share
// of their variance about the peers' mean that it explained.
func (b *Baseline) advantages(samples []sample, rate float64, random *rand.Rand) (_ []float64, explained float64) {
	advantages, before, after := make([]float64, len(samples)), 0.0, 0.0
	for _, s := range samples {
		before += (s.earned - s.peers) * (s.earned - s.peers) / float64(len(samples))
	}
	if math.Sqrt(before) < rounding {
		return advantages, 0
	}
	if b.Network == nil {
		b.Unit = math.Sqrt(before)
		inputs := make([]network.Input, len(b.inputOf(samples[0]).Shared))
		b.Network = &network.Network{Shared: inputs, Choices: 1, Hidden: []int{baselineWidth}}
		b.Network.Initialize(random)
		last := b.Network.Layers()[1]
		clear(last.Weights) // so that it starts as the peers' mean
	}
	pass, lessons := b.Network.NewPass(), make([]learn.Lesson, len(samples))
	for i, s := range samples {
		input := b.inputOf(s)
		advantages[i] = s.earned - s.peers - b.Unit*pass.Logits(input)[0]
		after += advantages[i] * advantages[i] / float64(len(samples))
		lessons[i] = learn.Lesson{Example: input, Loss: huber((s.earned - s.peers) / b.Unit)}
	}
	const steps = 4
	descent := learn.Descent{Steps: steps, Batch: (len(lessons) + steps - 1) / steps, Rate: rate}
	descent.Fit(b.Network, &b.Adam, lessons, random)
	b.Unit = math.Sqrt(unitMemory*b.Unit*b.Unit + (1-unitMemory)*before)
	return advantages, (before - after) / (b.Unit * b.Unit)
}

// inputOf gives the site's shared features, the mean of its options' and the peers' mean.
func (b *Baseline) inputOf(s sample) network.Example {
	var mean []float32
	for _, option := range s.example.Options {
		if mean == nil {
			mean = make([]float32, len(option))
		}
		for i, x := range option {
			mean[i] += x / float32(len(s.example.Options))
		}
	}
	peers := float32(max(-mostPeers, min(s.peers/b.Unit, mostPeers)))
	return network.Example{Shared: slices.Concat(s.example.Shared, mean, []float32{peers})}
}

func huber(target float64) learn.Loss {
	return func(outputs, slopes []float64) float64 {
		miss := outputs[0] - target
		slope := max(-mostError, min(miss, mostError))
		slopes[0] += slope
		return slope * (miss - slope/2)
	}
}
