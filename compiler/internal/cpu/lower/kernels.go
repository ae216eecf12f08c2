package lower

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/cpu/schedule"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// kernel emits the call that computes n.
func (l *lowerer) kernel(n *graph.Node) {
	if n.Output().Shape.IsEmpty() {
		return
	}
	guardAgainstEmptyInputs(n)
	if tuned := cgen.Describe(n); tuned != nil {
		l.tuned(n, tuned)
		return
	}
	out := l.operand(n.Output())
	var in []operand
	for _, v := range n.Inputs {
		in = append(in, l.operand(v))
	}
	l.untuned(n.Label(), n, cgen.LaunchFor(l.decider.Target, n.Op, out.Operand, bare(in)), out, in)
}

func bare(operands []operand) []cgen.Operand {
	described := make([]cgen.Operand, len(operands))
	for i, o := range operands {
		described[i] = o.Operand
	}
	return described
}

// copy emits a copy on behalf of a node, which may be nil.
func (l *lowerer) copy(name string, behalf *graph.Node, to, from operand) {
	l.elementwise(name, behalf, graph.Identity(to.DType), to, from)
}

// elementwise emits a Map that the graph has no node for.
func (l *lowerer) elementwise(name string, behalf *graph.Node, expr graph.Expr, out operand, in ...operand) {
	if out.Shape.IsEmpty() {
		return
	}
	n := &graph.Node{Op: graph.Map{Expr: expr}, Outputs: []*graph.Value{out.value()}}
	for _, o := range in {
		n.Inputs = append(n.Inputs, o.value())
	}
	if behalf != nil {
		n.Sources = behalf.Sources
	}
	l.untuned(name+" (copy)", n, cgen.Map(l.decider.Target, expr, out.Operand, bare(in)), out, in)
}

func (l *lowerer) untuned(name string, n *graph.Node, described cgen.Launch, out operand, in []operand) {
	call := newCall(n, out.ref)
	for _, o := range in {
		call.Args = append(call.Args, o.ref)
	}
	result, inner := n.Output().Usual(), 1
	if order := out.Order(); len(order) > 0 {
		inner = result.Shape[order[len(order)-1]]
	}
	loops := decide.Loops{
		Family: kind.Of(n), Batches: 1, Rows: result.Count() / inner, Columns: inner,
		Depth:      max(kind.Flops(n)/result.Count(), 1),
		InputBytes: call.Bytes - result.Bytes(), OutputBytes: result.Bytes(),
	}
	options := l.planner.Untuned(kind.RoughCycles(l.decider.Target, n), described.Tasks.Usual())
	option := l.schedule(name, n, call, &loops, options)
	call.Summary = fmt.Sprintf("%s %v", described.Family, n.Output().Type)
	described.Tasks = unlessEmpty(described.Tasks, n)
	l.emit(&launch{
		Launch: described, name: name, family: loops.Family,
		elements: result.Count(), inner: inner, cycles: option.Cycles,
	}, call)
}

// tileKey tells apart the shared kernels that schedules lead to.
type tileKey struct {
	family    kind.Family
	isInteger bool
	epilogue  string
	tiling    cgen.Tiling
}

// An offer is a kernel's loops and its schedules.
type offer struct {
	loops   decide.Loops
	options []*schedule.Option
}

// offer lists the schedules once for all the equal bands of a layer, since that is most of the time
// that lowering takes.
func (l *lowerer) offer(n *graph.Node, tuned cgen.Tuned) (decide.Loops, []*schedule.Option) {
	key := offerKey(n)
	made, isKnown := l.offers[key]
	if !isKnown {
		l.planner.Packed = l.decider.Packings.Of(n.Inputs[min(1, len(n.Inputs)-1)].Constant())
		made.loops, made.options = l.planner.Options(kind.Of(n), tuned)
		l.offers[key] = made
	}
	return made.loops, made.options
}

// offerKey is equal for nodes that have the same schedules.
func offerKey(n *graph.Node) string {
	key := graph.AppendKey(nil, n.Op)
	for _, v := range slices.Concat(n.Outputs, n.Inputs) {
		key = sym.Shape(v.Place.Strides).AppendKey(v.Shape.AppendKey(append(key, byte(v.DType))))
		if v.Constant() != nil {
			key = fmt.Appendf(key, "%p", v.Constant())
		}
	}
	return string(key)
}

