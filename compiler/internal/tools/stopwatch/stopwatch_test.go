package stopwatch

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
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
	require.Equal(t, 1, disagreements(tensor.Of(tensor.Shape{2}, []int64{3, 5}), tensor.Of(tensor.Shape{2}, []int64{3, 4})))
}

// A run of training may outlast the file that it was started from.
func TestTheChildStartsOnceTheProgramsFileIsGone(t *testing.T) {
	const variable = "NNC_TEST_COPY"
	if copied := os.Getenv(variable); copied != "" {
		require.NoError(t, os.Remove(copied))
		_, err := Compare(t.Context(), Request{Limit: time.Minute})
		require.NoError(t, err)
		return
	}
	program, err := os.ReadFile(os.Args[0])
	require.NoError(t, err)
	copied := filepath.Join(t.TempDir(), "copy")
	require.NoError(t, os.WriteFile(copied, program, 0o777))
	t.Setenv(variable, copied)
	output, err := exec.CommandContext(t.Context(), copied, "-test.run="+t.Name()).CombinedOutput()
	require.NoError(t, err, "%s", output)
}
