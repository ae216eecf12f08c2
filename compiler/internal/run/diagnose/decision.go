package diagnose

import (
	"context"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
)

// replay repeats decisions, and follows the heuristic elsewhere.
func replay(decisions []decide.Decision) advisor.Advisor {
	var recorded []advisor.Decision
	for _, d := range decisions {
		recorded = append(recorded, advisor.Decision{Kind: d.Kind, Site: d.Site, Option: d.Choice})
	}
	return advisor.Replay(recorded, advisor.Default())
}

func (d *diagnosis) isWrongUnder(ctx context.Context, a advisor.Advisor) (bool, error) {
	c, err := d.compile(ctx, a, func(passes.Report) {})
	if err != nil {
		return false, err
	}
	right, err := d.isRight(ctx, c)
	return !right, err
}

// findDecision bisects over the advisor's departures from the heuristic. If the heuristic is wrong too,
// it overturns each decision that shaped the culprit, which may be nil.
func (d *diagnosis) findDecision(ctx context.Context, faulty *compilation, culprit *graph.Node) error {
	departures := slices.DeleteFunc(slices.Clone(faulty.decisions), func(taken decide.Decision) bool {
		return taken.Choice == taken.Default
	})
	count, err := bisect(len(departures)+1, func(count int) (bool, error) {
		return d.isWrongUnder(ctx, replay(departures[:count]))
	})
	if err != nil {
		return err
	}
	if count > 0 {
		guilty := departures[count-1]
		d.report("the results go wrong with the %s decision at %q, which is %s where the heuristic says %s",
			guilty.Kind, guilty.Site, guilty.Choice, guilty.Default)
		return nil
	}
	if culprit == nil {
		return nil
	}
	var sites []string
	for _, call := range faulty.program.Calls() {
		if slices.Equal(call.Sources, culprit.Sources) {
			sites = append(sites, call.Sites...)
		}
	}
	for _, taken := range slices.Backward(faulty.decisions) {
		if !slices.Contains(sites, taken.ID()) {
			continue
		}
		a := &overturner{Advisor: replay(faulty.decisions), decision: taken}
		wrong, err := d.isWrongUnder(ctx, a)
		if err != nil {
			return err
		}
		if !wrong {
			d.report("the results are right if the %s decision at %q is %s and not %s",
				taken.Kind, taken.Site, a.chosen, taken.Choice)
			return nil
		}
	}
	return nil
}

// overturner takes another option for one decision: one far from it in the list, which is likely to share the least
// code.
type overturner struct {
	advisor.Advisor
	decision decide.Decision
	chosen   string
}

func (o *overturner) Advise(q *advisor.Query) (*advisor.Advice, error) {
	if q.Schema.Kind != o.decision.Kind || q.Site != o.decision.Site {
		return o.Advisor.Advise(q)
	}
	choices := q.Choices()
	other := (o.decision.Index + len(choices)/2) % len(choices)
	o.chosen = choices[other]
	return q.Answer(other)
}
