// Package interp evaluates graphs in plain Go.
// It is the reference that compiled code is held to, and it folds constants.
//
// Every operator computes in the widest type of its kind (float64,
// int64 or uint64) and rounds or wraps its result once.
package interp

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/room"
)

// Run returns g's outputs, and fixes any open shape. The outputs may share memory with the inputs and with g's
// constants.
func Run(ctx context.Context, g *graph.Graph, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return Trace(ctx, g, inputs, func(*graph.Value, *tensor.Tensor) {})
}

type runNumberKey struct{}

// WithRunNumber tells the runs under a context how many came before them, which is otherwise none.
func WithRunNumber(ctx context.Context, number uint64) context.Context {
	return context.WithValue(ctx, runNumberKey{}, number)
}

type stateKey struct{}

// WithState gives the runs under a context the model's state. Without it they recall zeros, and remember nothing.
func WithState(ctx context.Context, state []byte) context.Context {
	return context.WithValue(ctx, stateKey{}, state)
}

func stateFrom(ctx context.Context, offset int) []byte {
	state, _ := ctx.Value(stateKey{}).([]byte)
	return state[min(offset, len(state)):]
}

// Trace is Run that shows visit the output of each of g's own nodes, in order.
func Trace(
	ctx context.Context, g *graph.Graph, inputs []*tensor.Tensor, visit func(*graph.Value, *tensor.Tensor),
) ([]*tensor.Tensor, error) {
	if len(inputs) != len(g.Inputs) {
		return nil, fmt.Errorf("graph %q takes %d inputs, not %d", g.Name, len(g.Inputs), len(inputs))
	}
	live := values{}
	for i, v := range g.Inputs {
		if !inputs[i].Equal(v.Fix()) {
			return nil, fmt.Errorf("input %q is %v, not %v", v.Name, inputs[i].Type, v.Type)
		}
		live[v] = inputs[i]
	}
	lastRead := lastReads(g)
	for i, n := range g.Nodes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		results, err := evaluate(ctx, n, live.of(n.Inputs))
		if err != nil {
			return nil, fmt.Errorf("node %q: %w", n.Label(), err)
		}
		for j, v := range n.Outputs {
			visit(v, results[j])
			if lastRead[v] > i {
				live[v] = results[j]
			}
		}
		for _, v := range n.Inputs {
			if lastRead[v] == i {
				delete(live, v)
			}
		}
	}
	return live.of(g.Outputs), nil
}

type values map[*graph.Value]*tensor.Tensor

func (known values) of(list []*graph.Value) []*tensor.Tensor {
	contents := make([]*tensor.Tensor, len(list))
	for i, v := range list {
		contents[i] = known[v]
	}
	return contents
}

func lastReads(g *graph.Graph) map[*graph.Value]int {
	last := make(map[*graph.Value]int, len(g.Nodes))
	for i, n := range g.Nodes {
		for _, v := range n.Inputs {
			last[v] = i
		}
	}
	for _, v := range g.Outputs {
		last[v] = len(g.Nodes)
	}
	return last
}

func evaluate(ctx context.Context, n *graph.Node, in []*tensor.Tensor) (_ []*tensor.Tensor, err error) {
	defer room.Catch(&err)
	switch op := n.Op.(type) {
	case graph.Constant:
		return []*tensor.Tensor{op.Value}, nil
	case graph.Source:
		return []*tensor.Tensor{op.Contents()}, nil
	case graph.Check:
		if in[0].Int(0) == 0 {
			return nil, op.Fault
		}
		return in, nil
	case graph.Entropy:
		if op.CountsRuns {
			number, _ := ctx.Value(runNumberKey{}).(uint64)
			return []*tensor.Tensor{tensor.Of(nil, []uint64{number})}, nil
		}
		return []*tensor.Tensor{tensor.Of(nil, []uint64{rand.Uint64()})}, nil
	case graph.Recall:
		recalled := tensor.New(op.Type.DType, op.Type.Shape)
		copy(recalled.Data, stateFrom(ctx, op.Offset))
		return []*tensor.Tensor{recalled}, nil
	case graph.Remember:
		copy(stateFrom(ctx, op.Offset), in[0].Data)
		return []*tensor.Tensor{tensor.Scalar(tensor.Bool, 1)}, nil
	case graph.If:
		if in[0].Int(0) != 0 {
			return Run(ctx, op.Then, in[1:])
		}
		return Run(ctx, op.Else, in[1:])
	case graph.Loop:
		return loop(ctx, op, in, graph.TypesOf(n.Outputs))
	case graph.Call:
		return Run(ctx, op.Body, in)
	case graph.Composite:
		return expand(ctx, op, n.Sources, in)
	case graph.View:
		layout, _ := op.Apply(sym.LayoutOf(in[0]))
		return []*tensor.Tensor{layout.Select(in[0])}, nil
	}
	out := tensor.New(n.Output().DType, n.Output().Shape.Fix())
	if out.Count() == 0 {
		return []*tensor.Tensor{out}, nil
	}
	return []*tensor.Tensor{out}, primitive(ctx, n.Op, in, out)
}

