package diagnose

import (
	"context"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// snapshot is the graph as a pass left it.
type snapshot struct {
	pass  string
	graph *graph.Graph
}

// bisect returns an index under n that is wrong while the one before is not, given that n-1 is wrong.
func bisect(n int, isWrong func(int) (bool, error)) (int, error) {
	low, high := 0, n-1
	for low < high {
		middle := (low + high) / 2
		wrong, err := isWrong(middle)
		if err != nil {
			return 0, err
		}
		if wrong {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return high, nil
}

// findPass needs no C compiler: the interpreter runs the graph at any stage.
func (d *diagnosis) findPass(ctx context.Context, snapshots []snapshot) error {
	i, err := bisect(len(snapshots), func(i int) (bool, error) {
		t, err := traceOf(ctx, snapshots[i].graph, d.Inputs)
		return err == nil && !agree(t.outputs, d.reference.outputs), err
	})
	if err != nil {
		return err
	}
	d.report("pass %s changes the results", snapshots[i].pass)
	after, err := traceOf(ctx, snapshots[i].graph, d.Inputs)
	if err != nil {
		return err
	}
	// Passes keep a tensor's name for as long as they keep the tensor.
	named := map[string]*tensor.Tensor{}
	ambiguous := map[string]bool{"": true}
	for v, contents := range d.reference.values {
		ambiguous[v.Name] = ambiguous[v.Name] || named[v.Name] != nil
		named[v.Name] = contents
	}
	for _, n := range after.graph.Nodes {
		for _, v := range n.Outputs {
			if want := named[v.Name]; want != nil && !ambiguous[v.Name] && want.Equal(after.values[v].Type) {
				if how := difference(after.values[v], want); how != "" {
					d.report("tensor %q, from %s, is the first to differ after it: %s", v.Name, nodesOf(n.Sources), how)
					return nil
				}
			}
		}
	}
	return nil
}
