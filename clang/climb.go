package clang

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/nnc/nnc/advisor"
)

// A climb improves on a compilation by reversing the calls of some functions. A function vanishes only when all its
// calls are inlined, so they are reversed together. Most reversals change only a few functions, so one compilation
// tries many that cannot meet, and each is judged by the sizes of its own functions. It uses no chance, so builds stay
// reproducible.
type climb struct {
	base     advisor.Advisor
	scorer   *advisor.Trained // nil if there is no policy
	facts    facts
	isSpared func(*advisor.Query) bool
	compile  func(context.Context, advisor.Advisor) (*attempt, error)

	forced map[string]int // by callee, the choices that have paid
	tried  map[string]bool
	sizes  map[string]int // of the functions, under those choices
}

// A reversal is a choice for all the calls of one function.
type reversal struct {
	callee  string
	choice  int
	promise float64
	reach   map[string]bool
}

// run makes up to n attempts, and returns an advisor with the reversals that paid, or nil if none did.
func (c *climb) run(ctx context.Context, latest *attempt, n int) (advisor.Advisor, error) {
	c.forced, c.tried, c.sizes = map[string]int{}, map[string]bool{}, functionSizes(latest.object)
	for range n {
		reversals := c.choose(latest)
		if len(reversals) == 0 {
			break
		}
		trial, err := c.compile(ctx, c.advisor(reversals))
		if err != nil {
			return nil, err
		}
		if trial.status == 0 {
			c.judge(reversals, functionSizes(trial.object))
			latest = trial
		}
	}
	if len(c.forced) == 0 {
		return nil, nil
	}
	return c.advisor(nil), nil
}

func (c *climb) advisor(reversals []*reversal) advisor.Advisor {
	forced := maps.Clone(c.forced)
	for _, r := range reversals {
		forced[r.callee] = r.choice
	}
	return advisor.Func(func(q *advisor.Query) (int, error) {
		if choice, isForced := forced[calleeOf(q.Site)]; isForced {
			return choice, nil
		}
		return decide(c.base, q)
	})
}

// choose takes the most promising reversals whose reaches do not meet.
func (c *climb) choose(a *attempt) (chosen []*reversal) {
	graph, byCallee := graphOf(a.calls), map[string]*reversal{}
	for i, q := range a.queries {
		callee := calleeOf(q.Site)
		if callee == "" || c.tried[callee] || concernsExternalBody(q) || c.isSpared(q) {
			continue
		}
		r := byCallee[callee]
		if r == nil {
			r = &reversal{callee, 1 - a.choices[i], c.promise(q, a.choices[i]), map[string]bool{}}
			byCallee[callee] = r
		}
		graph.addTouched(r.reach, a.calls[i])
	}
	taken := map[string]bool{}
	for _, r := range slices.SortedFunc(maps.Values(byCallee), func(a, b *reversal) int {
		return cmp.Or(cmp.Compare(b.promise, a.promise), cmp.Compare(a.callee, b.callee))
	}) {
		isTaken := func(function string) bool { return taken[function] }
		if !slices.ContainsFunc(slices.Collect(maps.Keys(r.reach)), isTaken) {
			maps.Copy(taken, r.reach)
			chosen, c.tried[r.callee] = append(chosen, r), true
		}
	}
	return chosen
}

// promise is the policy's chance that the other choice is right. For an advisor that gives no scores, it is a guess
// from the sizes in clang's own object.
func (c *climb) promise(q *advisor.Query, choice int) float64 {
	const doubtfulBytes = 30
	lead := q.Shared[savingColumn] / doubtfulBytes // of inlining
	if c.scorer != nil {
		if logits, _ := c.scorer.Logits(q); logits != nil {
			lead = logits[1] - logits[0]
		}
	}
	if choice == 0 {
		lead = -lead
	}
	return 1 / (1 + math.Exp(lead))
}

var savingColumn = column("nnc_estimated_saving")

func (c *climb) judge(reversals []*reversal, sizes map[string]int) {
	for _, r := range reversals {
		growth := 0
		for function := range r.reach {
			growth += c.cost(function, sizes[function]-c.sizes[function])
		}
		if growth < 0 {
			c.forced[r.callee] = r.choice
			for function := range r.reach {
				c.sizes[function] = sizes[function]
			}
		}
	}
}

// So many hundredths count of what is saved in a function that modules may share. They were chosen on the validation
// projects.
const sharedWeight, libraryWeight = 50, 20

// cost is the worst that a function's growth is likely to mean for the program, in hundredths of a byte. To shrink or
// drop an inline function or a template saves nothing if the linker takes another module's copy.
func (c *climb) cost(function string, growth int) int {
	switch own := c.facts[function]; {
	case growth > 0 || own.Role != shares:
		return 100 * growth
	case standardLibrary.MatchString(function):
		return libraryWeight * growth / max(own.Twins, 1)
	default:
		return sharedWeight * growth / max(own.Twins, 1)
	}
}
