package advisor

import (
	"sync"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/modelrunner"
)

// A SecondOpinion follows the heuristic, and silently notes the sites at which [Release] would not.
type SecondOpinion struct {
	release Advisor
	mutex   sync.Mutex
	differs map[[2]string]bool // by kind and site
}

// NewSecondOpinion takes what [Release] does.
func NewSecondOpinion(
	policy *modelrunner.Policy, instructionSet string, schemas []*features.Schema,
) (*SecondOpinion, error) {
	release, err := newRelease(policy, instructionSet, schemas, func(string, ...any) {})
	return &SecondOpinion{release: release, differs: map[[2]string]bool{}}, err
}

// Advise implements [Advisor].
func (s *SecondOpinion) Advise(q *Query) (*Advice, error) {
	advice, err := s.release.Advise(q)
	if err != nil {
		return nil, err
	}
	if advice.Choice() != q.Default {
		s.mutex.Lock()
		s.differs[[2]string{q.Schema.Kind, q.Site}] = true
		s.mutex.Unlock()
	}
	advice.Report(Unattempted)
	return q.Answer(q.Default)
}

// Differences counts those sites.
func (s *SecondOpinion) Differences() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.differs)
}
