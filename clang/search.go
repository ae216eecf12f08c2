package clang

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/logger"
)

// An attempt is one run of the command.
type attempt struct {
	talk    *conversation // nil for plain clang
	queries []*advisor.Query
	choices []int
	status  int
	object  []byte
	size    int
}

func (a *attempt) log(dir string, kept bool) error {
	records := make([]logger.Record, len(a.queries))
	for i, q := range a.queries {
		if records[i] = advisor.Observe(q, a.choices[i]); !kept {
			records[i].Values[len(records[i].Values)-1][0] = float64(advisor.Unattempted)
		}
	}
	if err := outfile.MkdirAll(dir); err != nil {
		return err
	}
	return logger.Append(filepath.Join(dir, inlining.Kind+".log"), logger.NewHeader(inlining, false), records)
}

// again returns a conversation that repeats the attempt's choices.
func (a *attempt) again() *conversation {
	if a.talk == nil {
		return nil
	}
	talk, asked := *a.talk, 0
	talk.advisor = advisor.Func(func(*advisor.Query) (int, error) {
		if asked++; asked > len(a.choices) {
			return 0, errors.New("clang asked other questions of the same source")
		}
		return a.choices[asked-1], nil
	})
	return &talk
}

// A search runs a compilation several times, and remembers the smallest object.
type search struct {
	*Compilation
	stdout, stderr io.Writer
	best, last     *attempt
}

func (s *search) try(ctx context.Context, talk *conversation) (a *attempt, err error) {
	compiler := exec.Command(s.tool.Path, s.args...)
	if s.last == nil {
		compiler.Stdout, compiler.Stderr = s.stdout, s.stderr
	}
	a = &attempt{talk: talk}
	if s.last = a; talk == nil {
		err = run(ctx, compiler, nil)
	} else {
		recorded := *talk
		recorded.advisor = advisor.Func(func(q *advisor.Query) (int, error) {
			own := &advisor.Query{Schema: q.Schema, Context: q.Context, Site: q.Site, Shared: slices.Clone(q.Shared), Default: q.Default}
			choice, err := decide(talk.advisor, own)
			a.queries, a.choices = append(a.queries, own), append(a.choices, choice)
			return choice, err
		})
		err = recorded.hold(ctx, compiler)
	}
	if a.status, err = exitStatus(err); err != nil || a.status != 0 {
		return a, err
	}
	if a.object, err = os.ReadFile(s.output); err != nil {
		return a, err
	}
	if a.size = measure(a.object).Text; s.best == nil || a.size < s.best.size {
		s.best = a
	}
	return a, nil
}

func decide(a advisor.Advisor, q *advisor.Query) (int, error) {
	advice, err := a.Advise(q)
	if err != nil {
		return 0, err
	}
	advice.Report(advisor.Applied)
	return advice.Choice(), nil
}

// complete fills in whichever of the heuristic's choice and the displaced feature an older clang could
// not send, by repeating the attempt and asking for the other.
func (s *search) complete(ctx context.Context, a *attempt) error {
	talk := a.again()
	talk.askDefault = !talk.askDefault
	other, err := s.try(ctx, talk)
	if err != nil {
		return err
	}
	for i, q := range other.queries {
		if talk.askDefault {
			a.queries[i].Default = q.Default
		} else {
			a.queries[i].Shared[column(displaced)] = q.Shared[column(displaced)]
		}
	}
	return nil
}

// keepBest leaves the smallest object in place.
func (s *search) keepBest(ctx context.Context) error {
	switch {
	case s.best == s.last:
		return nil
	case !s.sideOutputs && s.last.status == 0:
		return outfile.Write(s.output, s.best.object)
	}
	a, err := s.try(ctx, s.best.again())
	if err == nil && a.status != 0 {
		err = fmt.Errorf("clang failed with status %d on a command that had worked", a.status)
	}
	return err
}
