package stats

import "slices"

const (
	// Costs that come out the same this often, on both sides, are taken to be exact.
	pairsIfExact = 5
	// Noisy costs are sampled this often for each module, and more often in a corpus too small to reach pairsInAll.
	pairsIfNoisy = 20
	pairsInAll   = 60
)

// Alternate samples the costs of sides 0 and 1 in pairs, for one of so many modules, and finds their noise by
// repeating. Costs that never vary come back as one pair. It also returns how many pairs it took.
func Alternate(modules int, cost func(side int) (float64, error)) (costs [2][]float64, pairs int, err error) {
	for ; pairs < max(pairsIfNoisy, pairsInAll/modules); pairs++ {
		if pairs == pairsIfExact && IsConstant(costs[0]) && IsConstant(costs[1]) {
			return [2][]float64{costs[0][:1], costs[1][:1]}, pairs, nil
		}
		// Each goes first in turn, so that drift and warm caches favour neither.
		for _, side := range []int{pairs % 2, 1 - pairs%2} {
			sample, err := cost(side)
			if err != nil {
				return costs, pairs, err
			}
			costs[side] = append(costs[side], sample)
		}
	}
	return costs, pairs, nil
}

// IsConstant reports whether all of some values are equal.
func IsConstant(values []float64) bool { return slices.Min(values) == slices.Max(values) }
