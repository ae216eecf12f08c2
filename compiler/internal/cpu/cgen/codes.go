package cgen

import (
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// Codes describes the 8-bit inputs of an integer kernel.
type Codes struct {
	input   tensor.DType
	hasZero bool // the input's zero point may not be 0

	// Weights are read as int8: unsigned ones have their top bit flipped.
	flip  byte
	zeros []int8 // of the weights as they are read: one, or one for each filter
}

// UsesDotProducts reports whether a kernel needs a target that HasDotProducts.
func UsesDotProducts(k *instr.Kernel) bool {
	return strings.Contains(k.Source, defineInt("HAS_DOT_PRODUCTS", 1))
}

// codesOf returns nil for a node that reads floats.
func codesOf(n *graph.Node) *Codes {
	if !kind.IsInteger(n) {
		return nil
	}
	c := &Codes{input: n.Inputs[0].DType}
	if _, isProduct := graph.AsFused(n).Anchor.(graph.Centered); !isProduct {
		return c
	}
	zero := n.Inputs[2].Constant()
	c.hasZero = zero == nil || zero.Int(0) != 0
	if n.Inputs[1].DType == tensor.Uint8 {
		c.flip = 0x80
	}
	for _, code := range n.Inputs[3].Constant().Data {
		c.zeros = append(c.zeros, int8(code^c.flip))
	}
	return c
}

// IsSymmetric reports whether the weights, as they are read, need no zero point.
func (c *Codes) IsSymmetric() bool {
	return !slices.ContainsFunc(c.zeros, func(zero int8) bool { return zero != 0 })
}

func (c *Codes) zeroOf(filter int) int8 { return c.zeros[filter%len(c.zeros)] }

// centeredFilters returns weights [filters, ...] less their zero points.
func (c *Codes) centeredFilters(weights *tensor.Tensor) []float32 {
	centered, depth := make([]float32, weights.Count()), weights.Shape[1:].Count()
	for filter := range weights.Shape[0] {
		zero := int(c.zeroOf(filter))
		for i := filter * depth; i < (filter+1)*depth; i++ {
			centered[i] = float32(int(int8(weights.Data[i]^c.flip)) - zero)
		}
	}
	return centered
}

// prelude defines what input.h asks for.
func (c *Codes) prelude() string {
	if c == nil {
		return ""
	}
	return macro("INPUT_CODE", ElementType(c.input)) + defineInt("INPUT_IS_SIGNED", flag(c.input == tensor.Int8)) +
		defineInt("INPUT_HAS_ZERO", flag(c.hasZero))
}

// onFloatResult adapts an epilogue to a kernel that holds its integer results, exactly, in floats.
func onFloatResult(e graph.Expr) graph.Expr {
	adapted, moved := graph.Expr{graph.OperandStep(tensor.Float32, 0)}, make([]int, len(e))
	isResult := func(s graph.Step) bool { return s.Op == graph.Operand && s.Args[0] == 0 }
	for i, step := range e {
		switch {
		case isResult(step) && graph.IsCode(step.DType):
			step = graph.Step{Op: graph.Saturate, DType: step.DType}
		case isResult(step):
			step = graph.Step{Op: graph.Cast, DType: step.DType}
		case step.Op == graph.Cast && step.DType == tensor.Float32 && isResult(e[step.Args[0]]):
			step = adapted[0]
		default:
			for a := range step.Op.Arity() {
				step.Args[a] = moved[step.Args[a]]
			}
		}
		adapted, moved[i] = append(adapted, step), i+1
	}
	return adapted
}
