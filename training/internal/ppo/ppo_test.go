package ppo

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
)

func TestSurrogateAgreesWithFiniteDifferencesInsideAndOutsideTheClip(t *testing.T) {
	logits := []float64{0.3, -1, 0.8}
	for _, old := range []float64{-3, -1.1, -0.1} {
		for _, advantage := range []float64{-1.5, 0.7} {
			loss, slopes := Defaults(false, false).surrogate(0, old, advantage), make([]float64, 3)
			loss(logits, slopes)
			value := func(x []float64) float64 { return loss(x, make([]float64, 3)) }
			numeric := fd.Gradient(nil, value, logits, &fd.Settings{Formula: fd.Central})
			require.InDeltaSlice(t, numeric, slopes, 1e-7)
		}
	}
}
