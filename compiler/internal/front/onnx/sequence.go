package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	defineMulti("SequenceEmpty", 11, func(b *builder, n *node) []value { return n.results(sequenceOf(b, nil)) })
	defineMulti("SequenceConstruct", 11, func(b *builder, n *node) []value { return n.results(sequenceOf(b, n.args)) })
	defineMulti("SequenceInsert", 11, sequenceInsert)
	defineMulti("SequenceErase", 11, sequenceErase)
	defineMulti("SequenceAt", 11, sequenceAt)
	define("SequenceLength", 11, func(b *builder, n *node) value {
		return b.Integer(tensor.Int64, len(n.arg(0).sequence()))
	})
	defineMulti("SequenceMap", 17, sequenceMap)
	defineMulti("SplitToSequence", 11, splitToSequence)
	defineMulti("ConcatFromSequence", 11, concatFromSequence)
	defineMulti("Optional", 15, func(_ *builder, n *node) []value {
		return n.results(append(slices.Clip(n.args), binding{})[0])
	})
	defineMulti("OptionalGetElement", 15, func(_ *builder, n *node) []value { return n.results(n.arg(0)) })
	define("OptionalHasElement", 15, func(b *builder, n *node) value {
		return b.Constant(tensor.Of(nil, []bool{n.has(0)}))
	})
}

func sequenceOf(b *builder, items []binding) binding {
	for _, item := range items {
		item.tensor()
	}
	// Building a list costs about as much as a node for every few dozen items.
	b.Spend(len(items) / 32)
	return binding{kind: aSequence, items: items}
}

// position reads input i as one of count places in a list of that length. If it is omitted, it is the last.
func (n *node) position(i, length, count int) int {
	stated := count - 1
	if n.has(i) {
		stated = n.knownInt(i)
	}
	if stated < -length || stated >= count {
		failf("position %d is out of range for a sequence of %d", stated, length)
	}
	if stated < 0 {
		return stated + length
	}
	return stated
}

func sequenceInsert(b *builder, n *node) []value {
	items := n.arg(0).sequence()
	at := n.position(2, len(items), len(items)+1)
	return n.results(sequenceOf(b, slices.Insert(slices.Clone(items), at, n.arg(1))))
}

func sequenceErase(b *builder, n *node) []value {
	items := n.arg(0).sequence()
	at := n.position(1, len(items), len(items))
	return n.results(sequenceOf(b, slices.Concat(items[:at], items[at+1:])))
}

func sequenceAt(_ *builder, n *node) []value {
	items := n.arg(0).sequence()
	return n.results(items[n.position(1, len(items), len(items))])
}

func sequenceMap(b *builder, n *node) []value {
	g, length := n.subgraph("body"), len(n.arg(0).sequence())
	results := slices.Repeat([]binding{sequenceOf(b, nil)}, len(g.outputs))
	for i := range length {
		inputs := slices.Clone(n.args)
		for k, x := range inputs {
			if x.kind == aSequence {
				if len(x.items) != length {
					failf("the sequences differ in length")
				}
				inputs[k] = x.items[i]
			}
		}
		for k, y := range n.runSubgraph(b.InLine(), g, inputs...) {
			results[k].items = append(results[k].items, y.with(y.tensor()))
		}
	}
	return n.results(results...)
}

func splitToSequence(b *builder, n *node) []value {
	x := n.input(0)
	axis, sizes := n.axis("axis", 0, x.Rank()), sym.Ints(1)
	if n.has(1) {
		sizes = n.sizes(1)
	}
	if !n.has(1) || n.input(1).Rank() == 0 {
		size, extent := sizes[0].Fix(), x.Shape[axis].Fix()
		if size < 1 {
			failf("cannot split into parts of size %d", size)
		}
		b.Spend(extent / size)
		if sizes = slices.Repeat(sizes, extent/size); extent%size != 0 {
			sizes = append(sizes, sym.Of(extent%size))
		}
	}
	var items []binding
	for _, part := range b.Split(x, axis, sizes) {
		if !n.has(1) {
			part = n.dropReduced(b, part, axis)
		}
		items = append(items, n.arg(0).with(part))
	}
	return n.results(sequenceOf(b, items))
}

func concatFromSequence(b *builder, n *node) []value {
	items := n.arg(0).sequence()
	if n.require("axis"); len(items) == 0 {
		failf("the sequence is empty")
	}
	parts := valuesIn(items...)
	if n.flag("new_axis", false) {
		return n.results(items[0].with(b.Stack(n.axis("axis", 0, parts[0].Rank()+1), parts)))
	}
	return n.results(items[0].with(b.Concat(n.axis("axis", 0, parts[0].Rank()), parts...)))
}
