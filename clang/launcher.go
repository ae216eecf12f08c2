package clang

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/modelrunner"
)

// Options say how to advise a [Compilation].
type Options struct {
	Policy      *modelrunner.Policy // nil follows clang's heuristic
	TrainingLog string              // a folder in which to add the policy's decisions to inlining.log

	// Search is how many objects compete with the policy's; the smallest is kept. The first is the heuristic's, and
	// each later one reverses a group of decisions in the best so far.
	// With 0 the policy's is kept even if it is larger.
	Search int

	Stdout, Stderr io.Writer
}

// Run compiles, and returns clang's exit status. The command first runs as it is, and decides the status. An advised
// object takes the place of that one only if it links wherever that one does. Diagnostics and the other files that
// clang writes are those of the object kept.
func (c *Compilation) Run(ctx context.Context, o Options) (status int, err error) {
	source, err := filepath.Abs(c.optimiser.source())
	if err != nil {
		return 0, err
	}
	heuristic := conversation{
		module: source, advisor: advisor.Default(), wrappers: len(c.driver) - 1,
		misplacesDefault: c.tool.MisplacesDefault, askDefault: true, unbounded: true,
	}
	policy := heuristic
	if o.Policy != nil {
		if policy, err = c.follow(policy, o); err != nil {
			return 0, err
		}
	}
	s := &search{Compilation: c, Options: o, plain: &attempt{}}
	defer func() { s.finish(err) }()
	if err := s.begin(ctx); err != nil {
		return 0, err
	}
	if s.output == "" || o.Policy == nil && o.TrainingLog == "" && o.Search < 2 {
		return s.plain.status, s.show(s.plain)
	}
	advised, err := s.explore(ctx, &policy, &heuristic)
	if err != nil {
		return 0, err
	}
	if err := s.keepBest(ctx); err != nil {
		return 0, err
	}
	if err := s.show(s.last); err != nil || o.TrainingLog == "" {
		return s.last.status, err
	}
	return s.last.status, advised.log(o.TrainingLog, bytes.Equal(advised.object, s.best.object))
}

// explore makes the advised attempts, and returns the policy's.
func (s *search) explore(ctx context.Context, policy, heuristic *conversation) (*attempt, error) {
	advised, err := s.consider(ctx, policy)
	if err != nil {
		return nil, err
	}
	if s.TrainingLog != "" && s.tool.MisplacesDefault && advised.status == 0 {
		if err := s.complete(ctx, advised); err != nil {
			return nil, err
		}
	}
	if advised.linksOtherwise && slices.ContainsFunc(advised.queries, concernsExternalBody) {
		if _, err := s.consider(ctx, policy.sparingExternalBodies()); err != nil {
			return nil, err
		}
	}
	if s.Search > 1 && s.best.talk == nil { // the climb needs the heuristic's decisions
		if _, err := s.consider(ctx, heuristic); err != nil {
			return nil, err
		}
	}
	return advised, s.climb(ctx, s.Search-1)
}

var externalBodyColumns = []int{column("is_callee_avail_external"), column("is_caller_avail_external")}

// concernsExternalBody reports whether a call is to or from a function whose body is here only to be inlined, such as
// a C99 inline function or a member of std::string. Either answer can change which symbols the object needs.
func concernsExternalBody(q *advisor.Query) bool {
	return slices.ContainsFunc(externalBodyColumns, func(at int) bool { return q.Shared[at] != 0 })
}

// sparingExternalBodies returns a conversation that leaves such calls to the heuristic.
func (c conversation) sparingExternalBodies() *conversation {
	policy := c.advisor
	c.askDefault, c.advisor = true, advisor.Func(func(q *advisor.Query) (int, error) {
		if concernsExternalBody(q) {
			return q.Default, nil
		}
		return decide(policy, q)
	})
	return &c
}

// follow makes a conversation follow a policy, and asks for the heuristic's choice only if it is used.
func (c *Compilation) follow(talk conversation, o Options) (conversation, error) {
	trained, err := advisor.NewTrained(o.Policy, Schemas())
	if err != nil {
		return talk, err
	}
	signature := o.Policy.SignatureFor(inlining)
	uses := func(name string) bool {
		return slices.ContainsFunc(signature.Inputs, func(s features.Spec) bool {
			return s.Name == name || signature.Aliases[s.Name] == name
		})
	}
	talk.advisor, talk.unbounded = trained, false
	talk.askDefault = uses(inlining.DefaultName()) || o.TrainingLog != "" && !talk.misplacesDefault
	if talk.askDefault && talk.misplacesDefault && uses(displaced) {
		return talk, fmt.Errorf("policy %s uses both %s and %s, which %s cannot send together; use clang 21 or later",
			o.Policy.Name, inlining.DefaultName(), displaced, c.tool.Version)
	}
	return talk, nil
}
