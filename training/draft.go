package training

import (
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/network"
	"github.com/nnc/nnc/internal/policyfile"
	"github.com/nnc/nnc/training/internal/learn"
)

// A scorer is a policy as an episode follows it.
type scorer interface {
	advisor.Advisor
	Decides(kind string) bool
	Logits(*advisor.Query) ([]float64, error)
}

// A draft is a policy between two validations. It runs its networks directly, because writing and loading a SavedModel
// takes longer than a fast episode. Its parameters are rounded as a SavedModel's are, so it decides alike in this
// process and in a worker that reads one.
type draft struct {
	heads map[string]*draftHead // by kind
}

type draftHead struct {
	learn.Head
	passes sync.Pool
}

func newDraft(policy *learn.Policy) *draft {
	d := &draft{map[string]*draftHead{}}
	for _, head := range policy.Clone().Heads {
		for i, parameter := range head.Parameters {
			head.Parameters[i] = float64(float32(parameter))
		}
		d.heads[head.Kind] = &draftHead{Head: head, passes: sync.Pool{New: func() any { return head.NewPass() }}}
	}
	return d
}

func loadDraft(dir string, schemas []*features.Schema) (scorer, error) {
	networks, _, err := policyfile.Read(dir)
	if err != nil {
		return nil, err
	}
	policy, err := learn.Bind(networks, schemas)
	if err != nil {
		return nil, err
	}
	return newDraft(policy), nil
}

func (d *draft) Decides(kind string) bool { return d.heads[kind] != nil }

func (d *draft) Logits(q *advisor.Query) ([]float64, error) {
	if err := q.Validate(); err != nil {
		return nil, err
	}
	head := d.heads[q.Schema.Kind]
	pass := head.passes.Get().(*network.Pass)
	defer head.passes.Put(pass)
	example := head.Example(&learn.Step{Shared: q.Shared, Options: q.Options, Default: q.Default})
	return append([]float64(nil), pass.Logits(example)...), nil
}

func (d *draft) Advise(q *advisor.Query) (*advisor.Advice, error) {
	if !d.Decides(q.Schema.Kind) {
		return q.Answer(q.Default)
	}
	logits, err := d.Logits(q)
	if err != nil {
		return nil, err
	}
	return q.Answer(floats.MaxIdx(logits))
}
