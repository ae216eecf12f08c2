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
	config.Target, config.Threads = "avx2", cmp.Or(config.Threads, 1)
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
	name, schemas := string(config.Objective), decide.Schemas()
	policy, err := policies.Policy(name)
	require.NoError(t, err)
	return count(policies.Advisor(name, "avx2", schemas)), count(advisor.NewTrained(policy, schemas))
}

func TestTheBuiltInPoliciesDecideWithinTheirTraining(t *testing.T) {
	for _, objective := range []decide.Objective{decide.Speed, decide.Size} {
		released, unbounded := departures(t, "zoo:inverted-0", driver.Config{Objective: objective})
		require.Positive(t, released)
		require.Equal(t, unbounded, released)
	}
}

func TestTheHeuristicDecidesOutsideTheBuiltInPoliciesTraining(t *testing.T) {
	halved := quantize.Config{WeightType: tensor.Float16}
	for name, c := range map[string]struct {
		file   string
		config driver.Config
	}{
		"many threads":    {config: driver.Config{Objective: decide.Size, Threads: 3}},
		"clang":           {config: driver.Config{Objective: decide.Size, CC: "clang"}},
		"16-bit weights":  {config: driver.Config{Objective: decide.Size, Precision: halved}},
		"a float16 model": {"squeezenet_fp16.onnx", driver.Config{Objective: decide.Size}},
		"int8":            {"micro_kws_qdq.onnx", driver.Config{Objective: decide.Size}},
		"large images":    {"super_resolution.onnx", driver.Config{Objective: decide.Speed}},
	} {
		t.Run(name, func(t *testing.T) {
			model := "zoo:inverted-0"
			if c.file != "" {
				model = testenv.Data(t, "models", c.file)
			}
			released, unbounded := departures(t, model, c.config)
			require.Positive(t, unbounded)
			require.Zero(t, released)
		})
	}
}
