package onnx

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

func init() {
	define("Abs", 1, unary(graph.Abs))
	define("Neg", 1, unary(graph.Neg))
	define("Floor", 1, unary(graph.Floor))
	define("Ceil", 1, unary(graph.Ceil))
	define("Round", 11, unary(graph.Round))
	define("Sqrt", 1, unary(graph.Sqrt))
	define("Exp", 1, unary(graph.Exp))
	define("Log", 1, unary(graph.Log))
	define("Sin", 7, unary(graph.Sin))
	define("Cos", 7, unary(graph.Cos))
	define("Not", 1, unary(graph.Not))
	define("Erf", 9, onInput((*builder).Erf))
	define("Reciprocal", 1, onInput((*builder).Reciprocal))

	define("Add", 1, binary(graph.Add))
	define("Sub", 1, binary(graph.Sub))
	define("Mul", 1, binary(graph.Mul))
	define("Div", 1, onPair((*builder).Divide))
	define("And", 1, binary(graph.And))
	define("Or", 1, binary(graph.Or))
	define("Xor", 1, binary(graph.Xor))
	define("Equal", 1, binary(graph.Equal))
	define("Less", 1, binary(graph.Less))
	define("LessOrEqual", 12, binary(graph.LessEqual))
	define("Greater", 1, swapped(graph.Less))
	define("GreaterOrEqual", 12, swapped(graph.LessEqual))
	define("Pow", 1, onPair((*builder).Pow))

	define("Sum", 1, chained(graph.Add))
	define("Min", 1, chained(graph.Minimum))
	define("Max", 1, chained(graph.Maximum))
	define("Mean", 1, func(b *builder, n *node) value { return b.Average(n.variadic()) })
	define("Where", 9, func(b *builder, n *node) value { return b.Where(n.input(0), n.input(1), n.input(2)) })
}

func onInput(f func(b *builder, x value) value) func(*builder, *node) value {
	return func(b *builder, n *node) value { return f(b, n.input(0)) }
}

func onPair(f func(b *builder, x, y value) value) func(*builder, *node) value {
	return func(b *builder, n *node) value { return f(b, n.input(0), secondOperand(b, n)) }
}

func unary(op graph.ScalarOp) func(*builder, *node) value {
	return func(b *builder, n *node) value { return b.Apply(op, n.input(0)) }
}

func binary(op graph.ScalarOp) func(*builder, *node) value {
	return func(b *builder, n *node) value { return b.Apply(op, n.input(0), secondOperand(b, n)) }
}

func swapped(op graph.ScalarOp) func(*builder, *node) value {
	return func(b *builder, n *node) value { return b.Apply(op, secondOperand(b, n), n.input(0)) }
}

func chained(op graph.ScalarOp) func(*builder, *node) value {
	return func(b *builder, n *node) value { return b.Combine(op, n.variadic()) }
}

// secondOperand applies the broadcasting of opsets before 7, where an attribute says at which axis the operand starts.
func secondOperand(b *builder, n *node) value {
	x, y := n.input(0), n.input(1)
	if n.opset >= 7 || !n.flag("broadcast", false) || !n.hasAttribute("axis") || y.Shape.IsSingle() {
		return y
	}
	trailing := x.Rank() - n.axis("axis", 0, x.Rank()) - y.Rank()
	return b.Shaped(y, y.Shape, sym.Ones(max(trailing, 0)))
}
