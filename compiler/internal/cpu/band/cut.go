package band

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// Cut is a way to compute a node in parts: a range of rows at a time, along one axis.
type Cut struct {
	Axis  int
	Rows  int  // along the axis; 0 if the node runs only whole
	Folds bool // it reduces along the axis, so the rows are its input's, and each part adds to all of its result

	node *graph.Node
}

// chooseCut takes the axis that is outermost in the largest operand that the arena holds.
func chooseCut(n *graph.Node, inArena func(*graph.Value) bool) (best Cut) {
	most := 0
	for operand, v := range slices.Concat(n.Outputs, n.Inputs) {
		if bytes := v.Usual().Bytes(); bytes > most && inArena(v) && isFixed(v) {
			cut := Along(n, outermost(v.Place.Layout))
			// An image kernel needs the pixels of its result at one stride, and a range of columns is not so.
			isColumns := kind.IsImage(n) && cut.Axis == 3 && !n.Output().Shape[2].Is(1)
			if !isColumns && cut.walkOf(operand).Streams() {
				best, most = cut, bytes
			}
		}
	}
	return best
}

func isFixed(v *graph.Value) bool {
	return v.Shape.IsConst() && sym.Shape(v.Place.Strides).IsConst() && v.Place.Offset.IsConst()
}

// outermost returns -1 if the layout has a single element.
func outermost(l sym.Layout) int {
	found, most := -1, 0
	for axis, stride := range l.Strides {
		if size := max(stride.Fix(), -stride.Fix()); l.Shape[axis].Fix() > 1 && size > most {
			found, most = axis, size
		}
	}
	return found
}

// Along returns the cut of a node along an axis, which has no rows if that is not legal.
func Along(n *graph.Node, axis int) Cut {
	isOpen := func(v *graph.Value) bool { return !isFixed(v) || v.Shape.IsEmpty() }
	if len(n.Outputs) != 1 || axis < 0 || axis >= n.Output().Rank() ||
		isOpen(n.Output()) || slices.ContainsFunc(n.Inputs, isOpen) {
		return Cut{}
	}
	cut, isLegal := Cut{Axis: axis, Rows: n.Output().Shape[axis].Fix(), node: n}, false
	switch op := graph.CoreOf(n).(type) {
	case graph.Map, graph.Gather:
		isLegal = true
	case graph.Conv, graph.Pool:
		w := cut.Window() // every row must read some input, or a part could be all padding
		isLegal = kind.IsImage(n) && axis != 1 && w.Before < w.Reach && w.After < w.Reach
	case graph.MatMul, graph.Attention:
		isLegal = kind.IsTuned(n) && axis < n.Output().Rank()-1
	case graph.Softmax:
		isLegal = axis != op.Axis
	case graph.Normalize:
		isLegal = !slices.Contains(op.Axes, axis)
	case graph.Reduce:
		if isLegal = !slices.Contains(op.Axes, axis); !isLegal {
			_, adds := partialKinds[op.Kind]
			isLegal = adds && n.Inputs[0].DType == tensor.Float32
			cut.Folds, cut.Rows = true, n.Inputs[0].Shape[axis].Fix()
		}
	}
	if !isLegal || cut.Rows < 2 {
		return Cut{}
	}
	return cut
}

// Window says which rows of its first input a row of a node reads: Reach of them, from row*Stride - Before.
type Window struct{ Reach, Stride, Before, After int }

var pointwise = Window{Reach: 1, Stride: 1}

// Window returns that of the node along the cut's axis.
func (c Cut) Window() Window {
	if w, slides := graph.WindowOf(c.node); slides && c.Axis >= 2 {
		axis := c.Axis - 2
		return Window{w.Reach(axis), w.Strides[axis], w.Before[axis], w.After[axis]}
	}
	return pointwise
}

// follows returns the axis along which an operand is cut, or -1 if every part takes all of it. Operand 0 is the result.
func (c Cut) follows(operand int) int {
	if c.Rows == 0 {
		return -1
	}
	n, input := c.node, operand-1
	isCut := operand == 0 && !c.Folds
	if operand > 0 {
		isCut = n.Inputs[input].Rank() > c.Axis && !n.Inputs[input].Shape[c.Axis].Is(1)
	}
	isBatch, isWeights := c.Axis < n.Output().Rank()-2, input > 0 && input < graph.AsFused(n).Arity
	switch op := graph.CoreOf(n).(type) {
	case graph.Conv, graph.Pool:
		isCut = (isCut || input == 0) && !isWeights
	case graph.MatMul:
		isCut = isCut && (!isWeights || isBatch)
	case graph.Attention:
		isCut = isCut && (input < 1 || input >= graph.AttentionArity || isBatch)
	case graph.Gather:
		if input == 1 && op.Axis == c.Axis {
			return 0
		}
		isCut = operand == 0 || input == 0 && op.Axis != c.Axis
	}
	if isCut {
		return c.Axis
	}
	return -1
}

func (c Cut) operand(i int) (*graph.Value, Window) {
	switch i {
	case 0:
		return c.node.Output(), pointwise
	case 1:
		return c.node.Inputs[0], c.Window()
	}
	return c.node.Inputs[i-1], pointwise
}

// Reads returns the range of an operand that the rows from and up to touch. It is false if they touch all of it.
func (c Cut) Reads(operand, from, to int) (first, end int, isCut bool) {
	axis := c.follows(operand)
	if axis < 0 {
		return 0, 0, false
	}
	v, w := c.operand(operand)
	return max(from*w.Stride-w.Before, 0), min((to-1)*w.Stride-w.Before+w.Reach, v.Shape[axis].Fix()), true
}

