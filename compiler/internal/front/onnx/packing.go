package onnx

import (
	"math"
	"math/bits"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Pack", 29, pack)
	define("Unpack", 29, unpack)
}

// A numeral is a number of some digits in one radix, the least significant first.
type numeral struct{ radix, digits int }

// numerals returns how a group of codes makes a number, and how that number's bits do.
func (n *node) numerals() (codes, stored numeral) {
	codes = numeral{n.int("radix", 0), n.int("group_size", 0)}
	if width := n.int("bits", 0); codes == (numeral{}) && width >= 1 && width <= 8 {
		codes = numeral{1 << width, 1}
	} else if n.hasAttribute("bits") || codes.radix < 2 || codes.radix > 256 || codes.digits < 1 {
		failf("it needs either bits from 1 to 8, or a radix from 2 to 256 and a group_size")
	}
	values := 1
	for range codes.digits {
		if values > math.MaxInt64/codes.radix {
			failf("%d codes of radix %d do not fit 63 bits", codes.digits, codes.radix)
		}
		values *= codes.radix
	}
	return codes, numeral{2, bits.Len(uint(values - 1))}
}

func (m numeral) places(b *builder) value {
	places := []int{1}
	for len(places) < m.digits {
		places = append(places, places[len(places)-1]*m.radix)
	}
	return b.Ints(places...)
}

// join makes numbers of the digits along the last axis, and fills the last number with zeros.
func (m numeral) join(b *builder, digits value) value {
	last := digits.Rank() - 1
	count := sym.CeilDiv(digits.Shape[last], m.digits)
	groups := b.Shaped(b.PadEnd(digits, last, sym.Mul(count, m.digits)), digits.Shape[:last], count, m.digits)
	return b.Squeeze(b.Reduce(graph.Sum, b.Mul(groups, m.places(b)), last+1), last+1)
}

// spell undoes join, and keeps the first so many digits.
func (m numeral) spell(b *builder, numbers value, count sym.Int) value {
	last := numbers.Rank() - 1
	digits := b.Apply(graph.Rem, b.Div(b.Unsqueeze(numbers, last+1), m.places(b)), b.Scalar(numbers, float64(m.radix)))
	return b.Head(b.Shaped(digits, numbers.Shape[:last], sym.Mul(numbers.Shape[last], m.digits)), last, count)
}

func bitsOfWord(dtype tensor.DType) numeral {
	if dtype != tensor.Uint8 && dtype != tensor.Uint32 {
		failf("words are uint8 or uint32, not %v", dtype)
	}
	return numeral{2, 8 * dtype.Size()}
}

func pack(b *builder, n *node) value {
	x, dtype := n.input(0), n.dtype("output_type", tensor.Uint8)
	axis, last := n.axis("axis", -1, x.Rank()), x.Rank()-1
	codes, stored := n.numerals()
	numbers := codes.join(b, b.Cast(b.MoveAxis(x, axis, last), tensor.Int64))
	words := bitsOfWord(dtype).join(b, stored.spell(b, numbers, sym.Mul(numbers.Shape[last], stored.digits)))
	return b.MoveAxis(b.Cast(words, dtype), last, axis)
}

func unpack(b *builder, n *node) value {
	x, count := n.input(0), n.size(1)
	axis, last := n.axis("axis", -1, x.Rank()), x.Rank()-1
	codes, stored := n.numerals()
	width := bitsOfWord(x.DType).digits
	length := sym.Mul(sym.CeilDiv(count, codes.digits), stored.digits)
	if !sym.AtMost(0, count) || !sym.Equal(x.Shape[axis], sym.CeilDiv(length, width)) {
		failf("%v does not hold just %v codes along axis %d", x.Type, count, axis)
	}
	numbers := stored.join(b, bitsOfWord(x.DType).spell(b, b.Cast(b.MoveAxis(x, axis, last), tensor.Int64), length))
	return b.MoveAxis(b.Cast(codes.spell(b, numbers, count), tensor.Uint8), last, axis)
}
