package imitate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/training/internal/learn"
)

// A preference says that one option earns stake more than another.
type preference struct {
	better, worse int
	stake         float64
}

// typicalStake is the mean without the zeros and the top tenth:
// a few dreadful options would make every gain look small.
func typicalStake(stakes []float64) float64 {
	stakes = slices.DeleteFunc(slices.Sorted(slices.Values(stakes)), func(s float64) bool { return s == 0 })
	stakes = stakes[:len(stakes)-len(stakes)/10]
	return floats.Sum(stakes) / float64(len(stakes))
}

// rankingLoss adds to prior a logistic loss on each preference, weighted by its stake. Among sites that
// look alike, it is least when the option that gains more in all than it loses has the larger logit.
func rankingLoss(preferences []preference, prior learn.Loss) learn.Loss {
	return func(logits, slopes []float64) float64 {
		loss := prior(logits, slopes)
		for _, p := range preferences {
			deficit := logits[p.worse] - logits[p.better]
			loss += p.stake * (max(deficit, 0) + math.Log1p(math.Exp(-math.Abs(deficit))))
			slope := p.stake / (1 + math.Exp(-deficit))
			slopes[p.worse] += slope
			slopes[p.better] -= slope
		}
		return loss
	}
}