// A walk says which bytes of its storage a cut touches in an operand: rows a to b-1 touch some of those from
// low + a*Advance up to high + b*Advance.
type walk struct {
	Advance    int
	low, high  int
	first, end int // all that it touches lies between these
	offset     int // of the operand's element 0
	rowBytes   int // the stride along the axis of the cut, or 0 if the operand is not cut
}

// Streams reports whether the rows lie one after another in memory.
func (w walk) Streams() bool { return w.Advance > 0 }

// RowBytes returns the distance from one of the operand's rows to the next, or 0 if it is not cut.
func (w walk) RowBytes() int { return w.rowBytes }

func (c Cut) walkOf(operand int) walk {
	if c.Rows == 0 {
		return walk{}
	}
	v, w := c.operand(operand)
	size, axis := v.DType.Size(), c.follows(operand)
	offset := size * v.Place.Offset.Fix()
	if axis < 0 {
		return walk{offset: offset}
	}
	stride := size * v.Place.Strides[axis].Fix()
	low, high := v.Place.Narrowed(axis, sym.Of(0), sym.Of(1)).ExampleSpan()
	if low, high = size*low, size*high; high-low > stride {
		return walk{offset: offset, rowBytes: stride}
	}
	return walk{
		Advance: w.Stride * stride, offset: offset, rowBytes: stride,
		low: low - w.Before*stride, high: high + (w.Reach-1-w.Stride-w.Before)*stride,
		first: low, end: high + (v.Shape[axis].Fix()-1)*stride,
	}
}

// A form is what tells the parts of a cut apart, besides their addresses.
type form struct {
	rows, before, after int
	isFirst, isLast     bool // of a cut that folds
}

func (c Cut) formOf(w Window, inputRows, from, to int) form {
	return form{
		rows:    to - from,
		before:  max(w.Before-from*w.Stride, 0),
		after:   max((to-1)*w.Stride-w.Before+w.Reach-inputRows, 0),
		isFirst: c.Folds && from == 0,
		isLast:  c.Folds && to == c.Rows,
	}
}

func (c Cut) inputRows() int {
	if c.follows(1) != c.Axis {
		return c.Rows
	}
	return c.node.Inputs[0].Shape[c.Axis].Fix()
}

// Part returns the node that computes the rows from and up to. Its operands are views of the whole node's. If it folds
// and is not the first, it has one more input, which is its own result so far.
func (c Cut) Part(from, to int) *graph.Node {
	n := c.node
	part := &graph.Node{Op: n.Op, Sources: n.Sources, Sites: n.Sites}
	for operand, v := range slices.Concat(n.Outputs, n.Inputs) {
		if first, end, isCut := c.Reads(operand, from, to); isCut {
			layout := v.Place.Narrowed(c.follows(operand), sym.Of(first), sym.Of(end-first))
			v = View(v, v.Place.Storage, layout)
		}
		part.Inputs = append(part.Inputs, v)
	}
	part.Outputs, part.Inputs = part.Inputs[:1:1], part.Inputs[1:]
	f := c.formOf(c.Window(), c.inputRows(), from, to)
	if w, slides := graph.WindowOf(n); slides && c.Axis >= 2 {
		w.Before, w.After = slices.Clone(w.Before), slices.Clone(w.After)
		w.Before[c.Axis-2], w.After[c.Axis-2] = f.before, f.after
		part.Op = graph.WithWindow(n.Op, w)
	}
	if c.Folds {
		c.accumulate(part, f)
	}
	return part
}

// Typical returns a part of that height, by which to schedule all of them. It has padding if any has, since a kernel
// may need scratch for that.
func (c Cut) Typical(height int) *graph.Node {
	from := (c.Rows - height) / 2
	if w := c.Window(); w.Before > 0 {
		from = 0
	} else if w.After > 0 {
		from = c.Rows - height
	}
	return c.Part(from, from+height)
}

// View returns a value of v's name and element type that lies elsewhere.
func View(v, storage *graph.Value, layout sym.Layout) *graph.Value {
	return &graph.Value{
		Type: sym.Type{DType: v.DType, Shape: layout.Shape}, Name: v.Name,
		Place: &graph.Place{Storage: storage, Layout: layout},
	}
}

// partialKinds gives for each reduction that can be done in parts the reduction of a part, and what joins two of them.
var partialKinds = map[graph.Reduction]struct {
	kind graph.Reduction
	join graph.ScalarOp
}{
	graph.Sum: {graph.Sum, graph.Add}, graph.Mean: {graph.Sum, graph.Add},
	graph.Max: {graph.Max, graph.Maximum}, graph.Min: {graph.Min, graph.Minimum},
}

// accumulate relies on the kernel reading each element of an epilogue's operand once, before it writes that element.
func (c Cut) accumulate(part *graph.Node, f form) {
	const float = tensor.Float32
	whole := graph.AsFused(c.node)
	op, e := whole.Anchor.(graph.Reduce), graph.Identity(float)
	result := 0
	apply := func(op graph.ScalarOp, other graph.Step) {
		result = e.Add(graph.Step{Op: op, DType: float, Args: [3]int{result, e.Add(other)}})
	}
	if !f.isFirst {
		apply(partialKinds[op.Kind].join, graph.OperandStep(float, len(part.Inputs)))
		part.Inputs = append(part.Inputs, part.Output())
	}
	if f.isLast && op.Kind == graph.Mean {
		count := tensor.Permute(c.node.Inputs[0].Shape.Fix(), op.Axes).Count()
		apply(graph.Div, graph.LiteralStep(float, float64(float32(count))))
	}
	if f.isLast {
		e = e.Then(whole.Epilogue)
	}
	part.Op = graph.Fused{Anchor: graph.Reduce{Kind: partialKinds[op.Kind].kind, Axes: op.Axes}, Arity: 1, Epilogue: e}
}
