package onnx

import (
	"cmp"
	"slices"
)

// buildFunc adds a node's computation to the graph, and returns its outputs.
// Those that the node omits may be nil or left off.
type buildFunc = func(b *builder, n *node) []value

// definition is an operator's meaning from one opset on.
type definition struct {
	since int
	build buildFunc
}

// operators holds each operator's definitions, oldest first.
// Outside the default domain, a name starts with its domain and a dot.
var operators = map[string][]definition{}

// define adds a row for an operator with one output. The newest row that is not above a model's opset wins;
// where opsets differ only a little, one row may look at node.opset.
func define(name string, since int, build func(b *builder, n *node) value) {
	defineMulti(name, since, func(b *builder, n *node) []value { return []value{build(b, n)} })
}

// defineMulti adds a row for an operator with several outputs.
func defineMulti(name string, since int, build buildFunc) {
	rows := operators[name]
	at, found := slices.BinarySearchFunc(rows, since, func(row definition, since int) int {
		return cmp.Compare(row.since, since)
	})
	if found {
		panic("onnx: two definitions of " + name)
	}
	operators[name] = slices.Insert(rows, at, definition{since, build})
}

func lookUpOperator(name string, opset int) buildFunc {
	for _, row := range slices.Backward(operators[name]) {
		if row.since <= opset {
			return row.build
		}
	}
	return nil
}
