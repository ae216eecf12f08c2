package network

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/features"
)

func TestGradientsAgreeWithFiniteDifferences(t *testing.T) {
	two := make([]Input, 2)
	for name, c := range map[string]struct {
		network Network
		example Example
	}{
		"fixed choices": {Network{Shared: two, Choices: 3, Hidden: []int{6, 5}}, Example{Shared: []float32{.3, -.8}}},
		"options": {Network{Shared: two, PerOption: two, MarksDefault: true, Hidden: []int{6, 5}},
			Example{[]float32{.3, -.8}, [][]float32{{.1, .9, 0}, {-.5, .2, 1}, {1, -1, 0}}}},
	} {
		c.network.Initialize(rand.New(rand.NewPCG(1, 2)))
		require.NoError(t, c.network.Validate())
		slopes := []float64{.7, -1.1, .2}
		pass := c.network.NewPass()
		pass.Logits(c.example)
		pass.Backward(slopes)
		numeric := fd.Gradient(nil, func(parameters []float64) float64 {
			moved := c.network
			moved.Parameters = parameters
			return floats.Dot(slopes, moved.NewPass().Logits(c.example))
		}, c.network.Parameters, &fd.Settings{Formula: fd.Central})
		require.InDeltaSlice(t, numeric, pass.Gradient, 1e-7, name)
		require.Greater(t, floats.Norm(pass.Gradient[:12], 2), 1e-3, name)
	}
}

func TestRanksSpanTheRangeWhateverTheDistribution(t *testing.T) {
	flag, varies := FitInput("flag", append(make([]float32, 9999), 1))
	require.True(t, varies)
	require.Equal(t, []float32{-1, 1}, []float32{flag.rank(0), flag.rank(1)})

	values := make([]float32, 10000)
	for i := range 200 {
		values[i] = float32(i * i * i)
	}
	skewed, _ := FitInput("skewed", values)
	require.InDeltaSlice(t, []float32{-1, 0, 1}, []float32{skewed.rank(0), skewed.rank(1e6), skewed.rank(1e9)}, 0.1)

	_, varies = FitInput("constant", []float32{4, 4})
	require.False(t, varies)
}

func TestEncoderNamesMissingFeatures(t *testing.T) {
	n := Network{Kind: "peel", Choices: 2, Shared: []Input{{"peel_default", []float32{1}}, {"gone", []float32{1}}}}
	_, err := n.Encoder(&features.Schema{Kind: "peel", Choices: []string{"keep", "peel"}})
	require.ErrorContains(t, err, `lacks: ["gone"]`)
}
