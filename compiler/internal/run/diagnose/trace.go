package diagnose

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// trace holds every value of one run of the interpreter.
type trace struct {
	graph   *graph.Graph
	values  map[*graph.Value]*tensor.Tensor
	outputs []*tensor.Tensor
}

// traceOf runs a copy of g, since the interpreter would fix g's open extents for every later compilation.
func traceOf(ctx context.Context, g *graph.Graph, inputs []*tensor.Tensor) (t *trace, err error) {
	if g, err = g.AtExample(); err != nil {
		return nil, err
	}
	t = &trace{graph: g, values: map[*graph.Value]*tensor.Tensor{}}
	t.outputs, err = interp.Trace(ctx, g, inputs, func(v *graph.Value, contents *tensor.Tensor) {
		t.values[v] = contents
	})
	return t, err
}

// firstNaN returns the node where the NaN in an output starts. One that is masked on the way does not count.
func (t *trace) firstNaN() (first *graph.Node) {
	for suspects := t.graph.Outputs; ; suspects = first.Inputs {
		i := slices.IndexFunc(suspects, func(v *graph.Value) bool {
			return v.Node != nil && len(v.Node.Inputs) > 0 && hasNaN(t.values[v])
		})
		if i < 0 {
			return first
		}
		first = suspects[i].Node
	}
}

func hasNaN(t *tensor.Tensor) bool {
	for i := range t.Count() {
		if math.IsNaN(t.Float(i)) {
			return true
		}
	}
	return false
}

func agree(got, want []*tensor.Tensor) bool {
	return slices.EqualFunc(got, want, func(x, y *tensor.Tensor) bool { return difference(x, y) == "" })
}

// difference describes the first element that is off: a float by more than 1e-3 of the largest one plus 1e-6.
func difference(got, want *tensor.Tensor) string {
	largest := 0.0
	for i := range want.Count() {
		if size := math.Abs(want.Float(i)); size > largest && !math.IsInf(size, 0) {
			largest = size
		}
	}
	for i := range want.Count() {
		x, y := got.Float(i), want.Float(i)
		if !want.DType.IsFloat() && got.Int(i) != want.Int(i) {
			return fmt.Sprintf("element %d of %v is %d, not %d", i, want.Type, got.Int(i), want.Int(i))
		}
		if isClose := x == y || math.IsNaN(x) && math.IsNaN(y) || math.Abs(x-y) <= 1e-3*largest+1e-6; !isClose {
			return fmt.Sprintf("element %d of %v is %.7g, not %.7g", i, want.Type, x, y)
		}
	}
	return ""
}
