package quantize

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// noise returns normal numbers, which edit may change by position.
func noise(seed uint64, edit func(i int, x float64) float64, shape ...int) *tensor.Tensor {
	random, t := rand.New(rand.NewPCG(seed, 0)), tensor.New(tensor.Float32, shape)
	for i := range t.Count() {
		t.SetFloat(i, edit(i, random.NormFloat64()))
	}
	return t
}

func plain(_ int, x float64) float64 { return x }

// net builds as an importer does: each layer has a label, and each tensor a name.
type net struct {
	*graph.Builder
	seed uint64
}

func newNet() *net { return &net{Builder: graph.NewBuilder("net", interp.NewFolder())} }

func (n *net) input(shape ...int) *graph.Value {
	return n.Input("x", sym.Type{DType: tensor.Float32, Shape: sym.Dims(shape)})
}

func (n *net) weight(name string, shape ...int) *graph.Value {
	n.seed++
	w := n.Constant(noise(1000+n.seed, func(_ int, x float64) float64 { return x / 4 }, shape...))
	w.Name = name
	return w
}

func (n *net) node(label string, build func() *graph.Value) *graph.Value {
	n.Sources = []string{label}
	v := build()
	if v.Name == "" {
		v.Name = label + "_out"
	}
	return v
}

func (n *net) conv(label string, x *graph.Value, filters, groups int) *graph.Value {
	window := graph.NewWindow(3, 3)
	window.Before, window.After = []int{1, 1}, []int{1, 1}
	return n.node(label, func() *graph.Value {
		weights := n.weight(label+".w", filters, x.Shape[1].Fix()/groups, 3, 3)
		y := n.Node(graph.Conv{Window: window, Groups: groups}, x, weights)[0]
		return n.Add(y, n.PerChannel(n.weight(label+".b", filters), y))
	})
}

func (n *net) relu(label string, x *graph.Value) *graph.Value {
	return n.node(label, func() *graph.Value { return n.Apply(graph.Maximum, x, n.Scalar(x, 0)) })
}

func (n *net) dense(label string, x *graph.Value, columns int) *graph.Value {
	return n.node(label, func() *graph.Value {
		return n.MatMul(x, n.weight(label+".w", x.Shape[x.Rank()-1].Fix(), columns))
	})
}

func (n *net) finish(outputs ...*graph.Value) *graph.Graph { return n.Finish(outputs, nil) }

// residualNet takes [batch, 3, 6, 6].
func residualNet(batch int) *graph.Graph {
	n := newNet()
	stem := n.relu("relu1", n.conv("stem", n.input(batch, 3, 6, 6), 4, 1))
	branch := n.conv("grouped", stem, 4, 2)
	sum := n.relu("relu2", n.node("sum", func() *graph.Value { return n.Add(branch, stem) }))
	flat := n.node("flatten", func() *graph.Value { return n.Reshape(sum, sym.Dims(batch, 4*36)) })
	return n.finish(n.dense("head", flat, 5))
}

func run(t *testing.T, g *graph.Graph, inputs ...*tensor.Tensor) []*tensor.Tensor {
	require.NoError(t, g.Verify())
	outputs, err := interp.Run(t.Context(), g, inputs)
	require.NoError(t, err)
	return outputs
}

func identify(g *graph.Graph) Identity {
	var inputs []string
	for _, v := range g.Inputs {
		inputs = append(inputs, v.Name)
	}
	weights := map[string]*tensor.Tensor{}
	for _, n := range g.Nodes {
		if v := n.Output(); v.Name != "" && v.Constant() != nil {
			weights[v.Name] = v.Constant()
		}
	}
	return Identify(inputs, weights)
}

func record(t *testing.T, g *graph.Graph, bins int, samples ...*tensor.Tensor) *Profile {
	probed := g.Clone()
	probes, err := AddProbes(probed, nil, true)
	require.NoError(t, err)
	var recorder Recorder
	for _, sample := range samples {
		require.NoError(t, recorder.Add(probes, run(t, probed, sample)[len(g.Outputs):]))
	}
	profile, err := recorder.Profile(identify(g), bins)
	require.NoError(t, err)
	return profile
}

func stored(t *testing.T, p *Profile) string {
	path := filepath.Join(t.TempDir(), "profile.yaml")
	require.NoError(t, p.Write(path))
	return path
}

func tryConvert(t *testing.T, g *graph.Graph, config Config) (*graph.Graph, *Quantizer, error) {
	q, err := New(config, []string{"Conv", "Add", "Div", "MatMul"})
	if err == nil {
		err = q.Check(func() Identity { return identify(g) })
	}
	if g = g.Clone(); err == nil {
		err = q.Apply(t.Context(), Subject{Graph: g, IsWhole: true})
	}
	return g, q, err
}

func convert(t *testing.T, g *graph.Graph, config Config) (*graph.Graph, *Quantizer) {
	converted, q, err := tryConvert(t, g, config)
	require.NoError(t, err)
	return converted, q
}

// lossOn returns the size of the difference between two graphs' first outputs, as a share of the second's.
func lossOn(t *testing.T, x *tensor.Tensor, converted, exact *graph.Graph) float64 {
	got, want := run(t, converted, x)[0], run(t, exact, x)[0]
	var errors, squares float64
	for i := range want.Count() {
		errors, squares = errors+math.Pow(got.Float(i)-want.Float(i), 2), squares+math.Pow(want.Float(i), 2)
	}
	return math.Sqrt(errors / squares)
}

func nodesOf[T graph.Op](g *graph.Graph) (nodes []*graph.Node) {
	for _, n := range g.Nodes {
		if _, ok := n.Op.(T); ok {
			nodes = append(nodes, n)
		}
	}
	return nodes
}
