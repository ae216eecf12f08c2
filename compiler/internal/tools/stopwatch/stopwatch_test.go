package stopwatch

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func TestLostTimeComesOutOfTheCallsThatWereInterrupted(t *testing.T) {
	runs := [][]time.Duration{{10, 21, 500}, {310, 20, 500}, {11, 20, 900}}
	discount(runs, []time.Duration{100, 400, 500})
	require.Equal(t, [][]time.Duration{{10, 20, 401}, {10, 20, 400}, {10, 20, 401}}, runs)
}

func TestRoundingPassesAndErrorsDoNot(t *testing.T) {
	nan := float32(math.NaN())
	of := func(values ...float32) *tensor.Tensor { return tensor.Of(tensor.Shape{len(values)}, values) }
	require.Zero(t, disagreements(of(100.05, 0.05, nan), of(100, 0, nan)))
	require.Equal(t, 3, disagreements(of(100.2, nan, 0), of(100, 0, nan)))
	integers := func(values ...int64) *tensor.Tensor { return tensor.Of(tensor.Shape{len(values)}, values) }
	require.Equal(t, 1, disagreements(integers(3, 5), integers(3, 4)))
}
