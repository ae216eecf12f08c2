package caffe2

import (
	"math"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// The operators of recommendation models cut a list into segments, given their lengths.

// segmentOf returns the segment of each of count places. Lengths that add up to another count fail the run.
func segmentOf(b algebra, lengths value, count sym.Int) value {
	ends := b.RunningSum(b.Cast(lengths, tensor.Int64))
	zeros := b.Full(tensor.Int64, sym.Shape{sym.Add(count, 1)}, 0)
	endings := b.PutRows(graph.Sum, zeros, b.Full(tensor.Int64, ends.Shape, 1), ends)
	return b.RunningSum(b.Head(endings, 0, count))
}

// spread sums rows into that many, at their places.
func spread(b algebra, rows, places value, count sym.Int) value {
	return b.PutRows(graph.Sum, b.Full(rows.DType, rows.Shape.With(0, count), 0), rows, places)
}

func sumSegments(b algebra, rows, lengths value) value {
	return spread(b, rows, segmentOf(b, lengths, rows.Shape[0]), lengths.Count())
}

func lengthsSum(*operator) build {
	return single(func(b algebra, in []value) value { return sumSegments(b, in[0], in[1]) })
}

func lengthsToRanges(b algebra, lengths value) value {
	column := b.Shaped(lengths, lengths.Count(), 1)
	return b.Concat(1, b.Sub(b.RunningSum(column), column), column)
}

// segments returns, for each place, its segment and its place in that. Their number ends the stage.
func segments(b algebra, lengths value) (segment, within value) {
	lengths = b.Cast(lengths, tensor.Int64)
	count := b.Size(b.Reduce(graph.Sum, lengths, 0))
	places := b.Iota(count)
	segment = segmentOf(b, lengths, count)
	return segment, b.Sub(places, b.Gather(b.Sub(b.RunningSum(lengths), lengths), 0, segment))
}

func lengthsRangeFill(b algebra, lengths value) value {
	_, within := segments(b, lengths)
	return b.Cast(within, tensor.Int32)
}

// gatherRanges takes ranges [examples, ranges, 2] of a start and a length. It also gives each example's length.
func gatherRanges(*operator) build {
	return func(b algebra, in []value) []value {
		starts, lengths := b.Part(in[1], 2, 0, 1), b.Part(in[1], 2, 1, 1)
		segment, within := segments(b, b.Shaped(lengths, lengths.Count()))
		places := b.Add(b.Cast(b.Gather(b.Shaped(starts, starts.Count()), 0, segment), tensor.Int64), within)
		gathered := b.Gather(in[0], 0, places)
		return []value{gathered, b.Cast(b.Reshape(b.Reduce(graph.Sum, lengths, 1), lengths.Shape[:1]), tensor.Int32)}
	}
}

// batchOneHot compares each column with its own segment of the values.
func batchOneHot(*operator) build {
	return single(func(b algebra, in []value) value {
		return b.Cast(b.Apply(graph.Equal, b.Gather(in[0], 1, segmentOf(b, in[1], in[2].Count())), in[2]), in[0].DType)
	})
}

func sparseToDense(o *operator) build {
	stated := o.int("output_first_dim", 0)
	return single(func(b algebra, in []value) value {
		count := sym.Of(stated)
		if stated <= 0 && len(in) == 3 {
			count = in[2].Shape[0]
		} else if stated <= 0 {
			count = sym.Add(b.Size(b.Reduce(graph.Max, in[0], 0)), 1)
		}
		return spread(b, in[1], in[0], count)
	})
}

// sparseToDenseMask takes keys, their values, a default and maybe lengths. It gives the value of each key in the mask.
func sparseToDenseMask(o *operator) build {
	o.refuseFlags("return_presence_mask")
	mask := o.ints("mask")
	return single(func(b algebra, in []value) value {
		keys, width := b.Cast(in[0], tensor.Int64), len(mask)+1
		// A key that is not in the mask goes to one more column, which is cut off.
		matches := b.Cast(b.Apply(graph.Equal, b.Shaped(keys, keys.Count(), 1), b.Ints(mask...)), tensor.Int32)
		matches = b.Concat(1, matches, b.Full(tensor.Int32, sym.Dims(keys.Count(), 1), 1))
		places, examples := b.Reshape(b.Reduce(graph.ArgMax, matches, 1), keys.Shape), sym.Shape{}
		if len(in) == 4 {
			places = b.Add(places, b.Affine(segmentOf(b, in[3], keys.Count()), float64(width), 0))
			examples = in[3].Shape
		}
		defaults := b.Broadcast(in[2], sym.Dims(sym.Mul(examples.Count(), width), in[2].Shape))
		dense := b.PutRows(graph.Overwrite, defaults, in[1], places)
		dense = b.Shaped(dense, examples, width, in[2].Shape)
		return b.Part(dense, len(examples), 0, len(mask))
	})
}

func batchSparseToDense(o *operator) build {
	o.require("dense_last_dim")
	width, element := o.int("dense_last_dim", 0), o.float("default_value", 0)
	return single(func(b algebra, in []value) value {
		rows, values := in[0].Count(), in[2]
		starts := b.Affine(segmentOf(b, in[0], values.Count()), float64(width), 0)
		places := b.Add(starts, b.Gather(b.Iota(sym.Of(width)), 0, in[1]))
		defaults := b.Full(values.DType, sym.Shape{sym.Mul(rows, width)}, element)
		return b.Shaped(b.PutRows(graph.Overwrite, defaults, values, places), rows, width)
	})
}

// fillExamples puts the rows, in order, where the indicator is set, and zeros elsewhere.
func fillExamples(*operator) build {
	return single(func(b algebra, in []value) value {
		isSet := b.Cast(b.Cast(in[1], tensor.Bool), tensor.Int64)
		rows := b.Concat(0, b.Full(in[0].DType, in[0].Shape.With(0, sym.Of(1)), 0), in[0])
		return b.Gather(rows, 0, b.Mul(isSet, b.RunningSum(isSet)))
	})
}

// tableStorage is a way to store an embedding table.
type tableStorage struct {
	extraInputs int
	// decode makes floats of the rows that were picked from the table and from the extra input.
	decode func(b algebra, rows, extra value) value
}

// tableStorages are keyed by the end of an operator's name. Each row of codes has a scale and an offset.
var tableStorages = map[string]tableStorage{
	"":             {0, func(_ algebra, rows, _ value) value { return rows }},
	"8BitsRowwise": {1, rescaleRows},
	"Fused8BitRowwise": {0, func(b algebra, rows, _ value) value {
		codes, parameters := splitFused(b, rows, tensor.Uint32, tensor.Float32)
		return rescaleRows(b, codes, parameters)
	}},
	"Fused4BitRowwise": {0, func(b algebra, rows, _ value) value {
		pairs, parameters := splitFused(b, rows, tensor.Uint16, tensor.Float16)
		pairs = b.Shaped(pairs, pairs.Shape[0], pairs.Shape[1], 1)
		low := b.Apply(graph.And, pairs, b.Scalar(pairs, 15))
		codes := b.Concat(2, low, b.Apply(graph.ShiftRight, pairs, b.Scalar(pairs, 4)))
		return rescaleRows(b, b.Flatten(codes, 1), parameters)
	}},
}

func rescaleRows(b algebra, codes, parameters value) value {
	part := func(i int) value { return b.AlignedAt(b.Part(parameters, 1, i, 1), codes, 0) }
	return b.Add(b.Mul(b.Cast(codes, tensor.Float32), part(0)), part(1))
}

// splitFused takes two little-endian floats off the end of each row of bytes.
func splitFused(b algebra, rows value, word, float tensor.DType) (codes, parameters value) {
	size := word.Size()
	parts := b.Split(rows, 1, sym.Dims(sym.Sub(rows.Shape[b.Axis(rows, 1)], 2*size), 2*size))
	placeValue := func(i int) float64 { return math.Exp2(float64(8 * i)) }
	weights := b.Cast(b.Table(tensor.Float32, tensor.Shape{size}, placeValue), word)
	words := b.Reduce(graph.Sum, b.Mul(b.Cast(b.Shaped(parts[1], rows.Shape[0], 2, size), word), weights), 2)
	return parts[0], b.Cast(b.Bitcast(b.Flatten(words, 1), float), tensor.Float32)
}

// sparseLengths takes a table, maybe a weight for each index, the indices, and their lengths.
func sparseLengths(storage tableStorage) func(*operator) build {
	return func(o *operator) build {
		averages := strings.HasPrefix(o.GetType(), "SparseLengthsMean")
		return single(func(b algebra, in []value) value {
			last := len(in) - 1 - storage.extraInputs
			indices, lengths := in[last-1], in[last]
			var extra value
			if storage.extraInputs > 0 {
				extra = b.Gather(in[last+1], 0, indices)
			}
			rows := storage.decode(b, b.Take(in[0], b.Axis(in[0], 0), indices), extra)
			if last == 3 {
				rows = b.Mul(rows, b.AlignedAt(in[1], rows, 0))
			}
			sums := sumSegments(b, rows, lengths)
			if averages {
				return b.Div(sums, b.AlignedAt(b.Clamp(b.Cast(lengths, sums.DType), 1, math.Inf(1)), sums, 0))
			}
			return sums
		})
	}
}
