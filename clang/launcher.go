package clang

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/modelrunner"
)

// Options say how to advise a [Compilation].
type Options struct {
	Policy      *modelrunner.Policy // nil follows clang's heuristic
	Replay      []advisor.Decision  // these come before the policy
	TrainingLog string              // a folder in which to add the policy's decisions to inlining.log

	// Search is how many objects compete with the policy's; the smallest is kept. The first is the heuristic's, and
	// the later ones reverse some of the policy's decisions. With 0 the policy's is kept even if it is larger.
	// A link has only the first.
	Search int

	// Identity must change whenever Policy or Replay does. If it is set, the decisions are remembered in the user's
	// cache, so that a rebuild takes one compilation.
	Identity string

	Stdout, Stderr io.Writer
}

// Run compiles, and returns clang's exit status. The command first runs as it is, and decides the status. An advised
// object takes the place of that one only if it links wherever that one does. Diagnostics and the other files that
// clang writes are those of the object kept.
func (c *Compilation) Run(ctx context.Context, o Options) (status int, err error) {
	if c.isLink {
		return c.runLink(ctx, o)
	}
	talk, err := c.conversation(c.optimiser.source(), o)
	if err != nil {
		return 0, err
	}
	s := &search{Compilation: c, Options: o, plain: &attempt{}}
	defer func() { s.finish(err) }()
	if err := s.prepare(ctx); err != nil {
		return 0, err
	}
	if rebuilt, err := s.rebuild(ctx); err != nil {
		return 0, err
	} else if rebuilt != nil {
		return 0, rebuilt.show(o)
	}
	if err := s.begin(ctx); err != nil {
		return 0, err
	}
	if s.output == "" || o.Policy == nil && o.Replay == nil && o.TrainingLog == "" && o.Search < 2 {
		return s.plain.status, s.plain.show(o)
	}
	advised, err := s.explore(ctx, talk)
	if err != nil {
		return 0, err
	}
	shown, err := s.keepBest(ctx)
	if err != nil {
		return 0, err
	}
	s.remember()
	if err := shown.show(o); err != nil || o.TrainingLog == "" {
		return shown.status, err
	}
	return shown.status, advised.log(o.TrainingLog, bytes.Equal(advised.object, s.best.object))
}

// explore makes the advised attempts, and returns the policy's.
func (s *search) explore(ctx context.Context, talk conversation) (*attempt, error) {
	if talk.facts != nil {
		talk.facts = s.facts
	}
	scorer, _ := talk.advisor.(*advisor.Trained)
	talk.advisor = sparing(talk.advisor, s.mustStay)
	climbs := s.Search > 1 && talk.facts != nil
	if climbs {
		talk.record = filepath.Join(s.scratch, "record.yaml")
		if err := s.startFromBitcode(ctx); err != nil {
			return nil, err
		}
	}
	advised, err := s.consider(ctx, talk)
	if err == nil && s.TrainingLog != "" && s.tool.MisplacesDefault && advised.status == 0 {
		err = s.complete(ctx, advised)
	}
	if err != nil {
		return nil, err
	}
	start, c := advised, climb{base: talk.advisor, scorer: scorer, facts: talk.facts, isSpared: s.mustStay}
	if advised.status == 0 && !s.standsIn(advised) && slices.ContainsFunc(advised.queries, concernsExternalBody) {
		talk.askDefault, c.base = true, sparing(talk.advisor, concernsExternalBody)
		talk.advisor = c.base
		if start, err = s.consider(ctx, talk); err != nil {
			return nil, err
		}
	}
	if !climbs || start.status != 0 {
		return advised, nil
	}
	c.compile = func(ctx context.Context, a advisor.Advisor) (*attempt, error) {
		trial := talk
		trial.advisor = a
		return s.try(ctx, &trial)
	}
	if talk.advisor, err = c.run(ctx, start, s.Search-1); talk.advisor != nil {
		talk.record = ""
		_, err = s.consider(ctx, talk)
	}
	return advised, err
}

var externalBodyColumns = []int{column("is_callee_avail_external"), column("is_caller_avail_external")}

// concernsExternalBody reports whether a call is to or from a function whose body is here only to be inlined, such as
// a C99 inline function or a member of std::string. Either answer can change which symbols the object needs.
func concernsExternalBody(q *advisor.Query) bool {
	return slices.ContainsFunc(externalBodyColumns, func(at int) bool { return q.Shared[at] != 0 })
}

// mustStay reports whether an object would be refused if a call's callee vanished.
func (s *search) mustStay(q *advisor.Query) bool {
	callee := calleeOf(q.Site)
	return s.linkage[callee] == shares && s.onlyHere(callee)
}

// sparing leaves some calls to the heuristic.
func sparing(policy advisor.Advisor, isSpared func(*advisor.Query) bool) advisor.Advisor {
	return advisor.Func(func(q *advisor.Query) (int, error) {
		if isSpared(q) {
			return q.Default, nil
		}
		return decide(policy, q)
	})
}

// conversation follows the options, and asks for the heuristic's choice and for names only if they are used.
// If names are, it has facts, which are still empty.
func (c *Compilation) conversation(module string, o Options) (talk conversation, err error) {
	talk = conversation{
		advisor: advisor.Default(), wrappers: len(c.driver) - 1, misplacesDefault: c.tool.MisplacesDefault,
		unbounded: o.Policy == nil,
	}
	if talk.module, err = filepath.Abs(module); err != nil {
		return talk, err
	}
	var inputs []string
	if o.Policy != nil {
		if talk.advisor, err = advisor.NewTrained(o.Policy, Schemas()); err != nil {
			return talk, err
		}
		signature := o.Policy.SignatureFor(inlining)
		for _, input := range signature.Inputs {
			inputs = append(inputs, cmp.Or(signature.Aliases[input.Name], input.Name))
		}
	}
	if o.Replay != nil {
		talk.advisor = advisor.Replay(o.Replay, talk.advisor)
	}
	isOurs := func(name string) bool { return column(name) >= sentByLLVM }
	needsNames := slices.ContainsFunc(inputs, isOurs) || o.Replay != nil
	needsDefault := needsNames || o.Policy == nil || slices.Contains(inputs, inlining.DefaultName())
	conflicts := talk.misplacesDefault && slices.Contains(inputs, displaced)
	if needsDefault && conflicts {
		return talk, fmt.Errorf("policy %s uses %s, which %s cannot send with %s or the names of calls; "+
			"use clang 21 or later", o.Policy.Name, displaced, c.tool.Version, inlining.DefaultName())
	}
	if needsNames || (o.TrainingLog != "" || o.Search > 1) && !conflicts {
		talk.facts = facts{}
	}
	talk.askDefault = needsDefault || talk.facts != nil
	return talk, nil
}