// primitive fills out, which is zero and not empty.
func primitive(ctx context.Context, op graph.Op, in []*tensor.Tensor, out *tensor.Tensor) error {
	switch op := op.(type) {
	case graph.Map:
		return mapElements(ctx, op.Expr, in, out)
	case graph.Concat:
		concat(op.Axis, in, out)
		return nil
	case graph.Gather:
		return gather(op.Axis, in[0], in[1], out)
	case graph.Forest:
		return forest(ctx, op, in, out)
	}
	switch dtype := in[0].DType; {
	case dtype.IsFloat():
		return arithmetic[float64](ctx, op, in, out)
	case dtype.IsUnsigned():
		return arithmetic[uint64](ctx, op, in, out)
	}
	return arithmetic[int64](ctx, op, in, out)
}

func arithmetic[W wide](ctx context.Context, op graph.Op, in []*tensor.Tensor, out *tensor.Tensor) error {
	switch op := op.(type) {
	case graph.Reduce:
		reduce[W](op, in[0], out)
	case graph.Scan:
		scan[W](op, in[0], out)
	case graph.Sort:
		argsort[W](op, in[0], out)
	case graph.Scatter:
		return scatter[W](op, in[0], in[1], in[2], out)
	case graph.MatMul:
		return matMul[W](ctx, in[0], in[1].AsWeights(), out)
	case graph.Conv:
		return conv[W](ctx, op, in[0], in[1].AsWeights(), out)
	case graph.Pool:
		return pool[W](ctx, op, in[0], out)
	default:
		panic(fmt.Sprintf("interp: %s is neither a primitive nor a composite", graph.OpName(op)))
	}
	return nil
}

func expand(ctx context.Context, op graph.Composite, sources []string, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	var body *graph.Graph
	if err := graph.Catch(func() {
		b := graph.NewBuilder(graph.OpName(op), nil)
		b.Sources = sources
		inputs := make([]*graph.Value, len(in))
		for i, t := range in {
			inputs[i] = b.Input("", sym.TypeOf(t.Type))
		}
		body = b.Finish(op.Expand(b, inputs), nil)
	}); err != nil {
		return nil, err
	}
	return Run(ctx, body, in)
}

func loop(ctx context.Context, op graph.Loop, in []*tensor.Tensor, types []sym.Type) ([]*tensor.Tensor, error) {
	limit, condition := in[0].Int(0), in[1]
	args := append([]*tensor.Tensor{nil}, in[2:]...)
	var stacks []*tensor.Tensor
	for _, typ := range types[op.Carried:] {
		stacks = append(stacks, tensor.New(typ.DType, typ.Shape.Fix()))
		limit = min(limit, int64(op.Capacity.Fix()))
	}
	for counter := int64(0); counter < limit && condition.Int(0) != 0; counter++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		args[0] = tensor.Of(nil, []int64{counter})
		results, err := Run(ctx, op.Body, args)
		if err != nil {
			return nil, err
		}
		condition = results[0]
		copy(args[1:], results[1:1+op.Carried])
		for i, step := range results[1+op.Carried:] {
			copy(stacks[i].Data[int(counter)*len(step.Data):], step.Data)
		}
	}
	return append(args[1:1+op.Carried], stacks...), nil
}
