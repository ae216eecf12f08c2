package env

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/quantize"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/internal/testenv"
	"github.com/nnc/nnc/policies"
)

// departures counts the decisions in which the built-in policy leaves the heuristic: in release mode, and on its own.
func departures(t *testing.T, model string, config driver.Config) (released, unbounded int) {
	t.Helper()
	config.Objective, config.Target, config.Threads = decide.Speed, "avx512", cmp.Or(config.Threads, 1)
	if config.CC == "clang" {
		config.CC = testenv.Tool(t, "clang", "clang-22", "clang-19")
	} else {
		config.CC = testenv.Tool(t, "gcc")
	}
	count := func(a advisor.Advisor, err error) (departed int) {
		require.NoError(t, err)
		config.Advisor = a
		c, err := driver.NewCompiler(config)
		require.NoError(t, err)
		planner, err := c.NewPlanner(driver.SourceWith(model, ""))
		require.NoError(t, err)
		defer func() { require.NoError(t, planner.Close()) }()
		whole, err := planner.ImportWhole(t.Context(), driver.Shapes{})
		require.NoError(t, err)
		lowered, err := c.Lower(t.Context(), whole.Lowering)
		require.NoError(t, err)
		for _, decision := range lowered.Decisions {
			if decision.Choice != decision.Default {
				departed++
			}
		}
		return departed
	}
	name, schemas := policies.Speed, decide.Schemas()
	policy, err := policies.Policy(name)
	require.NoError(t, err)
	return count(policies.Advisor(name, "avx512", schemas)), count(advisor.NewTrained(policy, schemas))
}

func TestTheBuiltInPolicyDecidesWithinItsTraining(t *testing.T) {
	released, unbounded := departures(t, "zoo:inverted-0", driver.Config{})
	require.Positive(t, released)
	require.Equal(t, unbounded, released)
}

func TestTheHeuristicDecidesOutsideTheBuiltInPolicysTraining(t *testing.T) {
	halved := quantize.Config{WeightType: tensor.Float16}
	for name, c := range map[string]struct {
		file   string
		config driver.Config
	}{
		"two threads":     {config: driver.Config{Threads: 2}},
		"clang":           {config: driver.Config{CC: "clang"}},
		"16-bit weights":  {config: driver.Config{Precision: halved}},
		"a float16 model": {"models/squeezenet_fp16.onnx", driver.Config{}},
		"int8":            {"tflite/pretrainedResnet_quant.tflite", driver.Config{}},
		"large images":    {"models/style_candy.onnx", driver.Config{}},
	} {
		t.Run(name, func(t *testing.T) {
			model := "zoo:inverted-0"
			if c.file != "" {
				model = testenv.Data(t, c.file)
			}
			released, unbounded := departures(t, model, c.config)
			require.Positive(t, unbounded)
			require.Zero(t, released)
		})
	}
}
