package imitate

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"

	"github.com/nnc/nnc/training/internal/learn"
)

func TestRankingLossAgreesWithFiniteDifferences(t *testing.T) {
	logits, slopes := []float64{0.3, -1, 0.8}, make([]float64, 3)
	loss := rankingLoss([]preference{{1, 0, 2}, {0, 2, 0.5}, {2, 1, 0.1}}, learn.CrossEntropy(0, 0, heuristicPull))
	loss(logits, slopes)
	value := func(x []float64) float64 { return loss(x, make([]float64, 3)) }
	numeric := fd.Gradient(nil, value, logits, &fd.Settings{Formula: fd.Central})
	require.InDeltaSlice(t, numeric, slopes, 1e-7)
}
