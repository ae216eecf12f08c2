// Package es is evolution strategies: it moves the parameters towards the better of each pair of opposite
// perturbations. It needs nothing from an episode but its total reward. Given credits, it judges each kind of decision
// by its own.
package es

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/internal/network"
	"github.com/nnc/nnc/training/internal/learn"
)

// Settings are described in the manual.
type Settings struct {
	Sigma     float64 `json:"sigma" range:"0.0001 10"`
	MostSigma float64 `json:"most_sigma" range:"0.0001 10"`
	Tied      float64 `json:"tied" range:"0 1"`
	Rate      float64 `json:"rate" range:"0 10"`
	HalfLife  int     `json:"half_life" range:"0 1000000000"`
	Decay     float64 `json:"decay" range:"0 10"`
	Power     float64 `json:"power" range:"0 1"`
}

// Defaults cool down only where there will be many updates. With few, the perturbations must grow until they matter.
func Defaults(fast bool) Settings {
	if fast {
		return Settings{Sigma: 0.1, MostSigma: 0.6, Tied: 0.4, Rate: 0.08, HalfLife: 400, Decay: 0.1, Power: 1}
	}
	return Settings{Sigma: 0.05, MostSigma: 1, Tied: 0.4, Rate: 0.15, Decay: 0.02, Power: 1}
}

// Learner is the state of the search.
type Learner struct {
	Sigmas     map[string]float64 // by kind
	Sigma      float64            // where each of them begins
	Spreads    map[string]float64 // the recent size of each kind's leads
	Optimizers learn.Optimizers
	// Centres has each kind's mean input. Perturbations are made about it, or they would move all sites alike, and
	// never the unusual ones alone.
	Centres map[string]network.Centre

	settings Settings
}

// With sets the settings, which no checkpoint holds.
func (l *Learner) With(settings Settings) *Learner {
	l.settings = settings
	return l
}

// ModulesPerRound implements [learn.Learner]. Each module judges one pair.
func (*Learner) ModulesPerRound(int) int { return 16 }

// Improve implements [learn.Learner].
func (l *Learner) Improve(round *learn.Round) (map[string]float64, error) {
	s := l.settings
	if l.Sigmas == nil {
		l.Sigmas, l.Spreads, l.Centres = map[string]float64{}, map[string]float64{}, map[string]network.Centre{}
		l.Sigma = max(l.Sigma, s.Sigma)
	}
	for _, head := range round.Policy.Heads {
		l.Sigmas[head.Kind] = cmp.Or(l.Sigmas[head.Kind], l.Sigma)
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
				l.aboutCentre(head, func() {
					floats.AddScaled(head.Parameters, sign*l.Sigmas[head.Kind], directions[pair][h])
				})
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
	figures := map[string]float64{}
	for h, head := range heads {
		leads, asked := s.leads(rollouts, head.Kind, round.Credited)
		if asked == 0 {
			continue
		}
		sigma := l.Sigmas[head.Kind]
		if stake := floats.Norm(leads, 2); stake > 0 {
			spread := l.spread(head.Kind, stake)
			gradient := make([]float64, len(head.Parameters))
			for pair, lead := range leads {
				floats.AddScaled(gradient, -lead/spread, directions[pair][h])
			}
			rate := round.Cooling(s.HalfLife) * s.Rate * sigma
			l.aboutCentre(head, func() { l.Optimizers.For(head.Kind).Step(head.Parameters, gradient, rate, s.Decay) })
		}
		l.moveCentre(head, learn.OfKind(head.Kind, rollouts), round.Random)
		// A pair ties when neither perturbation changes a decision that matters, and then teaches nothing.
		tied := 1 - float64(floats.Count(func(lead float64) bool { return lead != 0 }, leads))/float64(asked)
		l.Sigmas[head.Kind] = max(s.Sigma, min(sigma*math.Exp((tied-s.Tied)/2), s.MostSigma))
		figures["es/sigma/"+head.Kind], figures["es/tied/"+head.Kind] = l.Sigmas[head.Kind], tied
	}
	return figures, nil
}

// spread follows the leads as they shrink, but slowly, so that a round with much at stake counts for more than others.
func (l *Learner) spread(kind string, stake float64) float64 {
	const memory = 0.9
	old := cmp.Or(l.Spreads[kind], stake)
	l.Spreads[kind] = math.Sqrt(memory*old*old + (1-memory)*stake*stake)
	return l.Spreads[kind]
}

// aboutCentre makes a change to the parameters that the head would have for centred inputs.
func (l *Learner) aboutCentre(head learn.Head, change func()) {
	centre := l.Centres[head.Kind]
	centre.Enter(head.Network, make([]float64, len(head.Parameters)))
	change()
	centre.Leave(head.Network)
}

func (l *Learner) moveCentre(head learn.Head, steps []*learn.Step, random *rand.Rand) {
	const sampled, memory = 32, 0.95
	examples := make([]network.Example, sampled)
	for i := range examples {
		examples[i] = head.Example(steps[random.IntN(len(steps))])
	}
	centre := head.CentreOf(examples)
	if old := l.Centres[head.Kind]; old != nil {
		floats.Scale(1-memory, centre)
		floats.AddScaled(centre, memory, old)
	}
	l.Centres[head.Kind] = centre
}

// leads gives for each pair how much more one kind of decision earned in the first than in the second. It counts
// the pairs that took such a decision; the others have a lead of 0.
func (s Settings) leads(rollouts []learn.Rollout, kind string, credited bool) (leads []float64, asked int) {
	earned := func(r learn.Rollout) (sum float64) {
		if !credited {
			return r.Reward
		}
		for _, credit := range r.Credits {
			if slices.ContainsFunc(credit.Steps, func(at int) bool { return r.Steps[at].Kind == kind }) {
				sum += credit.Reward
			}
		}
		return sum
	}
	for pair := range slices.Chunk(rollouts, 2) {
		lead := 0.0
		if pair[0].Failure == "" && pair[1].Failure == "" && len(learn.OfKind(kind, pair)) > 0 {
			lead, asked = earned(pair[0])-earned(pair[1]), asked+1
		}
		if lead != 0 {
			lead = math.Copysign(math.Pow(math.Abs(lead), s.Power), lead)
		}
		leads = append(leads, lead)
	}
	return leads, asked
}
