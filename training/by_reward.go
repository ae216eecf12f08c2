package training

import (
	"context"
	"math"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/internal/stats"
)

// byReward measures an environment that only has rewards. It finds their noise by repeating.
type byReward struct {
	Environment
	modules int
}

func (e byReward) Measure(ctx context.Context, module string, a, b advisor.Advisor) (Measurement, error) {
	var credits []Credit
	costs, pairs, err := stats.Alternate(e.modules, func(side int) (float64, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		result, err := e.Run(ctx, module, []advisor.Advisor{a, b}[side])
		for _, credit := range result.Credits {
			credits = append(credits, Credit{credit.Sites, []float64{-1, 1}[side] * credit.Reward})
		}
		return math.Exp(-result.Reward), err
	})
	if err != nil {
		return Measurement{}, err
	}
	cost := Metric{Name: "cost", A: costs[0], B: costs[1], Decisive: true}
	return Measurement{[]Metric{cost}, asShares(credits, pairs)}, nil
}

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
