package training

import (
	"context"
	"math"
	"slices"

	"github.com/nnc/nnc/advisor"
)

const (
	// Rewards that come out the same this often, for both contenders, are taken to be exact.
	pairsIfExact = 5
	// Noisy rewards are sampled this often for each module, and more often in a corpus too small to reach pairsInAll.
	pairsIfNoisy = 20
	pairsInAll   = 60
)

// byReward measures an environment that only has rewards. It finds their noise by repeating.
type byReward struct {
	Environment
	modules int
}

func (e byReward) Measure(ctx context.Context, module string, a, b advisor.Advisor) (Measurement, error) {
	var costs [2][]float64
	var credits []Credit
	for pair := range max(pairsIfNoisy, pairsInAll/e.modules) {
		if pair == pairsIfExact && isConstant(costs[0]) && isConstant(costs[1]) {
			break
		}
		// Each goes first in turn, so that drift and warm caches favour neither.
		for _, side := range []int{pair % 2, 1 - pair%2} {
			if err := ctx.Err(); err != nil {
				return Measurement{}, err
			}
			result, err := e.Run(ctx, module, []advisor.Advisor{a, b}[side])
			if err != nil {
				return Measurement{}, err
			}
			costs[side] = append(costs[side], math.Exp(-result.Reward))
			for _, credit := range result.Credits {
				credits = append(credits, Credit{credit.Sites, []float64{-1, 1}[side] * credit.Reward})
			}
		}
	}
	cost := Metric{Name: "cost", A: costs[0], B: costs[1], Decisive: true}
	if isConstant(cost.A) && isConstant(cost.B) {
		cost.A, cost.B = cost.A[:1], cost.B[:1]
	}
	return Measurement{[]Metric{cost}, asShares(credits, len(costs[0]))}, nil
}

func isConstant(values []float64) bool { return slices.Min(values) == slices.Max(values) }

// asShares averages the credits of some pairs of runs, which are logarithms, and scales them to add up to the share of
// the cost that was saved.
func asShares(credits []Credit, pairs int) []Credit {
	total, scale := 0.0, 1/float64(pairs)
	for _, credit := range credits {
		total += credit.Reward * scale
	}
	if total != 0 {
		scale *= -math.Expm1(-total) / total
	}
	for i := range credits {
		credits[i].Reward *= scale
	}
	return credits
}
