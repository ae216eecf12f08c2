package interp

import (
	"context"
	"iter"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// indicesOf yields each index of a shape in row-major order, in one slice that it reuses.
func indicesOf(shape tensor.Shape) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		index := make([]int, len(shape))
		for range shape.Count() {
			if !yield(index) {
				return
			}
			for axis := len(shape) - 1; axis >= 0; axis-- {
				if index[axis]++; index[axis] < shape[axis] {
					break
				}
				index[axis] = 0
			}
		}
	}
}

// slide calls visit for each image and output position. The patch holds the window's elements, channel after channel,
// with fill where it covers padding. Results[c*stride] is the output of channel c.
func slide[W wide](
	ctx context.Context, w graph.Window, x, out *tensor.Tensor, fill W, visit func(patch, results []W, stride int),
) error {
	elements, results := widen[W](x), make([]W, out.Count())
	channels, plane, outPlane := x.Shape[1], x.Shape[2:].Count(), out.Shape[2:].Count()
	var patch []W
	position := 0
	for at := range indicesOf(out.Shape[2:]) {
		taps := tapsAt(w, at, x.Shape[2:])
		for image := range x.Shape[0] {
			if err := ctx.Err(); err != nil {
				return err
			}
			patch = patch[:0]
			for channel := range channels {
				for _, tap := range taps {
					if tap < 0 {
						patch = append(patch, fill)
					} else {
						patch = append(patch, elements[(image*channels+channel)*plane+tap])
					}
				}
			}
			visit(patch, results[image*out.Shape[1]*outPlane+position:], outPlane)
		}
		position++
	}
	narrow(out, results)
	return nil
}

// tapsAt returns where in an input plane each element of one window lies, or -1 for padding.
func tapsAt(w graph.Window, at []int, plane tensor.Shape) []int {
	taps := make([]int, 0, tensor.Shape(w.Size).Count())
	for tap := range indicesOf(w.Size) {
		offset := 0
		for axis, extent := range plane {
			i := at[axis]*w.Strides[axis] + tap[axis]*w.Dilations[axis] - w.Before[axis]
			if i < 0 || i >= extent {
				offset = -1
				break
			}
			offset = offset*extent + i
		}
		taps = append(taps, offset)
	}
	return taps
}

func conv[W wide](ctx context.Context, op graph.Conv, x, weights, out *tensor.Tensor) error {
	filters, count, length := widen[W](weights), weights.Shape[0], weights.Shape[1:].Count()
	return slide(ctx, op.Window, x, out, 0, func(patch, results []W, stride int) {
		for filter := range count {
			group := filter / (count / op.Groups)
			results[filter*stride] = dot(filters[filter*length:][:length], patch[group*length:])
		}
	})
}

func pool[W wide](ctx context.Context, op graph.Pool, x, out *tensor.Tensor) error {
	combine, empty := combiner[W](op.Kind, x.DType)
	return slide(ctx, op.Window, x, out, empty, func(patch, results []W, stride int) {
		channel := 0
		for window := range slices.Chunk(patch, tensor.Shape(op.Size).Count()) {
			result := empty
			for _, element := range window {
				result = combine(result, element)
			}
			results[channel*stride] = result
			channel++
		}
	})
}
