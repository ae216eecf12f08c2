package interp

import (
	"cmp"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// combiner returns the step of a reduction, and its result over no elements.
func combiner[W wide](kind graph.Reduction, dtype tensor.DType) (combine func(x, y W) W, empty W) {
	lowest, highest := limits[W](dtype)
	switch kind {
	case graph.Product:
		return commonOp[W](graph.Mul), 1
	case graph.Max:
		return commonOp[W](graph.Maximum), lowest
	case graph.Min:
		return commonOp[W](graph.Minimum), highest
	case graph.Overwrite:
		return func(_, y W) W { return y }, 0
	}
	return commonOp[W](graph.Add), 0
}

func limits[W wide](dtype tensor.DType) (lowest, highest W) {
	ones := uint64(math.MaxUint64) >> (64 - 8*dtype.Size())
	switch {
	case dtype.IsFloat():
		return W(math.Inf(-1)), W(math.Inf(1))
	case dtype == tensor.Bool:
		return 0, 1
	case dtype.IsUnsigned():
		return 0, W(ones)
	}
	return -W(ones/2) - 1, W(ones / 2)
}

func reduce[W wide](op graph.Reduce, x, out *tensor.Tensor) {
	kept := slices.DeleteFunc(tensor.Axes(x.Rank()), func(axis int) bool { return slices.Contains(op.Axes, axis) })
	rows := widen[W](sym.LayoutOf(x).Transposed(slices.Concat(kept, op.Axes)).Select(x))
	length := len(rows) / out.Count()
	if op.Kind == graph.ArgMax || op.Kind == graph.ArgMin {
		for i := range out.Count() {
			out.SetInt(i, int64(best(op.Kind, rows[i*length:(i+1)*length])))
		}
		return
	}
	combine, empty := combiner[W](op.Kind, x.DType)
	results := slices.Repeat([]W{empty}, out.Count())
	for i := range results {
		for _, element := range rows[i*length : (i+1)*length] {
			results[i] = combine(results[i], element)
		}
		if op.Kind == graph.Mean {
			results[i] /= W(length)
		}
	}
	narrow(out, results)
}

func best[W wide](kind graph.Reduction, row []W) int {
	found := 0
	for i, x := range row {
		if isNaN(x) {
			return i
		}
		if kind == graph.ArgMax && x > row[found] || kind == graph.ArgMin && x < row[found] {
			found = i
		}
	}
	return found
}

func scan[W wide](op graph.Scan, x, out *tensor.Tensor) {
	combine, _ := combiner[W](op.Kind, x.DType)
	elements := widen[W](x)
	stride := x.Shape[op.Axis+1:].Count()
	for block := range slices.Chunk(elements, x.Shape[op.Axis]*stride) {
		for i := stride; i < len(block); i++ {
			block[i] = combine(block[i-stride], block[i])
		}
	}
	narrow(out, elements)
}

func argsort[W wide](op graph.Sort, x, out *tensor.Tensor) {
	length := x.Shape[x.Rank()-1]
	elements, indices := widen[W](x), tensor.Elements[int64](out)
	for start := 0; start < len(elements); start += length {
		row, order := elements[start:start+length], indices[start:start+length]
		for i := range order {
			order[i] = int64(i)
		}
		slices.SortStableFunc(order, func(i, j int64) int {
			if op.Descending {
				i, j = j, i
			}
			return cmp.Or(cmp.Compare(truth[W](isNaN(row[i])), truth[W](isNaN(row[j]))), cmp.Compare(row[i], row[j]))
		})
	}
}
