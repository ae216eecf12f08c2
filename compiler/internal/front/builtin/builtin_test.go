package builtin

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

var all = flag.Bool("all", false, "evaluate every network, not only each family's smallest")

// cost counts the multiply-adds of convolutions and matrix products, and the parameters.
func cost(g *graph.Graph) (work, parameters int) {
	for _, n := range g.Nodes {
		switch op := n.Op.(type) {
		case graph.Conv:
			work += n.Output().Count().Fix() * n.Inputs[1].Shape[1:].Count().Fix()
		case graph.MatMul:
			work += n.Output().Count().Fix() * n.Inputs[0].Shape[n.Inputs[0].Rank()-1].Fix()
		case graph.Constant:
			if op.Value.Rank() > 0 {
				parameters += op.Value.Count()
			}
		case graph.Loop:
			w, p := cost(op.Body)
			work, parameters = work+op.Capacity.Fix()*w, parameters+p
		case graph.Call:
			w, p := cost(op.Body)
			work, parameters = work+w, parameters+p
		}
	}
	return work, parameters
}

func build(t *testing.T, name string) *graph.Graph {
	g, err := Build(name)
	require.NoError(t, err, name)
	require.NoError(t, g.Verify(), name)
	return g
}

func evaluate(t *testing.T, g *graph.Graph, seed uint64) []float32 {
	random := rand.New(rand.NewPCG(seed, 0))
	var inputs []*tensor.Tensor
	for _, v := range g.Inputs {
		x := tensor.New(v.DType, v.Shape.Fix())
		for i := range x.Count() {
			if v.DType.IsFloat() {
				x.SetFloat(i, random.NormFloat64())
			} else {
				x.SetInt(i, random.Int64N(2))
			}
		}
		inputs = append(inputs, x)
	}
	outputs, err := interp.Run(t.Context(), g, inputs)
	require.NoError(t, err)
	return tensor.Elements[float32](outputs[0])
}

// The usual tolerance is 0.1% of the largest output, so a change of 1% is ten times what a check would notice.
func assertCalibrated(t *testing.T, name string) {
	g := build(t, name)
	first, second := evaluate(t, g, 1), evaluate(t, g, 2)
	var largest, change float64
	for i, y := range first {
		largest, change = max(largest, math.Abs(float64(y))), max(change, math.Abs(float64(y-second[i])))
	}
	t.Logf("%s: largest %.3g, change %.3g", name, largest, change/largest)
	assert.True(t, largest > 0.01 && largest < 100, "%s: the largest output is %g", name, largest)
	assert.Greater(t, change, 0.01*largest, "%s ignores its input", name)
}

func TestFamiliesAreSmallVariedAndCalibrated(t *testing.T) {
	for _, family := range Families {
		var works []int
		for i := range Members {
			work, _ := cost(build(t, family.Member(i)))
			works = append(works, work)
		}
		smallest := slices.Index(works, slices.Min(works))
		for i := range Members {
			if *all || i == smallest {
				assertCalibrated(t, family.Member(i))
			}
		}
		slices.Sort(works)
		t.Logf("%s: %d, %d, %d million multiply-adds", family.Name,
			works[0]/1e6, works[Members/2]/1e6, works[Members-1]/1e6)
		assert.Less(t, works[Members/2], int(300e6), family.Name)
		assert.Greater(t, len(slices.Compact(works)), Members*3/4, family.Name)
	}
}

func TestNamedNetworksAreCalibrated(t *testing.T) {
	names := []string{"lenet", "mobilenet_v3_small"}
	if *all {
		names = Names()
	}
	for _, name := range names {
		assertCalibrated(t, name)
	}
}

// The figures are torchvision's and timm's. Folding batch normalisation removes under 1% of them.
func TestNamedNetworksHaveTheirPublishedSizes(t *testing.T) {
	for name, want := range map[string]int{
		"resnet18": 11689512, "resnet50": 25557032, "mobilenet_v2": 3504872, "mobilenet_v3_small": 2542856,
		"efficientnet_b0": 5288548, "squeezenet1_1": 1235496, "shufflenet_v2": 2278604,
		"convnext_tiny": 28589128, "vit_tiny": 5717416,
	} {
		_, parameters := cost(build(t, name))
		assert.InEpsilon(t, want, parameters, 0.01, name)
	}
}

func TestBuildingTwiceGivesTheSameNetwork(t *testing.T) {
	assert.Equal(t, evaluate(t, build(t, "perceptron-3"), 1), evaluate(t, build(t, "perceptron-3"), 1))
}

func TestUnknownNames(t *testing.T) {
	_, err := Build("resnet-18")
	assert.ErrorContains(t, err, `did you mean "resnet18"?`)
	_, err = Build("")
	assert.ErrorContains(t, err, "it has convnext_tiny, ")
}

func BenchmarkBuildResNet50(b *testing.B) {
	for b.Loop() {
		_, _ = Build("resnet50")
	}
}
