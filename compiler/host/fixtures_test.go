package host

import (
	"context"
	"encoding/json"
	"math"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

const (
	width      = 256
	layerBytes = 4 * width * width
)

// rotation has layers that each move a row's elements on by one place, and add a number to the first.
// Its arithmetic is exact.
func rotation(layers, addend int) *graph.Graph {
	b := graph.NewBuilder("rotation", nil)
	x := b.Input("x", sym.Type{DType: tensor.Float32, Shape: sym.Ints(1, width)})
	for range layers {
		weight := tensor.New(tensor.Float32, tensor.Shape{width, width})
		bias := tensor.New(tensor.Float32, x.Shape.Fix())
		for i := range width {
			weight.SetFloat(i*width+(i+1)%width, 1)
		}
		bias.SetFloat(0, float64(addend)) // a scalar would be part of the kernel, and cost a run of the C compiler
		b.Sources = []string{"layer"}
		x = b.Add(b.MatMul(x, b.Constant(weight)), b.Constant(bias))
	}
	return b.Finish([]*graph.Value{x}, []string{"y"})
}

func row(start int) []*compiler.Tensor {
	values := make([]float32, width)
	for i := range values {
		values[i] = float32(start + i)
	}
	x, _ := compiler.NewTensor([]int{1, width}, values)
	return []*compiler.Tensor{x}
}

func isRotated(outputs []*compiler.Tensor, start, layers, addend int) bool {
	for i := range width {
		want := start + (i+width-layers)%width
		if i < layers {
			want += addend
		}
		if outputs[0].Float(i) != float64(want) {
			return false
		}
	}
	return true
}

// endless runs until it is cancelled.
func endless() *graph.Graph {
	b := graph.NewBuilder("endless", nil)
	x := b.Input("x", sym.Type{DType: tensor.Float32, Shape: sym.Ints(1, width)})
	body := b.Nested("body")
	body.Input("trip", graph.CounterType)
	carried := body.Input("x", x.Type)
	always := tensor.Scalar(tensor.Bool, 1)
	doubles := body.Finish([]*graph.Value{body.Constant(always), body.Add(carried, carried)}, nil)
	loop := graph.Loop{Body: doubles, Carried: 1}
	limit := b.Constant(tensor.Of(nil, []int64{math.MaxInt64}))
	return b.Finish(b.Node(loop, limit, b.Constant(always), x), []string{"y"})
}

func start(t *testing.T, config Config) *Manager {
	m, err := New(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

func addGraph(ctx context.Context, m *Manager, name string, copies int, g *graph.Graph) (*Placement, error) {
	return m.add(ctx, name, copies, func(ctx context.Context) (blueprint, error) {
		read := func() (frontend.Model, error) { return frontend.Fixed(g), nil }
		session, err := driver.NewSession(driver.Source{Label: g.Name, Name: g.Name, Open: read}, driver.Config{})
		if err != nil {
			return nil, err
		}
		return newPartitioner(ctx, session.Planner(), driver.Config{}, driver.Shapes{})
	})
}

func mustAdd(t *testing.T, m *Manager, name string, g *graph.Graph) *Placement {
	placement, err := addGraph(t.Context(), m, name, 1, g)
	require.NoError(t, err)
	return placement
}

func submit(ctx context.Context, t *testing.T, m *Manager, name string, priority int) <-chan Result {
	pending, err := m.Submit(ctx, Request{Network: name, Inputs: row(priority), Priority: priority})
	require.NoError(t, err)
	return pending
}

// await waits until something holds of the manager's state.
func await(t *testing.T, m *Manager, holds func() bool) {
	require.Eventually(t, func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return holds()
	}, time.Minute, time.Millisecond)
}

// occupy keeps the device of the network "endless" busy until the result is called.
func occupy(t *testing.T, m *Manager) (release func()) {
	ctx, cancel := context.WithCancel(t.Context())
	pending := submit(ctx, t, m, "endless", 0)
	await(t, m, func() bool { return m.networks["endless"].parts[0].running != nil })
	return func() {
		cancel()
		require.ErrorIs(t, (<-pending).Err, context.Canceled)
	}
}

type event struct {
	Name, Cat string
	Pid       int
	Args      struct {
		Name              string
		Request, Priority int
	}
}

func readTrace(t *testing.T, m *Manager) []event {
	require.NoError(t, m.Close())
	data, err := os.ReadFile(m.tracePath)
	require.NoError(t, err)
	var file struct{ TraceEvents []event }
	require.NoError(t, json.Unmarshal(data, &file))
	return file.TraceEvents
}
