package program

import (
	"math"
	"slices"

	"github.com/nnc/nnc/features"
)

// The ops that only move elements. All but concatenation work out at load time where each element
// comes from, and become one gather, or nothing if the order does not change.

func count(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

func strides(shape []int) []int {
	list, stride := make([]int, len(shape)), 1
	for axis, extent := range slices.Backward(shape) {
		list[axis], stride = stride, stride*extent
	}
	return list
}

// rearrange returns the tensor whose element at (i, j, ...) is x's at offset(0, i) + offset(1, j) + ...
func (c *compiler) rearrange(x value, shape []int, offset func(axis, i int) int) value {
	if c.elements(shape) == 0 {
		return c.allocate(x.typ, shape)
	}
	index := []int{0}
	for axis, extent := range shape {
		next := make([]int, 0, len(index)*extent)
		for _, base := range index {
			for i := range extent {
				next = append(next, base+offset(axis, i))
			}
		}
		index = next
	}
	if slices.Equal(index, count(x.size)) {
		return value{x.buffer, x.typ, shape}
	}
	return c.emit(x.typ, shape, step{kernel: gather, row: 1}, x, c.intVector(features.Int32, index))
}

func (c *compiler) reshape(x value, shape []int) value {
	if c.elements(shape) != x.size {
		c.refuse("cannot reshape %v to %v", x.shape, shape)
	}
	return value{x.buffer, x.typ, shape}
}

func (c *compiler) broadcastShape(a, b []int) []int {
	if len(a) < len(b) {
		a, b = b, a
	}
	shape := slices.Clone(a)
	for i, extent := range b {
		if at := &shape[len(a)-len(b)+i]; *at == 1 {
			*at = extent
		} else if extent != 1 && extent != *at {
			c.refuse("shapes %v and %v do not broadcast", a, b)
		}
	}
	return shape
}

func (c *compiler) broadcast(x value, shape []int) value {
	if !slices.Equal(c.broadcastShape(x.shape, shape), shape) {
		c.refuse("cannot broadcast %v to %v", x.shape, shape)
	}
	added, stride := len(shape)-len(x.shape), strides(x.shape)
	return c.rearrange(x, shape, func(axis, i int) int {
		if axis < added || x.shape[axis-added] == 1 {
			return 0
		}
		return i * stride[axis-added]
	})
}

func (c *compiler) transpose(x value, order []int) value {
	if !slices.Equal(slices.Sorted(slices.Values(order)), count(len(x.shape))) {
		c.refuse("%v does not order the axes of shape %v", order, x.shape)
	}
	shape, stride := make([]int, len(order)), strides(x.shape)
	for axis, from := range order {
		shape[axis] = x.shape[from]
	}
	return c.rearrange(x, shape, func(axis, i int) int { return i * stride[order[axis]] })
}

// moveLast makes the given axes the innermost.
func (c *compiler) moveLast(x value, axes []int) value {
	var outer, inner []int
	for axis := range x.shape {
		if slices.Contains(axes, axis) {
			inner = append(inner, axis)
		} else {
			outer = append(outer, axis)
		}
	}
	return c.transpose(x, append(outer, inner...))
}

// pick keeps the listed positions along one axis.
func (c *compiler) pick(x value, axis int, positions []int) value {
	for _, position := range positions {
		if position < 0 || position >= x.shape[axis] {
			c.refuse("index %d is out of range on axis %d of shape %v", position, axis, x.shape)
		}
	}
	shape, stride := slices.Clone(x.shape), strides(x.shape)
	shape[axis] = len(positions)
	return c.rearrange(x, shape, func(along, i int) int {
		if along == axis {
			i = positions[i]
		}
		return i * stride[along]
	})
}

func (c *compiler) span(start, length int) []int {
	positions := count(c.elements([]int{length}))
	for i := range positions {
		positions[i] += start
	}
	return positions
}

func (c *compiler) concat(parts []value, axis int) value {
	first := parts[0]
	axis = c.axis(axis, len(first.shape))
	shape := slices.Clone(first.shape)
	shape[axis] = 0
	for _, part := range parts {
		if len(part.shape) != len(shape) ||
			!slices.Equal(part.shape[:axis], shape[:axis]) || !slices.Equal(part.shape[axis+1:], shape[axis+1:]) {
			c.refuse("cannot join shapes %v and %v on axis %d", first.shape, part.shape, axis)
		}
		shape[axis] += part.shape[axis]
	}
	rows, width := c.elements(shape[:axis]), c.elements(shape[axis:])
	rowwise := slices.Repeat([]bool{true}, len(parts))
	joining := step{kernel: concat, ints: []int{rows, width}, row: width, rowwise: rowwise}
	return c.emit(first.typ, shape, joining, parts...)
}

func (c *compiler) insertAxis(x value, axis int) value {
	return c.reshape(x, slices.Insert(slices.Clone(x.shape), c.axis(axis, len(x.shape)+1), 1))
}

func concatOp(c *compiler) value {
	last := max(len(c.args)-1, 1)
	axis := c.scalar(last)
	return c.concat(c.args[:last], axis)
}

func pack(c *compiler) value {
	axis := int(c.node.Attr["axis"].GetI())
	parts := make([]value, max(len(c.args), 1))
	for i := range parts {
		parts[i] = c.insertAxis(c.arg(i), axis)
	}
	return c.concat(parts, axis)
}

func expandDims(c *compiler) value { return c.insertAxis(c.arg(0), c.scalar(1)) }

func reshapeOp(c *compiler) value { return c.reshapeOpen(c.arg(0), c.ints(1)) }

// reshapeOpen works out an extent that is -1.
func (c *compiler) reshapeOpen(x value, shape []int) value {
	if open := slices.Index(shape, -1); open >= 0 {
		shape[open] = 1
		shape[open] = x.size / max(c.elements(shape), 1)
	}
	return c.reshape(x, shape)
}

func squeeze(c *compiler) value {
	x := c.arg(0)
	var listed []int
	for _, axis := range c.node.Attr["squeeze_dims"].GetList().GetI() {
		listed = append(listed, c.axis(int(axis), len(x.shape)))
	}
	return c.dropAxes(x, listed)
}

// dropAxes drops the listed axes, or else all of extent 1.
func (c *compiler) dropAxes(x value, listed []int) value {
	var shape []int
	for axis, extent := range x.shape {
		if dropped := slices.Contains(listed, axis) || listed == nil && extent == 1; !dropped {
			shape = append(shape, extent)
		}
	}
	return c.reshape(x, shape)
}

// perAxis returns an input that has one number for each axis of x.
func (c *compiler) perAxis(i int, x value) []int {
	list := c.ints(i)
	if len(list) != len(x.shape) {
		c.refuse("input %d has %d numbers for shape %v", i, len(list), x.shape)
	}
	return list
}

func tile(c *compiler) value {
	x := c.arg(0)
	shape, stride := c.perAxis(1, x), strides(x.shape)
	for axis, extent := range x.shape {
		shape[axis] *= extent
	}
	return c.rearrange(x, shape, func(axis, i int) int { return i % x.shape[axis] * stride[axis] })
}

func sliceOp(c *compiler) value {
	x := c.arg(0)
	starts, sizes := c.perAxis(1, x), c.perAxis(2, x)
	for axis, start := range starts {
		if sizes[axis] == -1 {
			sizes[axis] = x.shape[axis] - start
		}
		x = c.pick(x, axis, c.span(start, sizes[axis]))
	}
	return x
}

// stridedSlice is NumPy's indexing: each entry of begin, end and strides is one subscript, whose form
// the masks give.
func stridedSlice(c *compiler) value {
	x, begin, end, steps := c.arg(0), c.ints(1), c.ints(2), c.ints(3)
	if len(end) != len(begin) || len(steps) != len(begin) || len(begin) > 32 || slices.Contains(steps, 0) {
		c.refuse("begin %v, end %v and strides %v do not make a slice", begin, end, steps)
	}
	is := func(mask string, i int) bool { return c.node.Attr[mask+"_mask"].GetI()>>i&1 == 1 }
	unnamed := len(x.shape) // the axes that an ellipsis stands for
	for i := range begin {
		if !is("ellipsis", i) && !is("new_axis", i) {
			unnamed--
		}
	}
	if unnamed < 0 {
		c.refuse("too many subscripts for shape %v", x.shape)
	}
	var shape []int
	axis := 0
	for i, step := range steps {
		switch {
		case is("ellipsis", i):
			shape = append(shape, x.shape[axis:axis+unnamed]...)
			axis, unnamed = axis+unnamed, 0
		case is("new_axis", i):
			shape = append(shape, 1)
		case is("shrink_axis", i):
			x = c.pick(x, axis, []int{c.axis(begin[i], x.shape[axis])})
			axis++
		default:
			positions := slicePositions(x.shape[axis], begin[i], end[i], step, is("begin", i), is("end", i))
			x, shape = c.pick(x, axis, positions), append(shape, len(positions))
			axis++
		}
	}
	return c.reshape(x, append(shape, x.shape[axis:]...))
}

func slicePositions(extent, begin, end, step int, openBegin, openEnd bool) []int {
	first, limit := 0, extent
	if step < 0 {
		first, limit = extent-1, -1
	}
	clamp := func(i int, open bool, otherwise int) int {
		if open {
			return otherwise
		}
		if i < 0 {
			i += extent
		}
		return max(min(first, limit), min(i, max(first, limit)))
	}
	var positions []int
	start, stop := clamp(begin, openBegin, first), clamp(end, openEnd, limit)
	for i := start; step > 0 && i < stop || step < 0 && i > stop; i += step {
		positions = append(positions, i)
	}
	return positions
}

func gatherOp(c *compiler) value {
	if c.node.Attr["batch_dims"].GetI() != 0 {
		c.refuse("it has batch dimensions (%w)", ErrUnsupported)
	}
	x := c.arg(0)
	axis := c.axis(c.scalar(2), len(x.shape))
	return c.reshape(c.pick(x, axis, c.ints(1)), slices.Concat(x.shape[:axis], c.arg(1).shape, x.shape[axis+1:]))
}

func unpack(c *compiler) []value {
	x := c.arg(0)
	axis := c.axis(int(c.node.Attr["axis"].GetI()), len(x.shape))
	parts := c.split(x, axis, x.shape[axis])
	for i, part := range parts {
		parts[i] = c.reshape(part, slices.Concat(x.shape[:axis], x.shape[axis+1:]))
	}
	return parts
}

func split(c *compiler) []value {
	x := c.arg(1)
	return c.split(x, c.axis(c.scalar(0), len(x.shape)), int(c.node.Attr["num_split"].GetI()))
}

func (c *compiler) split(x value, axis, n int) []value {
	if n < 1 || n > x.shape[axis] || x.shape[axis]%n != 0 {
		c.refuse("cannot split axis %d of shape %v in %d", axis, x.shape, n)
	}
	parts, length := make([]value, n), x.shape[axis]/n
	for i := range parts {
		parts[i] = c.pick(x, axis, c.span(i*length, length))
	}
	return parts
}

func filledLike(fill float64) op {
	return func(c *compiler) value { return c.broadcast(c.constant(c.arg(0).typ, nil, fill), c.arg(0).shape) }
}

func rangeOp(c *compiler) value {
	bound := func(i int) float64 {
		c.scalar(i)
		return c.arg(i).constant[0]
	}
	start, limit, delta := bound(0), bound(1), bound(2)
	data := make([]float64, c.elements([]int{int(math.Ceil((limit - start) / delta))}))
	for i := range data {
		data[i] = start + float64(i)*delta
	}
	return c.narrow(c.constant(c.arg(0).typ, []int{len(data)}, data...))
}
