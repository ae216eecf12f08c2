package arrange

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/test/randgraph"
	"github.com/nnc/nnc/compiler/internal/test/stages"
)

// sideBySide joins two images of unlike widths. Its numbers are small integers, so its result is exact.
func sideBySide(t *testing.T) *randgraph.Case {
	numbers := func(shape ...int) *tensor.Tensor {
		values := make([]float32, tensor.Shape(shape).Count())
		for i := range values {
			values[i] = float32(i%7 + 1)
		}
		return tensor.Of(shape, values)
	}
	b, c := graph.NewBuilder("", nil), new(randgraph.Case)
	var parts []*graph.Value
	for _, width := range []int{25, 33} {
		x := b.Input(fmt.Sprint("x", width), sym.Type{DType: tensor.Float32, Shape: sym.Dims(1, 2, 3, width)})
		y := b.Node(graph.Conv{Window: graph.NewWindow(2, 2), Groups: 1}, x, b.Constant(numbers(2, 2, 2, 2)))[0]
		parts, c.Inputs = append(parts, b.Mul(y, y)), append(c.Inputs, numbers(1, 2, 3, width))
	}
	c.Graph = b.Finish([]*graph.Value{b.Concat(columnAxis, parts...)}, nil)
	var err error
	c.Want, err = interp.Run(t.Context(), c.Graph, c.Inputs)
	require.NoError(t, err)
	return c
}

// checkEveryStrip also follows the strips that no plan would take. It returns the most steps that it cut together.
func checkEveryStrip(t *testing.T, c *randgraph.Case, seed uint64, check func([]*tensor.Tensor) error) (longest int) {
	const mostSteps = 4
	plan, _ := planOf(t, c.Graph, decide.Config{Objective: decide.Memory, Advisor: advisor.Random(seed)})
	s := &survey{Sequence: plan.Sequence}
	for from := range s.Steps {
		for to := from + 2; to <= min(from+mostSteps, len(s.Steps)); to++ {
			if !s.canStrip(from, to) {
				continue
			}
			for _, r := range s.stripsOf(from, to) {
				cut := &Plan{Sequence: s.With(r.works), Ports: plan.Ports}
				for step := range cut.Steps {
					cut.Parts = append(cut.Parts, Part{From: step})
				}
				require.NoError(t, check(follow(t, cut, c)), "%s with the seed %d\n%s", r.name, seed, c.Graph)
				longest = max(longest, to-from)
			}
		}
	}
	return longest
}

func TestStripsWriteImagesOfUnlikeWidthsIntoOneStorage(t *testing.T) {
	longest := 0
	for seed := range uint64(60) {
		c := sideBySide(t)
		isExact := func(got []*tensor.Tensor) error { return stages.Compare(got, c.Want, 0, 0) }
		longest = max(longest, checkEveryStrip(t, c, seed, isExact))
	}
	require.Equal(t, 4, longest, "both convolutions and both products")
}

func TestEveryStripGivesTheGraphsResults(t *testing.T) {
	deep, longest := slices.IndexFunc(randgraph.Families, func(f randgraph.Family) bool { return f.Name == "deep" }), 0
	for seed := range *seeds / 4 { // each strip runs the whole graph
		c := randgraph.Families[deep].Generate(seed)
		longest = max(longest, checkEveryStrip(t, c, seed, c.Check))
	}
	require.Greater(t, longest, 2)
}
