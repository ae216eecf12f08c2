package kind

import "github.com/nnc/nnc/compiler/internal/ir/graph"

// PeakBytes estimates the arena of a graph that has its layouts, as the most bytes that are alive at once. It knows
// nothing of gaps, or of what nested graphs hold.
func PeakBytes(g *graph.Graph) (peak int) {
	type span struct{ first, last int }
	lives := make(map[*graph.Value]span, len(g.Nodes))
	for at, n := range g.Nodes {
		for _, values := range [][]*graph.Value{n.Inputs, n.Outputs} {
			for _, v := range values {
				if v.Place == nil || v.Place.Storage.Node == nil || v.Place.Storage.Constant() != nil {
					continue
				}
				life, isAlive := lives[v.Place.Storage]
				if !isAlive {
					life.first = at
				}
				lives[v.Place.Storage] = span{life.first, at}
			}
		}
	}
	for _, v := range g.Outputs {
		if v.Place != nil {
			delete(lives, v.Place.Storage)
		}
	}
	changes, alive := make([]int, len(g.Nodes)+1), 0
	for storage, life := range lives {
		bytes := storage.Usual().Bytes()
		changes[life.first] += bytes
		changes[life.last+1] -= bytes
	}
	for _, change := range changes {
		alive += change
		peak = max(peak, alive)
	}
	return peak
}
