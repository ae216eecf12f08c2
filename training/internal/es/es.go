// Package es is evolution strategies: it moves the parameters towards the better of each pair of
// opposite perturbations. It needs nothing from an episode but its total reward.
package es

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/training/internal/learn"
)

const (
	firstSigma, leastSigma, mostSigma = 0.1, 0.05, 1
	ratePerSigma                      = 0.15
	decay                             = 0.02
)

// Learner is the state of the search.
type Learner struct {
	Sigma      float64
	Optimizers learn.Optimizers
}

// ModulesPerRound implements [learn.Learner]. Each module judges one pair.
func (*Learner) ModulesPerRound(int) int { return 16 }

// Improve implements [learn.Learner].
func (l *Learner) Improve(round *learn.Round) (map[string]float64, error) {
	if l.Sigma == 0 {
		l.Sigma = firstSigma
	}
	heads := round.Policy.Heads
	directions := make([][][]float64, len(round.Modules)) // by pair, then by head
	var episodes []learn.Episode
	for pair, module := range round.Modules {
		for _, head := range heads {
			direction := make([]float64, len(head.Parameters))
			for i := range direction {
				direction[i] = round.Random.NormFloat64()
			}
			directions[pair] = append(directions[pair], direction)
		}
		for _, sign := range []float64{1, -1} {
			perturbed := round.Policy.Clone()
			for h, head := range perturbed.Heads {
				floats.AddScaled(head.Parameters, sign*l.Sigma, directions[pair][h])
			}
			published, err := round.Publish(perturbed)
			if err != nil {
				return nil, err
			}
			episodes = append(episodes, learn.Episode{Module: module, Policy: published})
		}
	}
	rollouts, err := round.Run(episodes)
	if err != nil {
		return nil, err
	}
	leads, ties := make([]float64, len(directions)), 0
	for pair := range leads {
		if plus, minus := rollouts[2*pair], rollouts[2*pair+1]; plus.Failure == "" && minus.Failure == "" {
			leads[pair] = plus.Reward - minus.Reward
		}
		if leads[pair] == 0 {
			ties++
		}
	}
	if spread := floats.Norm(leads, 2); spread > 0 {
		for h, head := range heads {
			gradient := make([]float64, len(head.Parameters))
			for pair, lead := range leads {
				floats.AddScaled(gradient, -lead/spread, directions[pair][h])
			}
			l.Optimizers.For(head.Kind).Step(head.Parameters, gradient, ratePerSigma*l.Sigma, decay)
		}
	}
	// A pair ties when neither perturbation changes a decision, and then teaches nothing.
	tied := float64(ties) / float64(len(leads))
	l.Sigma = max(leastSigma, min(l.Sigma*math.Exp((tied-0.4)/2), mostSigma))
	return map[string]float64{"es/sigma": l.Sigma, "es/tied": tied}, nil
}
