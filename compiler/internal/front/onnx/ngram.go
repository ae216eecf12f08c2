package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() { define("TfIdfVectorizer", 9, tfIdfVectorizer) }

func tfIdfVectorizer(b *builder, n *node) value {
	if n.hasAttribute("pool_strings") {
		failf("strings are not supported")
	}
	n.require("mode", "min_gram_length", "max_gram_length", "max_skip_count",
		"ngram_counts", "ngram_indexes", "pool_int64s")
	x, pool, columns := b.Cast(n.input(0), tensor.Int64), n.ints("pool_int64s"), n.ints("ngram_indexes")
	if x.Rank() > 2 || len(columns) == 0 || slices.Min(columns) < 0 {
		failf("input %v must have rank 1 or 2, and ngram_indexes must list positions", x.Type)
	}
	texts, starts := b.WithRank(x, 2), append(n.ints("ngram_counts"), len(pool))
	var counts []value
	for length := 1; length < len(starts); length++ {
		words := pool[starts[length-1]:starts[length]]
		grams := b.Shaped(b.Ints(words...), len(words)/length, length)
		count := b.Full(tensor.Float32, sym.Dims(grams.Shape[0], texts.Shape[0]), 0)
		if length >= n.int("min_gram_length", 0) && length <= n.int("max_gram_length", 0) && len(words) > 0 {
			// A single word is the same whatever is skipped.
			fits := func(skip int) bool {
				return (length > 1 || skip == 0) && sym.Less((length-1)*(skip+1), texts.Shape[1])
			}
			for skip := 0; skip <= n.int("max_skip_count", 0) && fits(skip); skip++ {
				count = b.Add(count, occurrences(b, texts, grams, skip+1))
			}
		}
		counts = append(counts, count)
	}
	totals := b.Full(tensor.Float32, sym.Dims(slices.Max(columns)+1, texts.Shape[0]), 0)
	y := b.Transpose(b.Put(graph.Sum, totals, b.Concat(0, counts...), b.Ints(columns...)), 1, 0)
	mode := n.choice("mode", "TF", "IDF", "TFIDF")
	if mode == "IDF" {
		y = b.Smaller(y, b.Scalar(y, 1))
	}
	if weights := n.floats("weights"); mode != "TF" && len(weights) > 0 {
		y = b.Mul(y, b.Cast(b.Constant(vector(weights)), y.DType))
	}
	if x.Rank() < 2 {
		return b.Flat(y)
	}
	return y
}

// occurrences counts each of the grams [G, length] in each of the texts [T, words], with its words a stride apart,
// into [G, T].
func occurrences(b *builder, texts, grams value, stride int) value {
	length := grams.Shape[1].Fix()
	b.Spend(length)
	matches := make([]value, length)
	for i := range matches {
		words := b.Narrow(texts, 1, sym.Of(i*stride), sym.Sub(texts.Shape[1], (length-1)*stride))
		matches[i] = b.Equal(words, b.Along(b.At(grams, 1, i), 0, 3))
	}
	return b.Squeeze(b.Reduce(graph.Sum, b.Cast(b.Combine(graph.And, matches), tensor.Float32), 2), 2)
}
