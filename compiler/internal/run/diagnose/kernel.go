package diagnose

import (
	"context"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/lower"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// findKernel lowers the same graph again with every stored value as an output, and compares those in order.
func (d *diagnosis) findKernel(ctx context.Context, faulty *compilation) (*graph.Node, error) {
	exposed := *faulty.graph
	exposed.Outputs, exposed.OutputNames = nil, nil
	for _, n := range exposed.Nodes {
		if _, isView := n.Op.(graph.View); !isView && len(n.Inputs) > 0 {
			exposed.Outputs = append(exposed.Outputs, n.Outputs...)
		}
	}
	for _, v := range exposed.Outputs {
		exposed.OutputNames = append(exposed.OutputNames, v.Name)
	}
	program, err := lower.Lower(&exposed, d.decider(replay(faulty.decisions)))
	if err != nil {
		return nil, err
	}
	got, err := d.run(ctx, program)
	if err != nil {
		return nil, err
	}
	want, err := traceOf(ctx, &exposed, d.Inputs)
	if err != nil {
		return nil, err
	}
	for i, v := range exposed.Outputs {
		if how := difference(got[i], want.outputs[i]); how != "" {
			d.report("the code for %s is the first to differ from the interpreter: %s", nodesOf(v.Node.Sources), how)
			for _, call := range faulty.program.Calls() {
				if slices.Equal(call.Sources, v.Node.Sources) {
					d.report("it calls %s (%s)", call.Kernel.Name, call.Summary)
				}
			}
			return v.Node, nil
		}
	}
	d.report("each kernel agrees with the interpreter while all tensors are kept, so suspect the sharing of memory")
	return nil, nil
}

func nodesOf(sources []string) string {
	switch len(sources) {
	case 0:
		return "an unnamed node"
	case 1:
		return fmt.Sprintf("node %q", sources[0])
	}
	return fmt.Sprintf("nodes %q", sources)
}
