package arrange

import (
	"cmp"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// producers returns, for each step, the earlier ones that write what it reads.
func producers(q *band.Sequence) [][]int {
	all := make([][]int, len(q.Steps))
	for at, step := range q.Steps {
		for _, a := range step.Accesses {
			for _, other := range a.Storage.Uses {
				if !a.Writes && other.Writes && other.Step < at && !slices.Contains(all[at], other.Step) {
					all[at] = append(all[at], other.Step)
				}
			}
		}
	}
	return all
}

// lazyOrder runs each step just before the first that needs it. Of a step's branches, the hungriest goes first, while
// the others' results do not take room yet.
func lazyOrder(q *band.Sequence) (order []int) {
	needs, hunger, isDone := producers(q), make([]int, len(q.Steps)), make([]bool, len(q.Steps))
	isNeeded := make([]bool, len(q.Steps))
	for at, step := range q.Steps {
		for _, a := range step.Accesses {
			hunger[at] += a.Storage.Bytes
		}
		for _, earlier := range needs[at] {
			hunger[at], isNeeded[earlier] = max(hunger[at], hunger[earlier]), true
		}
	}
	var visit func(int)
	visit = func(at int) {
		if isDone[at] {
			return
		}
		isDone[at] = true
		slices.SortStableFunc(needs[at], func(a, b int) int { return cmp.Compare(hunger[b], hunger[a]) })
		for _, earlier := range needs[at] {
			visit(earlier)
		}
		order = append(order, at)
	}
	for at := range q.Steps {
		if !isNeeded[at] {
			visit(at)
		}
	}
	return order
}

// eagerOrder follows each result as far as it can before it turns to another branch. Of the steps that a result lets
// run, the one with the least work after it goes first, so that side branches end early.
func eagerOrder(q *band.Sequence) (order []int) {
	needs := producers(q)
	readers, waiting, depth := make([][]int, len(needs)), make([]int, len(needs)), make([]int, len(needs))
	for at := len(needs) - 1; at >= 0; at-- {
		waiting[at] = len(needs[at])
		for _, earlier := range needs[at] {
			readers[earlier], depth[earlier] = append(readers[earlier], at), max(depth[earlier], depth[at]+1)
		}
	}
	var visit func(int)
	visit = func(at int) {
		order = append(order, at)
		slices.SortFunc(readers[at], func(a, b int) int { return cmp.Or(depth[a]-depth[b], a-b) })
		for _, reader := range readers[at] {
			if waiting[reader]--; waiting[reader] == 0 {
				visit(reader)
			}
		}
	}
	for at := range needs {
		if len(needs[at]) == 0 {
			visit(at)
		}
	}
	return order
}

func reorderings(q *band.Sequence) (rewrites []rewrite) {
	lazy, eager := lazyOrder(q), eagerOrder(q)
	add := func(name string, order []int) {
		if !slices.IsSorted(order) {
			rewrites = append(rewrites, rewrite{name, tensor.Permute(q.Works(), order)})
		}
	}
	if add("lazy", lazy); !slices.Equal(lazy, eager) {
		add("eager", eager)
	}
	return rewrites
}
