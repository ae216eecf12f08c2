package driver

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

const width = 32

func randomTensor(shape ...int) *tensor.Tensor {
	random := rand.New(rand.NewPCG(uint64(shape[0]), 1))
	t := tensor.New(tensor.Float32, shape)
	for i := range t.Count() {
		t.SetFloat(i, random.Float64()-0.5)
	}
	return t
}

// dense multiplies any number of rows by a weight. With a second input, that says how many of the rows to keep.
type dense struct {
	frontend.Model
	weight  *tensor.Tensor
	rows    frontend.Dim
	keeps   bool
	isRigid bool // it needs a plan for each count of rows
	node    string
	imports atomic.Int32
	closes  atomic.Int32
}

func newDense() *dense {
	return &dense{weight: randomTensor(width, width), rows: frontend.Dim{Extent: -1, Name: "rows"}, node: "product"}
}

func (d *dense) Inputs() []frontend.Port {
	ports := []frontend.Port{{Name: "x", DType: tensor.Float32, Dims: []frontend.Dim{d.rows, {Extent: width}}}}
	if d.keeps {
		ports = append(ports, frontend.Port{Name: "keep", DType: tensor.Int64})
	}
	return ports
}

func (d *dense) Outputs() []frontend.Port {
	return []frontend.Port{{Name: "y", DType: tensor.Float32, Dims: []frontend.Dim{d.rows, {Extent: width}}}}
}

func (d *dense) Evict([]byte) {}
func (d *dense) Close() error { d.closes.Add(1); return nil }

func (d *dense) Import(_ context.Context, r frontend.Request) (*frontend.Stage, error) {
	d.imports.Add(1)
	rows := r.Inputs[0].Shape[0]
	if d.keeps {
		need := frontend.Need{At: 1, Type: r.Inputs[1].Fix(), Label: "keep", IsSizes: true}
		if len(r.Answers) == 0 {
			return &frontend.Stage{Need: &need}, nil
		}
		kept := r.Answers[0].Sizes(need)[0]
		if sym.Less(kept, 0) || sym.Less(rows, kept) {
			return nil, errors.New("there are not so many rows")
		}
		rows = kept
	}
	if d.isRigid {
		rows.Fix()
	}
	b := graph.NewBuilder("dense", r.Folder)
	b.Sources = []string{d.node}
	y := b.MatMul(b.Narrow(b.Input("x", r.Inputs[0]), 0, sym.Of(0), rows), b.Constant(d.weight))
	return frontend.Whole(b.Finish([]*graph.Value{y}, []string{"y"})), nil
}

func (d *dense) open(t *testing.T, config Config) *Session {
	source := Source{Label: "dense", Name: "dense", Open: func() (frontend.Model, error) { return d, nil }}
	s, err := NewSession(source, config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// check runs a session on so many rows, and compares with the product worked out here.
func (d *dense) check(ctx context.Context, t require.TestingT, s *Session, rows int, keep ...int) {
	inputs := []*tensor.Tensor{randomTensor(rows, width)}
	for _, rows = range keep {
		inputs = append(inputs, tensor.Scalar(tensor.Int64, float64(rows)))
	}
	outputs, err := s.Run(ctx, inputs)
	require.NoError(t, err)
	require.Equal(t, tensor.Shape{rows, width}, outputs[0].Shape)
	require.InDeltaSlice(t, d.product(inputs[0], rows), tensor.Elements[float32](outputs[0]), 1e-5)
}

func (d *dense) product(x *tensor.Tensor, rows int) []float64 {
	want := make([]float64, rows*width)
	for i := range want {
		for k := range width {
			want[i] += x.Float(i/width*width+k) * d.weight.Float(k*width+i%width)
		}
	}
	return want
}

func sourceOf(g *graph.Graph) Source {
	return Source{Label: g.Name, Name: g.Name, Open: func() (frontend.Model, error) { return frontend.Fixed(g), nil }}
}
