package passes

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

var update = flag.Bool("update", false, "rewrite the IR in testdata")

// example is a small graph for one pass.
type example struct {
	name  string
	build func(b sketch) []*graph.Value
}

// sketch is a Builder with short ways to make float32 values.
type sketch struct{ *graph.Builder }

func (b sketch) input(shape ...int) *graph.Value { return b.typed(tensor.Float32, shape...) }

func (b sketch) typed(dtype tensor.DType, shape ...int) *graph.Value {
	return b.Input("", sym.Type{DType: dtype, Shape: sym.Dims(shape)})
}

func (b sketch) weight(shape ...int) *graph.Value {
	return b.Constant(wave(tensor.Type{DType: tensor.Float32, Shape: shape}, 0.5))
}

func (b sketch) with(op graph.ScalarOp, x *graph.Value, constant float64) *graph.Value {
	return b.Apply(op, x, b.Constant(scalarOfRank(x, constant)))
}

func (b sketch) inverse(x *graph.Value) *graph.Value { return b.Div(b.Constant(scalarOfRank(x, 1)), x) }

func (b sketch) one(op graph.Op, inputs ...*graph.Value) *graph.Value {
	return b.Node(op, inputs...)[0]
}

func (b sketch) body(build func(b sketch) []*graph.Value) *graph.Graph {
	nested := sketch{b.Nested("body")}
	return nested.Finish(build(nested), nil)
}

func scalarOfRank(like *graph.Value, value float64) *tensor.Tensor {
	return tensor.Scalar(like.DType, value).Reshaped(sym.Ones(like.Rank()).Fix())
}

func list(values ...*graph.Value) []*graph.Value { return values }

func wave(typ tensor.Type, phase float64) *tensor.Tensor {
	t := tensor.New(typ.DType, typ.Shape)
	for i := range t.Count() {
		t.SetFloat(i, 2.5*math.Sin(phase+1.7*float64(i)))
	}
	return t
}

func testConfig() Config {
	return Config{Folder: interp.NewFolder(), Decider: decide.New(decide.Config{Target: testTarget})}
}

var testTarget = &target.Target{Lanes: 8, Registers: 16, L1: 32 << 10, L2: 1 << 20}

// checkExamples runs one pass on each example. The results must stay, and the IR must be that in testdata/NAME.txt.
func checkExamples(t *testing.T, name string, examples []example) {
	t.Helper()
	p := passes[slices.IndexFunc(passes, func(p pass) bool { return p.name == name })]
	var text strings.Builder
	for _, e := range examples {
		b := sketch{graph.NewBuilder(e.name, nil)}
		g := b.Finish(e.build(b), nil)
		var inputs []*tensor.Tensor
		for i, v := range g.Inputs {
			inputs = append(inputs, wave(v.Fix(), float64(i+1)))
		}
		want, err := interp.Run(t.Context(), g, inputs)
		require.NoError(t, err, e.name)

		before, c := g.String(), testConfig()
		require.NoError(t, p.apply(t.Context(), &c, g), e.name)
		if after := g.String(); after == before {
			fmt.Fprintf(&text, "%sstays\n\n", before)
		} else {
			fmt.Fprintf(&text, "%sbecomes\n%s\n", before, after)
		}

		got, err := interp.Run(t.Context(), g, inputs)
		require.NoError(t, err, e.name)
		for i := range want {
			require.InDeltaSlice(t, floatsOf(want[i]), floatsOf(got[i]), 1e-4, "%s: output %d", e.name, i)
		}
	}
	path := filepath.Join("testdata", name+".txt")
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(text.String()), 0o666))
	}
	golden, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(golden), text.String(), "if the change is right, run go test -update")
}

func floatsOf(t *tensor.Tensor) []float64 {
	values := make([]float64, t.Count())
	for i := range values {
		values[i] = t.Float(i)
	}
	return values
}
