package difftest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/board"
	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/test/randgraph"
	"github.com/nnc/nnc/internal/testenv"
)

// Each core has its own way to multiply, and the smallest also refuses unaligned words.
func TestMicrocontrollersGiveRightResultsWithinTheirStack(t *testing.T) {
	testenv.Tool(t, "qemu-system-arm")
	testenv.Tool(t, "arm-none-eabi-gcc")
	store, err := cache.Open("")
	require.NoError(t, err)
	families := slices.DeleteFunc(slices.Clone(randgraph.Families), func(f randgraph.Family) bool {
		return !testenv.Exhaustive() && *seeds == 0 && f.Name != "quantized"
	})
	cores := []string{"cortex-m4", "cortex-m55", "cortex-m0plus"}
	eachCase(t, families, 6, func(t *testing.T, family randgraph.Family, seed uint64) {
		machine, err := target.Parse(cores[seed%3])
		require.NoError(t, err)
		tools, err := cc.Find(t.Context(), cc.Config{Target: machine, Headers: crt.HeadersFor(machine), Cache: store})
		require.NoError(t, err)
		c, config := family.Generate(seed), settings(family, seed, machine)
		config.Target, config.ShareKernels = machine, false
		program, err := compile(t.Context(), c.Graph, config)
		require.NoError(t, err)
		story := fmt.Sprintf("%s\n%s\n%s", machine.ISA, c.Graph, program)

		model, err := bundle.BuildDevice(
			t.Context(),
			tools,
			bundle.Contents{Variants: []bundle.Variant{bundle.Whole(program, nil)}},
		)
		require.NoError(t, err, story)
		image, err := board.Link(t.Context(), tools, model, false)
		require.NoError(t, err, story)
		result, err := image.Run(t.Context(), make([]byte, model.Device.StateBytes), c.Inputs)
		require.NoError(t, err, story)
		require.Zero(t, result.Status, story)
		require.NoError(t, c.Check(result.Outputs), story)
		assert.LessOrEqual(t, result.StackBytes, model.Device.StackBytes, story)
	})
}
