package ppo

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/nnc/nnc/internal/network"
)

func TestTheBaselineLearnsWhatASiteEarnsAndLeavesWhatTheChoiceDoes(t *testing.T) {
	random, baseline := rand.New(rand.NewPCG(1, 2)), &Baseline{}
	var first, last float64
	for round := range 300 {
		samples, byChoice := make([]sample, 64), make([]float64, 64)
		for i := range samples {
			site := 2*random.Float64() - 1
			byChoice[i] = float64(2*random.IntN(2)-1) / 1000
			samples[i].example = network.Example{Shared: []float32{float32(site)}}
			samples[i].earned = site/100 + byChoice[i]
		}
		advantages, _ := baseline.advantages(samples, 0.002, random)
		if last = stat.Correlation(advantages, byChoice, nil); round == 0 {
			first = last
		}
	}
	require.Less(t, first, 0.5)
	require.Greater(t, last, 0.95)
}
