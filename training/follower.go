package training

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/training/internal/learn"
)

// A follower takes a policy's best option, or samples from its distribution.
type follower struct {
	policy  scorer
	episode learn.Episode
	about   Description

	mutex      sync.Mutex
	departures map[Site]learn.Departure
}

func newFollower(policy scorer, episode learn.Episode, about Description) *follower {
	return &follower{policy: policy, episode: episode, about: about, departures: map[Site]learn.Departure{}}
}

func (f *follower) Advise(q *advisor.Query) (*advisor.Advice, error) {
	if !f.episode.Sample || !f.policy.Decides(q.Schema.Kind) {
		return f.policy.Advise(q)
	}
	logits, err := f.policy.Logits(q)
	if err != nil {
		return nil, err
	}
	stream, kin := hashOf(q.Schema.Kind, q.Site), f.kinOf(q)
	if f.episode.Kin {
		stream = kin
	}
	random := rand.New(rand.NewPCG(f.episode.Seed, stream))
	choice, preferred := learn.Draw(logits, random), floats.MaxIdx(logits)
	steadiness := f.episode.Steadiness
	if steadiness > 0 && f.about.isRoutine(q.Schema, q.Shared) {
		steadiness = 1 - (1-steadiness)*learn.RoutineShare
	}
	if random.Float64() < steadiness {
		choice = preferred
	}
	if choice != preferred {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		f.departures[Site{q.Schema.Kind, q.Site}] = learn.Departure{Preferred: preferred, Kin: kin}
	}
	return q.Answer(choice)
}

// kinOf makes each site its own kin if the environment names no features for that.
func (f *follower) kinOf(q *advisor.Query) uint64 {
	var values []float64
	for i, feature := range q.Schema.Shared {
		if slices.Contains(f.about.Kin, feature.Name) {
			values = append(values, q.Shared[i])
		}
	}
	if values == nil {
		return hashOf(q.Schema.Kind, q.Site)
	}
	return hashOf(q.Schema.Kind, fmt.Sprint(values))
}

func hashOf(kind, name string) uint64 {
	sum := fnv.New64a()
	_, _ = sum.Write([]byte(kind + "\x00" + name))
	return sum.Sum64()
}

func (d Description) isRoutine(schema *features.Schema, shared features.Values) bool {
	at := slices.IndexFunc(schema.Shared, func(f features.Feature) bool { return f.Name == d.Focus })
	return at >= 0 && shared[at] == 0
}
