package lower

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// block returns the instructions that build emits, which run so many times for each run of the enclosing block.
func (l *lowerer) block(times float64, build func()) []instr.Instr {
	outer, repeats := l.body, l.repeats
	defer func() { l.body, l.repeats = outer, repeats }()
	l.body, l.repeats = nil, repeats*times
	build()
	return l.body
}

func (l *lowerer) branch(n *graph.Node, op graph.If) {
	inputs, outputs := l.refs(n.Inputs), l.refs(n.Outputs)
	branch := &instr.If{Condition: inputs[0]}
	branch.Then = l.block(kind.ExpectedRuns(n), func() { l.graph(op.Then, inputs[1:], outputs) })
	branch.Else = l.block(kind.ExpectedRuns(n), func() { l.graph(op.Else, inputs[1:], outputs) })
	l.body = append(l.body, branch)
}

// loop keeps the carried values in the node's outputs. The body writes their next values elsewhere, since it may
// still read the old ones.
func (l *lowerer) loop(n *graph.Node, op graph.Loop) {
	loop := &instr.Loop{
		Counter: temporary("counter", 8), Limit: l.ref(n.Inputs[0]), Condition: temporary("condition", 1),
	}
	carried, stacked := n.Outputs[:op.Carried], n.Outputs[op.Carried:]
	l.copy(n, rowMajor(loop.Condition, graph.ConditionType), l.operand(n.Inputs[1]))
	for i, v := range carried {
		l.copy(n, l.operand(v), l.operand(n.Inputs[2+i]))
	}
	if len(stacked) > 0 {
		l.prepareStacks(n, op, loop)
	}
	next := []instr.Ref{loop.Condition}
	for _, v := range op.Body.Outputs[1:] {
		next = append(next, temporary(v.Name, v.Bytes()))
	}
	loop.Body = l.block(kind.ExpectedRuns(n), func() {
		bodyInputs := slices.Concat([]instr.Ref{loop.Counter}, l.refs(carried), l.refs(n.Inputs[2+op.Carried:]))
		l.graph(op.Body, bodyInputs, next)
		for i, v := range carried {
			l.copy(n, l.operand(v), rowMajor(next[1+i], v.Type))
		}
		for i, v := range stacked {
			if step := next[1+op.Carried+i]; !v.Shape.IsEmpty() {
				bytes := step.Buffer.Size.Usual()
				stack := cgen.Stack(step.Buffer.Size)
				l.emit(&launch{Launch: stack, name: n.Label(), cycles: kind.StreamCycles(bytes), call: &instr.Call{
					Args: []instr.Ref{l.ref(v), step, loop.Counter}, Threads: sym.Of(1),
					Sources: n.Sources, Summary: "stack", Bytes: 2 * bytes,
				}})
			}
		}
	})
	l.body = append(l.body, loop)
}

// prepareStacks holds the loop to its capacity, and clears the rows that it may not reach.
func (l *lowerer) prepareStacks(n *graph.Node, op graph.Loop, loop *instr.Loop) {
	limit := l.operand(n.Inputs[0])
	loop.Limit = temporary("limit", 8)
	least := graph.Expr{
		graph.OperandStep(tensor.Int64, 0), graph.OperandStep(tensor.Int64, 1),
		{Op: graph.Minimum, DType: tensor.Int64, Args: [3]int{0, 1}},
	}
	capacity := l.number(n, op.Capacity)
	l.elementwise(n, least, rowMajor(loop.Limit, graph.CounterType), limit, capacity)
	for _, v := range n.Outputs[op.Carried:] {
		zero := l.scalar(v.DType, 0)
		zero.Layout = sym.Layout{Shape: v.Shape, Strides: make([]sym.Int, v.Rank())}
		l.copy(n, l.operand(v), zero)
	}
}

func (l *lowerer) scalar(dtype tensor.DType, value int) operand {
	v := graph.NewBuilder("", nil).Constant(tensor.Scalar(dtype, float64(value)))
	v.Place = &graph.Place{Storage: v, Layout: sym.RowMajor(nil)}
	return l.operand(v)
}

// number returns an int64 that holds a value, on behalf of a node.
func (l *lowerer) number(behalf *graph.Node, value sym.Int) operand {
	if constant, ok := value.Const(); ok {
		return l.scalar(tensor.Int64, constant)
	}
	out := rowMajor(temporary("number", 8), graph.CounterType)
	l.extra(behalf.Label(), behalf, graph.Numbers{Values: []sym.Int{value}}, out)
	return out
}
