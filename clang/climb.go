package clang

import (
	"cmp"
	"context"
	"maps"
	"math/bits"
	"slices"

	"github.com/nnc/nnc/advisor"
)

// A group is the call sites that look alike and were decided alike. Sites are reversed a group at a
// time, because a callee disappears only when all its calls are inlined.
type group struct{ choice, cost, users int }

var costColumn, usersColumn = column("cost_estimate"), column("callee_users")

func groupOf(q *advisor.Query, choice int) group {
	const instruction, manyUsers = 5, 5 // LLVM's cost of one instruction
	instructions := max(int(q.Shared[costColumn])/instruction+2, 0)
	magnitude := bits.Len(uint(instructions * instructions)) // two steps for each doubling
	return group{choice, magnitude, min(int(q.Shared[usersColumn]), manyUsers)}
}

// worthReversing leaves out calls that are cheaper inlined, and large callees with several users.
func (g group) worthReversing() bool {
	if g.choice == 1 {
		return g.cost > 0
	}
	const smallCallee, mediumCallee = 8, 12 // under about 14 and 60 instructions
	return g.cost <= smallCallee || g.users <= 3 && g.cost <= mediumCallee
}

// climb tries up to n variants of the best attempt, the largest groups first, and builds on each that
// is smaller. It uses no chance, so builds stay reproducible.
func (s *search) climb(ctx context.Context, n int) error {
	if n <= 0 || s.best.talk == nil {
		return nil
	}
	start, counts := s.best, map[group]int{}
	for i, q := range start.queries {
		if g := groupOf(q, start.choices[i]); g.worthReversing() {
			counts[g]++
		}
	}
	candidates := slices.SortedFunc(maps.Keys(counts), func(a, b group) int {
		return cmp.Or(counts[b]-counts[a], a.choice-b.choice, a.cost-b.cost, a.users-b.users)
	})
	reversed := map[group]bool{}
	for _, candidate := range candidates[:min(n, len(candidates))] {
		reversed[candidate] = true
		talk := *start.talk
		talk.unbounded = false
		talk.advisor = advisor.Func(func(q *advisor.Query) (int, error) {
			choice, err := decide(start.talk.advisor, q)
			if reversed[groupOf(q, choice)] {
				choice = 1 - choice
			}
			return choice, err
		})
		before := s.best.size
		variant, err := s.consider(ctx, &talk)
		if err != nil {
			return err
		}
		reversed[candidate] = variant == s.best && variant.size < before
	}
	return nil
}
