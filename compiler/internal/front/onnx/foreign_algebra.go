package onnx

import (
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Algebra is what a Layer is written in: the graph's builder, ONNX's operators, and the helpers that those use.
type Algebra struct {
	*graph.Builder
	b *builder
	n *node
}

// Attributes are those of an ONNX operator. Each is an int, bool, float64, string or []int.
type Attributes map[string]any

// Op applies the newest form of an ONNX operator. An input may be nil.
func (a Algebra) Op(operator string, attributes Attributes, inputs ...value) value {
	return a.Ops(operator, 1, attributes, inputs...)[0]
}

// Ops is Op for an operator with several outputs.
func (a Algebra) Ops(operator string, outputs int, attributes Attributes, inputs ...value) []value {
	st := &step{label: a.n.label, opType: operator, opset: newestOpset, outputs: make([]string, outputs), isRead: slices.Repeat([]bool{true}, outputs)}
	for name, content := range attributes {
		st.attributes = append(st.attributes, &attribute{Attribute: attributeMessage(name, content)})
	}
	return a.b.applyStep(st, a.n.scope, operator, inputs)
}

func attributeMessage(name string, content any) *onnxpb.Attribute {
	message := &onnxpb.Attribute{Name: &name}
	switch content := content.(type) {
	case int:
		message.I = proto.Int64(int64(content))
	case bool:
		if content {
			message.I = proto.Int64(1)
		}
	case float64:
		message.F = proto.Float32(float32(content))
	case string:
		message.S = &content
	case []int:
		message.Ints = convertAll[int64](content)
	default:
		panic(fmt.Sprintf("onnx: attribute %s is a %T", name, content))
	}
	return message
}

// Wants reports whether anything reads the layer's output i.
func (a Algebra) Wants(i int) bool { return a.n.wants(i) }

// Known returns the contents of a short list on which a shape depends. That may end the stage.
func (a Algebra) Known(x value) *tensor.Tensor {
	if x.Count() > maxList {
		failf("%v is past the limit of %d elements for a list of sizes or axes", x.Type, maxList)
	}
	return a.b.known(x)
}

// Axis checks an axis of x, and counts a negative one from the end.
func (a Algebra) Axis(x value, axis int) int { return axisOf(axis, x.Rank()) }

// Ints adds an int64 vector.
func (a Algebra) Ints(elements ...int) value { return a.b.ints(elements...) }

// Iota adds the int64 vector 0, 1, ..., count-1.
func (a Algebra) Iota(count int) value { return a.b.iota(count) }

// Table adds a float32 constant whose element i, in row-major order, is element(i).
func (a Algebra) Table(shape tensor.Shape, element func(i int) float64) value {
	return a.b.table(tensor.Float32, shape, element)
}

// Full repeats one number up to a shape.
func (a Algebra) Full(dtype tensor.DType, shape tensor.Shape, element float64) value {
	return a.b.full(dtype, shape, element)
}

// Affine returns factor*x + offset.
func (a Algebra) Affine(x value, factor, offset float64) value {
	return a.b.shift(a.b.scale(x, factor), offset)
}

// Power raises x to a fixed power.
func (a Algebra) Power(x value, exponent float64) value {
	return a.Op("Pow", nil, x, a.Scalar(x, exponent))
}

// Clamp limits x to the range from low to high.
func (a Algebra) Clamp(x value, low, high float64) value { return a.b.clamp(x, low, high) }

// KeepWhere returns x where a condition holds, and a number elsewhere.
func (a Algebra) KeepWhere(condition, x value, elsewhere float64) value {
	return a.b.keepWhere(condition, x, elsewhere)
}

// Combine folds terms with a binary operator.
func (a Algebra) Combine(op graph.ScalarOp, terms ...value) value { return a.b.combine(op, terms) }

// Shaped is Reshape with the extents one by one.
func (a Algebra) Shaped(x value, extents ...int) value { return a.Reshape(x, extents) }

// Flatten returns a matrix whose columns are the axes from that one on.
func (a Algebra) Flatten(x value, axis int) value { return a.b.flatten(x, axis) }

// AlignedAt reshapes y so that its axes broadcast along those of x from that one on.
func (a Algebra) AlignedAt(y, x value, axis int) value {
	end := axis + y.Rank()
	if axis < 0 || end > x.Rank() || !slices.EqualFunc(y.Shape, x.Shape[axis:end], func(from, to int) bool { return from == 1 || from == to }) {
		failf("%v does not fit %v at axis %d", y.Type, x.Type, axis)
	}
	return a.Reshape(y, slices.Concat(slices.Repeat([]int{1}, axis), y.Shape, slices.Repeat([]int{1}, x.Rank()-end)))
}

// ChannelVector is PerChannel for a vector that must have one element for each channel.
func (a Algebra) ChannelVector(vector, like value) value { return a.b.channelVector(vector, like) }

// MoveAxis takes one axis out and puts it back at another place.
func (a Algebra) MoveAxis(x value, from, to int) value { return a.b.moveAxis(x, from, to) }

// Reverse flips one axis.
func (a Algebra) Reverse(x value, axis int) value { return a.b.reverse(x, axis) }

// Split cuts x along an axis.
func (a Algebra) Split(x value, axis int, sizes []int) []value { return a.b.split(x, axis, sizes) }

// Tile repeats the whole of x along an axis.
func (a Algebra) Tile(x value, axis, times int) value {
	return a.b.repeatAxes(x, slices.Repeat(tensor.Shape{1}, x.Rank()).With(axis, times), 0)
}

// ShuffleChannels deals the channels of each group out in turn.
func (a Algebra) ShuffleChannels(x value, groups int) value {
	if x.Rank() < 2 || groups < 1 || x.Shape[1]%groups != 0 {
		failf("cannot split the channels of %v into %d groups", x.Type, groups)
	}
	grouped := a.Reshape(x, slices.Concat([]int{x.Shape[0], groups, x.Shape[1] / groups}, x.Shape[2:]))
	return a.Reshape(a.MoveAxis(grouped, 1, 2), x.Shape)
}

// FullyConnected multiplies the axes of x from that one on, taken as one, by weights [inputs, outputs]. The bias may be nil.
func (a Algebra) FullyConnected(x value, axis int, weights, bias value) value {
	y := a.MatMul(a.Flatten(x, axis), weights)
	if bias != nil {
		y = a.Add(y, a.ChannelVector(bias, y))
	}
	return a.Reshape(y, slices.Concat(x.Shape[:axis], y.Shape[1:]))
}

// Normalize divides by the root of the mean square plus epsilon along the axes, after subtracting the mean if centered.
func (a Algebra) Normalize(x value, axes []int, epsilon float64, centered bool) value {
	return a.b.normalize(x, axes, epsilon, centered)
}

// TakeAlong is NumPy's take_along_axis.
func (a Algebra) TakeAlong(x, indices value, axis int) value { return a.b.takeAlong(x, indices, axis) }

// Put returns x with the updates combined into those of its rows that the indices name.
func (a Algebra) Put(kind graph.Reduction, x, updates, indices value) value {
	return a.b.put(kind, x, updates, a.b.checkedIndex(indices, x.Shape[0]))
}

// Recur takes a step for each row of the sequences. It returns the last state, and the first part of every state, stacked.
// A step sees nothing but its arguments, of which the last are the fixed values.
func (a Algebra) Recur(sequences, state, fixed []value, step func(b Algebra, rows, state, fixed []value) []value) (last []value, stacked value) {
	last, outputs := a.b.repeat(sequences[0].Shape[0], state, func(r *region, counter value, state []value) (next, outputs []value) {
		var rows, passed []value
		for _, sequence := range sequences {
			rows = append(rows, r.row(sequence, counter, false))
		}
		for _, x := range fixed {
			passed = append(passed, r.pass(x))
		}
		next = step(Algebra{r.Builder, r.builder, a.n}, rows, state, passed)
		return next, next[:1]
	})
	return last, outputs[0]
}

// Best returns the places of the highest scores along the last axis, in order.
func (a Algebra) Best(scores value, count int) value {
	return a.Narrow(a.Node(graph.Sort{Descending: true}, scores)[0], scores.Rank()-1, 0, count)
}

// Suppress thins out each of several groups of boxes [groups, count, 4], given as two low and two high coordinates.
// It returns the places and scores [groups, capacity] of those that it keeps, best first.
// A score of minus infinity marks a box that takes no part, and a place that is left over.
func (a Algebra) Suppress(boxes, scores value, overlap float64, capacity int) (places, keptScores value) {
	corners := a.Transpose(boxes, 0, 2, 1)
	numbers := a.b.stackEach(scores.Shape[0], func(r *region, group value) value {
		limit := r.integer(tensor.Int64, capacity)
		return r.keepBest(r.row(corners, group, false), r.row(scores, group, false), limit, r.Scalar(scores, overlap), capacity)
	})
	places = a.b.relu(a.b.shift(numbers, -1))
	return places, a.KeepWhere(a.Cast(numbers, tensor.Bool), a.TakeAlong(scores, places, 1), math.Inf(-1))
}
