// Package learn holds what the learning algorithms share: episodes, policies and gradient descent.
package learn

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"math/rand/v2"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
)

// An Episode asks for one compilation. It is plain data, so any process can run it.
type Episode struct {
	Module    string
	Policy    string             // a SavedModel's folder; empty for the heuristic
	IsDraft   bool               // the policy is one that training is still changing
	Sample    bool               // draw from the policy's distribution, instead of taking its best option
	Seed      uint64             // of the draws
	Overrides []advisor.Decision // these come before the policy

	Steadiness float64 // the share of sites at which a sampling episode takes the best option all the same
	Kin        bool    // sites that are kin share their draws
	Logged     bool    // the rollout is for a training log
}

// A Rollout is what came of an episode.
type Rollout struct {
	Steps      []Step
	Reward     float64
	Credits    []Credit          // if the environment tells which decisions earned the reward
	Parts      []Part            // if it tells what each part of its output costs
	Departures map[int]Departure // by step
	Failure    string            // if not empty, the rest is

	Probabilities []float64 // of each step's choice, if the episode is logged
}

// A Credit is the part of a reward that some steps earned together.
type Credit struct {
	Steps  []int
	Reward float64
}

// A Part is a named piece of the output, with the departures that may have shaped it.
type Part struct {
	Name  string
	Cost  float64
	Steps []int
}

// A Departure is a draw that was not the policy's best option.
type Departure struct {
	Preferred int
	Kin       uint64 // equal for sites that are kin
}

// StepRewards gives each step its credits, or the whole reward if the environment gives no credits.
func (r *Rollout) StepRewards(credited bool) []float64 {
	rewards := make([]float64, len(r.Steps))
	if !credited {
		for i := range rewards {
			rewards[i] = r.Reward
		}
	}
	for _, credit := range r.Credits {
		for _, step := range credit.Steps {
			rewards[step] += credit.Reward
		}
	}
	return rewards
}

// A Step is one decision: a copy of its query, and the choice.
type Step struct {
	Kind, Site      string
	Shared          features.Values
	Options         []features.Values
	Choices, Traits []string
	Default, Choice int
	IsRoutine       bool
}

// RoutineShare is how much less often a steady episode samples at a routine site.
const RoutineShare = 1.0 / 16

// Decision names one of the step's options.
func (s *Step) Decision(option int) advisor.Decision {
	return advisor.Decision{Kind: s.Kind, Site: s.Site, Option: s.Choices[option]}
}

// A Situation is equal for steps that no policy can tell apart.
type Situation [16]byte

// Situation hashes all that a policy sees.
func (s *Step) Situation() Situation {
	text := binary.AppendUvarint([]byte(s.Kind+"\x00"), uint64(s.Default))
	for _, row := range append([]features.Values{s.Shared}, s.Options...) {
		for _, value := range row {
			text = binary.LittleEndian.AppendUint64(text, math.Float64bits(value))
		}
	}
	sum := sha256.Sum256(text)
	return Situation(sum[:len(Situation{})])
}

// A Round is one update of the policy, as an algorithm sees it. The algorithm changes Policy in place.
type Round struct {
	Policy   *Policy
	Done     int // the rounds before it
	Modules  []string
	Credited bool // rollouts have credits
	Random   *rand.Rand
	// Publish stores a policy where the round's episodes can load it.
	Publish func(*Policy) (string, error)
	// Run returns a rollout for each episode, in order.
	Run func([]Episode) ([]Rollout, error)
}

// Cooling is a factor that has fallen from 1 to a half after so many rounds, and to a third after twice as many. It
// does not depend on when the run is to end, so a run can be extended. A halfLife of 0 keeps it at 1.
func (r *Round) Cooling(halfLife int) float64 {
	if halfLife == 0 {
		return 1
	}
	return float64(halfLife) / float64(halfLife+r.Done)
}

// A Learner improves a policy round by round. Its exported fields are its whole state, and are checkpointed.
type Learner interface {
	// ModulesPerRound is how many modules the learner wants in a round, from a corpus of that many.
	ModulesPerRound(corpus int) int
	// Improve returns figures about the round, by name.
	Improve(*Round) (map[string]float64, error)
}
