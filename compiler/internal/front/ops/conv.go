package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// Convolution holds a convolution's options. The window's size may be left to the weights.
type Convolution struct {
	Window
	Groups int
}

// windowFor returns the window with the spatial extents of the weights.
func (c Convolution) windowFor(weights value) Window {
	size := []int(weights.Shape[min(2, weights.Rank()):].Fix())
	if len(c.Size) > 0 && !slices.Equal(c.Size, size) {
		failf("the kernel is %v, but the weights are %v", c.Size, weights.Type)
	}
	c.Size = size
	return c.Window
}

// ConvInteger convolves codes less their zero points, which may be nil, exactly.
func (b *Builder) ConvInteger(x, weights, xZero, weightsZero value, c Convolution) value {
	if xZero != nil && !xZero.Shape.IsSingle() && c.Padding.isSame() {
		x.Shape[2:].Fix() // no one code could fill the padding
	}
	x, op := b.Placed(x, weights, c, b.zeroPoint(xZero, x.DType))
	return b.IntegerProduct(op, x, weights, xZero, weightsZero)
}

// Placed returns the operator of a convolution, and its input with any padding that the operator cannot hold.
func (b *Builder) Placed(x, weights value, c Convolution, fill value) (value, graph.Conv) {
	w := c.windowFor(weights).over(x)
	return w.padded(b, x, func() value { return b.Single(fill) }), graph.Conv{Window: w.Window, Groups: c.Groups}
}

// Conv convolves x with weights [filters, channels/groups, size...]. The bias may be nil.
func (b *Builder) Conv(x, weights, bias value, c Convolution) value {
	w := c.windowFor(weights).over(x)
	x = w.padded(b, x, func() value { return b.Scalar(x, 0) })
	y := b.Node(graph.Conv{Window: w.Window, Groups: c.Groups}, x, weights)[0]
	if bias != nil {
		y = b.Add(y, b.ChannelVector(bias, y))
	}
	return y
}

// ChannelVector is PerChannel for a vector that must have one element for each channel.
func (b *Builder) ChannelVector(vector, like value) value {
	spread := b.PerChannel(vector, like)
	if !sym.Equal(vector.Count(), like.Shape[1]) {
		failf("%v does not have one element for each channel of %v", vector.Type, like.Type)
	}
	return spread
}
