package lower

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// copy emits a copy on behalf of a node.
func (l *lowerer) copy(behalf *graph.Node, to, from operand) {
	l.elementwise(behalf, graph.Identity(to.DType), to, from)
}

// elementwise emits a Map that the graph has no node for.
func (l *lowerer) elementwise(behalf *graph.Node, expr graph.Expr, out operand, in ...operand) {
	if !out.Shape.IsEmpty() {
		l.extra(behalf.Label()+" (copy)", behalf, graph.Map{Expr: expr}, out, in...)
	}
}

// extra emits a kernel that the graph has no node for.
func (l *lowerer) extra(name string, behalf *graph.Node, op graph.Op, out operand, in ...operand) {
	n := &graph.Node{Op: op, Outputs: []*graph.Value{l.value(out)}, Sources: behalf.Sources}
	for _, o := range in {
		n.Inputs = append(n.Inputs, l.value(o))
	}
	w := band.Work{Node: n, Name: name}
	l.emit(l.kernel(w, l.schedule(w, n)))
}

// kernel returns the call that computes a node under a schedule.
func (l *lowerer) kernel(w band.Work, s scheduled) *launch {
	n, call := w.Node, newCall(w.Node)
	call.Sites, call.Threads = slices.Concat(n.Sites, l.setting.sites, s.sites), l.threads(n, s.Option)
	pending := &launch{
		name: w.Name, family: s.loops.Family, call: call, elements: n.Output().Usual().Count(),
		inner: s.loops.Depth, cycles: s.Cycles, codeBytes: s.CodeBytes, threads: s.Threads,
	}
	var packed *cgen.Packed
	if tuned := cgen.DescribeFor(l.decider.Target, n); tuned != nil {
		tiling := s.Tiling
		if !s.SplitsColumns {
			tiling.RowThreads = tensor.CeilDiv(s.Threads, s.loops.Batches)
		}
		packed, pending.Launch = tuned.Pack(s.Tiling), tuned.Launch(tiling)
		call.Summary = fmt.Sprintf("%s %v depth %d", s.Name, n.Output().Shape, s.loops.Depth)
	} else {
		if pending.Launch, pending.inner = s.launch, s.loops.Columns; s.node != n {
			pending.Launch = cgen.Untuned(l.decider.Target, n)
		}
		call.Summary = fmt.Sprintf("%s %v", pending.Family, n.Output().Type)
	}
	pending.Tasks = unlessEmpty(pending.Tasks, n)
	call.Args = append(call.Args, l.ref(n.Output()))
	for i, v := range n.Inputs {
		if i == 1 && packed != nil {
			call.Args = append(call.Args, l.packed(v.Name, packed))
			l.decider.Packings.Note(v.Constant(), s.Packing())
		} else if packed != nil && slices.Contains(packed.Holds, i) {
			call.Args = append(call.Args, call.Args[2])
		} else {
			call.Args = append(call.Args, l.ref(v))
		}
	}
	return pending
}

func newCall(n *graph.Node) *instr.Call {
	call := &instr.Call{Sources: n.Sources, Flops: kind.Flops(n), Bytes: kind.Traffic(n)}
	if op, isMap := n.Op.(graph.Map); isMap {
		call.IsCopy = op.Expr.IsIdentity()
	}
	for arg, v := range slices.Concat(n.Outputs[:1], n.Inputs) {
		// Weights are left out, since they may be packed.
		if v.Place.Storage.Constant() == nil {
			call.Tensors = append(call.Tensors, instr.Tensor{
				Arg: arg, Name: v.Name, DType: v.DType, Layout: v.Place.Layout,
			})
		}
	}
	return call
}
