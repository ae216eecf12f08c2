package env

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/internal/stats"
)

func TestCompileTimesHoldTheirLevelWhateverTheCacheRecorded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	noisy := func(seconds float64) time.Duration {
		return time.Duration(seconds * math.Exp(random.NormFloat64()/20) * float64(time.Second))
	}
	samples := func(kernels int, seconds, recordedSeconds float64) (all []float64) {
		units, records := make([]cc.Unit, kernels), map[string]cache.Entry{}
		for i := range units {
			units[i].Name = fmt.Sprint(i)
			records[units[i].Name] = cache.Entry{Notes: cache.Notes{CPU: noisy(recordedSeconds)}}
		}
		for sample := range compileSamples {
			took, err := sampleBuilding(units, records, sample, func(cc.Unit) (time.Duration, error) {
				return noisy(seconds), nil
			})
			require.NoError(t, err)
			all = append(all, took)
		}
		return all
	}
	for _, kernels := range []int{1, 2, 3, 5, 20} {
		different, found := 0, 0
		for range 1000 {
			_, low, high := stats.LogRatio(samples(kernels, 1, 1.5), samples(kernels, 1, 1)).Ratio()
			if low > 1 || high < 1 {
				different++
			}
			if _, low, _ := stats.LogRatio(samples(kernels, 1, 1), samples(kernels, 1.4, 1)).Ratio(); low > 1 {
				found++
			}
		}
		require.Less(t, different, 70, "%d kernels", kernels)
		require.Greater(t, found, 950, "%d kernels", kernels)
	}
}
