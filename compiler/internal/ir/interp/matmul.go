package interp

import (
	"context"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func matMul[W wide](ctx context.Context, a, b, out *tensor.Tensor) error {
	batchRank := out.Rank() - 2
	m, k, n := out.Shape[batchRank], a.Shape[batchRank+1], out.Shape[batchRank+1]
	swapped := append(tensor.Axes(batchRank), batchRank+1, batchRank)
	rows, columns := widen[W](a), widen[W](sym.LayoutOf(b).Transposed(swapped).Select(b))
	batch := out.Shape[:batchRank]
	results := make([]W, 0, out.Count())
	for index := range indicesOf(batch) {
		left, right := rows[broadcastOffset(a.Shape, index):], columns[broadcastOffset(b.Shape, index):]
		for i := range m {
			if err := ctx.Err(); err != nil {
				return err
			}
			for j := range n {
				results = append(results, dot(left[i*k:][:k], right[j*k:][:k]))
			}
		}
	}
	narrow(out, results)
	return nil
}

// broadcastOffset returns where the block at an index of the leading axes starts, repeating axes of extent 1.
func broadcastOffset(shape tensor.Shape, index []int) int {
	offset := 0
	for axis, i := range index {
		offset = offset*shape[axis] + i%shape[axis]
	}
	return offset * shape[len(index):].Count()
}

// dot keeps four sums, since one would wait for each addition in turn.
func dot[W wide](x, y []W) W {
	var s0, s1, s2, s3 W
	y = y[:len(x)]
	i := 0
	for ; i < len(x)-3; i += 4 {
		s0 += x[i] * y[i]
		s1 += x[i+1] * y[i+1]
		s2 += x[i+2] * y[i+2]
		s3 += x[i+3] * y[i+3]
	}
	for ; i < len(x); i++ {
		s0 += x[i] * y[i]
	}
	return s0 + s1 + s2 + s3
}
