package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// Convolution holds a convolution's options. The window's size may be left to the weights.
type Convolution struct {
	Window
	Groups int
}

// windowFor returns the window with the spatial extents of the weights.
func (c Convolution) windowFor(weights value) Window {
	size := []int(weights.Shape[min(2, weights.Rank()):])
	if len(c.Size) > 0 && !slices.Equal(c.Size, size) {
		failf("the kernel is %v, but the weights are %v", c.Size, weights.Type)
	}
	c.Size = size
	return c.Window
}

// Primitive returns the graph's operator for these operands.
func (c Convolution) Primitive(x, weights value) graph.Conv {
	return graph.Conv{Window: c.windowFor(weights).over(x), Groups: c.Groups}
}

// Conv convolves x with weights [filters, channels/groups, size...]. The bias may be nil.
func (b *Builder) Conv(x, weights, bias value, c Convolution) value {
	y := b.Node(c.Primitive(x, weights), x, weights)[0]
	if bias != nil {
		y = b.Add(y, b.ChannelVector(bias, y))
	}
	return y
}

// ChannelVector is PerChannel for a vector that must have one element for each channel.
func (b *Builder) ChannelVector(vector, like value) value {
	spread := b.PerChannel(vector, like)
	if vector.Count() != like.Shape[1] {
		failf("%v does not have one element for each channel of %v", vector.Type, like.Type)
	}
	return spread
}
