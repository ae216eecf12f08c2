package arrange

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

const (
	mostRecomputedTensors = 2  // that one round tries
	mostRecomputedSteps   = 12 // for one tensor
)

// recomputations drop one of the largest tensors that wait while the route is crowded, and compute it again from
// smaller ones for its late readers. That is how a skip connection goes, or what squeeze-and-excite is to scale.
func (s *survey) recomputations(crowded []*way, goal int) (rewrites []rewrite) {
	var waiting []*band.Storage
	for _, storage := range s.Storages {
		early, late := longestWait(storage)
		isCrowded := slices.ContainsFunc(crowded, func(w *way) bool { return w.from <= late && early < w.to })
		if storage.Bytes > goal/8 && late-early > 1 && isCrowded {
			waiting = append(waiting, storage)
		}
	}
	slices.SortStableFunc(waiting, func(a, b *band.Storage) int { return cmp.Compare(b.Bytes, a.Bytes) })
	for _, storage := range waiting[:min(len(waiting), mostRecomputedTensors)] {
		_, late := longestWait(storage)
		for _, steps := range s.sourcesOf(storage, late) {
			name := fmt.Sprintf("recompute%d:%s", len(steps), s.Steps[storage.First()].Name)
			rewrites = append(rewrites, rewrite{name, s.recomputed(storage, steps, late)})
		}
	}
	return rewrites
}

// longestWait returns the two uses of a storage that are furthest apart, after its last writer and its first reader.
func longestWait(storage *band.Storage) (early, late int) {
	for i := len(storage.Uses) - 2; i >= 0 && !storage.Uses[i].Writes; i-- {
		if a, b := storage.Uses[i].Step, storage.Uses[i+1].Step; b-a > late-early {
			early, late = a, b
		}
	}
	return early, late
}

// sourcesOf lists sets of steps that would compute a storage again. Each set needs much less to be kept until the late
// step than the one before it does.
func (s *survey) sourcesOf(storage *band.Storage, late int) (sets [][]int) {
	var steps []int
	for kept, least := []*band.Storage{storage}, storage.Bytes; len(kept) > 0; {
		latest := slices.MaxFunc(kept, func(a, b *band.Storage) int { return a.First() - b.First() })
		kept = slices.DeleteFunc(kept, func(other *band.Storage) bool { return other == latest })
		for _, use := range latest.Uses {
			if !use.Writes {
				continue
			}
			if steps = append(steps, use.Step); s.Steps[use.Step].Rows == 0 || use.Step >= late {
				return sets
			}
			for _, a := range s.Steps[use.Step].Accesses[1:] {
				// What is small, or alive until then anyway, is not worth computing again.
				isDear := a.Storage.Bytes > storage.Bytes/16 && a.Storage.Last() < late
				if isDear && a.Storage != latest && !slices.Contains(kept, a.Storage) {
					kept = append(kept, a.Storage)
				}
			}
		}
		bytes := 0
		for _, other := range kept {
			bytes += other.Bytes
		}
		if len(steps) > mostRecomputedSteps {
			return sets
		}
		if 4*bytes < 3*least {
			sets, least = append(sets, slices.Compact(slices.Sorted(slices.Values(steps)))), bytes
		}
	}
	return sets
}

// recomputed repeats steps before the late one, which with those after it reads the new storage in place of the old.
func (s *survey) recomputed(storage *band.Storage, steps []int, late int) []band.Work {
	works, twins := s.Works(), map[*graph.Value]*graph.Value{}
	var again []band.Work
	for _, at := range steps {
		old := works[at].Output().Place.Storage
		if twins[old] == nil {
			twins[old] = stored(old, old.Place.Layout)
		}
		again = append(again, rehoused(works[at], twins))
	}
	twins = map[*graph.Value]*graph.Value{storage.Value: twins[storage.Value]}
	for _, use := range storage.Uses {
		if use.Step >= late {
			works[use.Step] = rehoused(works[use.Step], twins)
		}
	}
	return slices.Insert(works, late, again...)
}

// rehoused returns the same work on the twins of the storages that have any.
func rehoused(w band.Work, twins map[*graph.Value]*graph.Value) band.Work {
	return withOperands(w, func(v *graph.Value, _ bool) *graph.Value {
		if twin := twins[v.Place.Storage]; twin != nil {
			return band.View(v, twin, v.Place.Layout)
		}
		return v
	})
}
