// Package advisor stands between a compiler and whatever makes its decisions: its own heuristic, a
// trained policy, or a recording. The compiler owns legality and the heuristic; an advisor only picks.
package advisor

import (
	"fmt"

	"github.com/nnc/nnc/features"
)

// An Advisor picks one of a query's options. It keeps no reference to the query's slices, so the
// caller may reuse them. The advisors of this package are safe for concurrent use.
type Advisor interface {
	// Advise answers by calling [Query.Answer]. The caller reports the advice's outcome exactly once.
	Advise(*Query) (*Advice, error)
}

// A Query asks for one decision. Once its advice has been reported it can be filled in and asked
// again, and then costs no allocation.
type Query struct {
	Schema  *features.Schema
	Context string          // the model or module being compiled
	Site    string          // stable between runs; unique within the context and kind
	Shared  features.Values // one for each of Schema.Shared

	// FormerSite is what replay files of an earlier release call the site, if that is not Site.
	FormerSite string

	// Options has a row of Schema.PerOption for each legal choice, and Names the stable name of each.
	// Both stay empty if the schema has fixed Choices.
	Options []features.Values
	Names   []string

	Default int // the heuristic's choice

	// Traits names what is unusual about the model and is not told by the features, such as "quantised layers".
	// [Release] leaves a site to the heuristic if training never met one of them.
	Traits []string

	advice Advice
}

// Choices names the options, of which an advisor picks one by its index.
func (q *Query) Choices() []string {
	if q.Schema.Width == 0 {
		return q.Schema.Choices
	}
	return q.Names
}

// AddOption appends an option measured by table, reusing the rows left by an earlier use of q.
// To start again, cut q.Options and q.Names to length 0.
func AddOption[T any](q *Query, name string, table features.Table[T], option T) {
	var row features.Values
	if n := len(q.Options); n < cap(q.Options) {
		row = q.Options[:n+1][n]
	}
	q.Options = append(q.Options, table.Measure(row, option))
	q.Names = append(q.Names, name)
}

// Validate checks that the query fits its schema.
func (q *Query) Validate() error {
	s := q.Schema
	switch {
	case len(q.Shared) != len(s.Shared):
		return q.errorf("%d shared values for %d features", len(q.Shared), len(s.Shared))
	case len(q.Options) > s.Width:
		return q.errorf("%d options, but the schema has room for %d", len(q.Options), s.Width)
	case len(q.Names) != len(q.Options):
		return q.errorf("%d names for %d options", len(q.Names), len(q.Options))
	case q.Default < 0 || q.Default >= len(q.Choices()):
		return q.errorf("the default is option %d of %d", q.Default, len(q.Choices()))
	}
	for i, row := range q.Options {
		if len(row) != len(s.PerOption) {
			return q.errorf("option %q has %d values for %d features", q.Names[i], len(row), len(s.PerOption))
		}
	}
	return nil
}

// Answer makes the advice to take the given option. It is the only way to make advice, so no advisor
// can hand a compiler an illegal choice.
func (q *Query) Answer(choice int) (*Advice, error) {
	if err := q.Validate(); err != nil {
		return nil, err
	}
	if n := len(q.Choices()); choice < 0 || choice >= n {
		return nil, q.errorf("the policy chose option %d, but only 0 to %d are legal", choice, n-1)
	}
	if q.advice.pending {
		panic("advisor: query asked again before its last advice was reported")
	}
	q.advice = Advice{choice: choice, pending: true}
	return &q.advice, nil
}

func (q *Query) errorf(format string, args ...any) error {
	return fmt.Errorf("%s decision at %q: %w", q.Schema.Kind, q.Site, fmt.Errorf(format, args...))
}