func (l *lowerer) tuned(n *graph.Node, tuned cgen.Tuned) {
	loops, options := l.offer(n, tuned)
	epilogue := graph.AsFused(n).Epilogue.String()
	keyOf := func(o *schedule.Option) tileKey {
		key := tileKey{loops.Family, loops.IsInteger, epilogue, o.Tiling}
		key.tiling.BlockRows, key.tiling.BlockPanels, key.tiling.FarResult, key.tiling.FarInput = 0, 0, false, false
		return key
	}
	for _, o := range options {
		o.KernelUsers = l.tiles[keyOf(o)]
	}
	call := newCall(n, l.ref(n.Output()))
	option := l.schedule(n.Label(), n, call, &loops, options)
	l.tiles[keyOf(option)]++

	packed := tuned.Pack(option.Tiling)
	for i, v := range n.Inputs {
		if i == 1 && packed != nil {
			call.Args = append(call.Args, l.packed(v.Name, packed))
			l.decider.Packings.Note(v.Constant(), option.Packing())
		} else {
			call.Args = append(call.Args, l.ref(v))
		}
	}
	call.Summary = fmt.Sprintf("%s %v depth %d", option.Name, n.Output().Shape, loops.Depth)
	tiling := option.Tiling
	if !option.SplitsColumns {
		tiling.RowThreads = tensor.CeilDiv(option.Threads, loops.Batches)
	}
	described := tuned.Launch(tiling)
	described.Tasks = unlessEmpty(described.Tasks, n)
	l.emit(&launch{
		Launch: described, name: n.Label(), family: loops.Family,
		elements: n.Output().Usual().Count(), inner: loops.Depth, cycles: option.Cycles, codeBytes: option.CodeBytes,
	}, call)
}

func newCall(n *graph.Node, out instr.Ref) *instr.Call {
	call := &instr.Call{
		Args: []instr.Ref{out}, Sources: n.Sources, Sites: slices.Clone(n.Sites),
		Flops: kind.Flops(n), Bytes: kind.Traffic(n),
	}
	if op, isMap := n.Op.(graph.Map); isMap {
		call.IsCopy = op.Expr.IsIdentity()
	}
	for arg, v := range slices.Concat(n.Outputs[:1], n.Inputs) {
		// Weights are left out, since they may be packed.
		if v.Place != nil && v.Place.Storage.Constant() == nil {
			call.Tensors = append(call.Tensors, instr.Tensor{
				Arg: arg, Name: v.Name, DType: v.DType, Layout: v.Place.Layout,
			})
		}
	}
	return call
}

// scheduleKey identifies calls that are one site, as the bands of a layer are.
type scheduleKey struct {
	name  string
	loops decide.Loops
}

// schedule picks an option for a call.
func (l *lowerer) schedule(
	name string, n *graph.Node, call *instr.Call, loops *decide.Loops, options []*schedule.Option,
) *schedule.Option {
	chosen := 0
	if len(options) > 1 {
		key := scheduleKey{name, *loops}
		decision := l.scheduled[key]
		chosen = slices.IndexFunc(options, func(o *schedule.Option) bool { return o.Name == decision.Choice })
		if chosen < 0 {
			cycles := l.repeats * kind.RoughCycles(l.decider.Target, n) * float64(max(l.copies[nodeKey(n)], 1))
			loops.Share = min(cycles/max(l.roughTotal, 1), 1)
			l.layers.place(n, loops)
			decision = l.askSchedule(name, loops, options)
			l.scheduled[key], chosen = decision, decision.Index
		}
		call.Sites = append(call.Sites, decision.ID())
	}
	call.Threads = l.threads(n, options[chosen])
	return options[chosen]
}

func (l *lowerer) askSchedule(name string, loops *decide.Loops, options []*schedule.Option) decide.Decision {
	described := make([]*decide.Schedule, len(options))
	for i, o := range options {
		described[i] = &o.Schedule
	}
	decision, err := l.decider.Schedule(name, loops, described)
	if err != nil {
		graph.Failf("%w", err)
	}
	return decision
}
