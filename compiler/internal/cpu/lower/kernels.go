package lower

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/cpu/schedule"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// kernel emits the call that computes n.
func (l *lowerer) kernel(n *graph.Node) {
	values := slices.Concat(n.Outputs[:1], n.Inputs)
	layouts := make([]tensor.Layout, len(values))
	for i, v := range values {
		layouts[i] = v.Place.Layout
	}
	ref := func(i int) instr.Ref { return l.ref(values[i]) }
	l.recalling(n, layouts, ref, func() *cgen.Packed { return l.newKernel(n, layouts) })
}

// newKernel returns the packed form of n's second input, if the call reads one.
func (l *lowerer) newKernel(n *graph.Node, layouts []tensor.Layout) *cgen.Packed {
	if tuned := cgen.Describe(n); tuned != nil {
		return l.tuned(n, layouts, tuned)
	}
	out := l.operand(n.Output())
	var in []operand
	for _, v := range n.Inputs {
		in = append(in, l.operand(v))
	}
	l.untuned(n.Label(), n, cgen.LaunchFor(l.decider.Target, n.Op, out.Operand, bare(in)), out, in)
	return nil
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
	if out.Shape.Count() == 0 {
		return
	}
	n := &graph.Node{Op: graph.Map{Expr: expr}, Outputs: []*graph.Value{out.value()}}
	layouts, refs := []tensor.Layout{out.Layout}, []instr.Ref{out.ref}
	for _, o := range in {
		n.Inputs, layouts, refs = append(n.Inputs, o.value()), append(layouts, o.Layout), append(refs, o.ref)
	}
	if behalf != nil {
		n.Sources = behalf.Sources
	}
	l.recalling(n, layouts, func(i int) instr.Ref { return refs[i] }, func() *cgen.Packed {
		l.untuned(name+" (copy)", n, cgen.Map(l.decider.Target, expr, out.Operand, bare(in)), out, in)
		return nil
	})
}

func (l *lowerer) untuned(name string, n *graph.Node, described cgen.Launch, out operand, in []operand) {
	call := newCall(n, out.ref)
	for _, o := range in {
		call.Args = append(call.Args, o.ref)
	}
	inner := 1
	if order := out.Order(); len(order) > 0 {
		inner = out.Shape[order[len(order)-1]]
	}
	loops := decide.Loops{
		Family: kind.Of(n), Batches: 1, Rows: n.Output().Count() / inner, Columns: inner,
		Depth:      max(kind.Flops(n)/n.Output().Count(), 1),
		InputBytes: call.Bytes - n.Output().Bytes(), OutputBytes: n.Output().Bytes(),
	}
	options := l.planner.Untuned(kind.RoughCycles(l.decider.Target, n), described.Tasks)
	option := l.schedule(name, n, call, &loops, options)
	call.Summary = fmt.Sprintf("%s %v", described.Family, n.Output().Type)
	l.emit(&launch{
		Launch: described, name: name, family: loops.Family,
		elements: n.Output().Count(), inner: inner, cycles: option.Cycles,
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
func (l *lowerer) offer(n *graph.Node, layouts []tensor.Layout, tuned cgen.Tuned) (decide.Loops, []*schedule.Option) {
	key, _ := l.keyOf(n, layouts)
	made, isKnown := l.offers[string(key)]
	if !isKnown {
		if l.decider.ShareKernels {
			l.planner.Packed = l.decider.Packings.Of(n.Inputs[min(1, len(n.Inputs)-1)].Constant())
		}
		made.loops, made.options = l.planner.Options(kind.Of(n), tuned)
		l.offers[string(key)] = made
	}
	return made.loops, made.options
}

func (l *lowerer) tuned(n *graph.Node, layouts []tensor.Layout, tuned cgen.Tuned) *cgen.Packed {
	loops, options := l.offer(n, layouts, tuned)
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
			if !l.decider.ShareKernels {
				l.decider.Packings.Note(v.Constant(), decide.Packing{
					Vectors: option.Tiling.Vectors, Winograd: option.Tiling.Winograd,
					StepCodes: option.Tiling.StepCodes,
				})
			}
		} else {
			call.Args = append(call.Args, l.ref(v))
		}
	}
	call.Summary = fmt.Sprintf("%s %v depth %d", option.Name, n.Output().Shape, loops.Depth)
	l.emit(&launch{
		Launch: tuned.Launch(option.Tiling), name: n.Label(), family: loops.Family,
		elements: n.Output().Count(), inner: loops.Depth, cycles: option.Cycles, codeBytes: option.CodeBytes,
	}, call)
	return packed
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
	call.Threads = options[chosen].Threads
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
