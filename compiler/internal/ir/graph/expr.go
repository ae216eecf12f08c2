package graph

import (
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Expr is an elementwise expression. Each step reads earlier ones, and the last is the result.
type Expr []Step

// Step is one scalar operation. Steps are comparable.
type Step struct {
	Op    ScalarOp
	DType tensor.DType // of the result
	Args  [3]int
	Bits  uint64 // a Literal's value, as a float64
	Table string // a Lookup's elements, as a tensor holds them
}

// LiteralStep returns a step that gives value, which must be exact in dtype.
func LiteralStep(dtype tensor.DType, value float64) Step {
	return Step{Op: Literal, DType: dtype, Bits: math.Float64bits(value)}
}

// OperandStep returns a step that reads an input of the Map.
func OperandStep(dtype tensor.DType, index int) Step {
	return Step{Op: Operand, DType: dtype, Args: [3]int{index}}
}

// Value returns a Literal's value.
func (s Step) Value() float64 { return math.Float64frombits(s.Bits) }

// Elements returns a copy of a Lookup's table.
func (s Step) Elements() *tensor.Tensor {
	table := tensor.New(s.DType, tensor.Shape{len(s.Table) / s.DType.Size()})
	copy(table.Data, s.Table)
	return table
}

// Identity returns the expression that copies operand 0.
func Identity(dtype tensor.DType) Expr { return Expr{OperandStep(dtype, 0)} }

// IsIdentity reports whether e only copies operand 0.
func (e Expr) IsIdentity() bool { return len(e) == 1 && e[0] == OperandStep(e[0].DType, 0) }

// DType returns the type of the result.
func (e Expr) DType() tensor.DType { return e[len(e)-1].DType }

// Single returns the operator of an expression that applies just one to its operands in order,
// as Builder.Apply makes them.
func (e Expr) Single() (ScalarOp, bool) {
	last := e[len(e)-1]
	if len(e) == 1 || len(e) != last.Op.Arity()+1 {
		return 0, false
	}
	for i, step := range e[:len(e)-1] {
		if step != OperandStep(step.DType, i) || last.Args[i] != i {
			return 0, false
		}
	}
	return last.Op, true
}

// Cost estimates the vector instructions that one evaluation takes.
func (e Expr) Cost() int {
	cost := 0
	for _, step := range e {
		cost += scalarOps[step.Op].cost
	}
	return cost
}

// FitsLanes reports whether e can run on vectors of 32-bit lanes: each step's type fits one, and it has a vector form.
func (e Expr) FitsLanes() bool {
	return !slices.ContainsFunc(e, func(s Step) bool {
		return !scalarOps[s.Op].vector || s.DType.Size() > 4 || s.DType == tensor.Uint32 ||
			s.Op == Div && s.DType.IsInteger() || (s.Op == ShiftLeft || s.Op == ShiftRight) && s.DType != tensor.Int32
	})
}

// IsVector reports whether e FitsLanes, and has float32 operands and result.
func (e Expr) IsVector() bool {
	return e.FitsLanes() && e.DType() == tensor.Float32 &&
		!slices.ContainsFunc(e, func(s Step) bool { return s.Op == Operand && s.DType != tensor.Float32 })
}

// FitsEpilogue reports whether e FitsLanes, and has operands and a result that are float32, int32 or 8-bit codes.
func (e Expr) FitsEpilogue() bool {
	fits := func(dtype tensor.DType) bool {
		return dtype == tensor.Float32 || dtype == tensor.Int32 || IsCode(dtype)
	}
	isUnfitOperand := func(s Step) bool { return s.Op == Operand && !fits(s.DType) }
	return e.FitsLanes() && fits(e.DType()) && !slices.ContainsFunc(e, isUnfitOperand)
}

// Append adds other's steps to e, sharing those that e has already. Other's operand i becomes step operand(i).
// It returns the step that holds other's result.
func (e *Expr) Append(other Expr, operand func(index int) int) int {
	moved := make([]int, len(other))
	for i, step := range other {
		if step.Op == Operand {
			moved[i] = operand(step.Args[0])
			continue
		}
		for a := range step.Op.Arity() {
			step.Args[a] = moved[step.Args[a]]
		}
		moved[i] = e.Add(step)
	}
	return moved[len(other)-1]
}

// Then returns the expression that applies next to e's result. The further operands of both keep their numbers.
func (e Expr) Then(next Expr) Expr {
	both := slices.Clone(e)
	result := both.Append(next, func(index int) int {
		if index == 0 {
			return len(e) - 1
		}
		isOperand := func(s Step) bool { return s.Op == Operand && s.Args[0] == index }
		return both.Add(next[slices.IndexFunc(next, isOperand)])
	})
	return both[:result+1]
}

// Add returns the index of step in e, and appends it if it is new.
func (e *Expr) Add(step Step) int {
	if i := slices.Index(*e, step); i >= 0 {
		return i
	}
	*e = append(*e, step)
	return len(*e) - 1
}

func (e Expr) check(operands []sym.Type) error {
	if len(e) == 0 {
		return fmt.Errorf("empty expression")
	}
	for i, step := range e {
		var args []tensor.DType
		for _, arg := range step.Args[:step.Op.Arity()] {
			if arg < 0 || arg >= i {
				return fmt.Errorf("step %d reads step %d", i, arg)
			}
			args = append(args, e[arg].DType)
		}
		if !step.accepts(args, operands) {
			return fmt.Errorf("%v is not defined on %v with a result of %v", step.Op, args, step.DType)
		}
	}
	return nil
}

func (s Step) accepts(args []tensor.DType, operands []sym.Type) bool {
	switch s.Op {
	case Operand:
		return s.Args[0] >= 0 && s.Args[0] < len(operands) && operands[s.Args[0]].DType == s.DType
	case Literal:
		return floats.holds(s.DType) || s.DType == tensor.Int32
	case Cast:
		return true
	case Bitcast:
		return args[0].Size() == s.DType.Size() && s.DType != tensor.Bool
	case Saturate:
		return (args[0] == tensor.Float32 || args[0] == tensor.Int32) && s.DType.IsInteger() && s.DType.Size() <= 2
	case MulHigh:
		return s.DType == tensor.Int32 && args[0] == s.DType && args[1] == s.DType && args[2] == s.DType
	case RoundedProduct:
		return s.DType == tensor.Int32 && args[0] == tensor.Float32 && args[1] == tensor.Float32
	case Lookup:
		return args[0] == tensor.Int32 && s.DType.IsInteger() && s.DType.Size() <= 4 && len(s.Table) >= s.DType.Size()
	case Select:
		return args[0] == tensor.Bool && args[1] == s.DType && args[2] == s.DType
	}
	return args[0] == args[len(args)-1] && scalarOps[s.Op].domain.holds(args[0]) && s.DType == resultType(s.Op, args[0])
}

func resultType(op ScalarOp, last tensor.DType) tensor.DType {
	if op.IsComparison() {
		return tensor.Bool
	}
	return last
}

// String prints operands as $0, $1, ..., and a step that is read more than once as t3=..., ahead of the result.
func (e Expr) String() string {
	reads := make([]int, len(e))
	for _, step := range e {
		for _, arg := range step.Args[:step.Op.Arity()] {
			reads[arg]++
		}
	}
	var shared strings.Builder
	texts := make([]string, len(e))
	for i, step := range e {
		var args []string
		for _, arg := range step.Args[:step.Op.Arity()] {
			args = append(args, texts[arg])
		}
		switch step.Op {
		case Operand:
			texts[i] = "$" + strconv.Itoa(step.Args[0])
			continue
		case Literal:
			texts[i] = strconv.FormatFloat(step.Value(), 'g', -1, 8*step.DType.Size())
			if step.DType.IsInteger() {
				texts[i] = strconv.Itoa(int(step.Value()))
			}
			continue
		case Cast, Bitcast, Saturate:
			args = append(args, step.DType.String())
		case Lookup:
			args = append(args, fmt.Sprintf("%v #%08x", step.Elements().Type, crc32.ChecksumIEEE([]byte(step.Table))))
		}
		texts[i] = fmt.Sprintf("%v(%s)", step.Op, strings.Join(args, ", "))
		if reads[i] > 1 {
			fmt.Fprintf(&shared, "t%d=%s; ", i, texts[i])
			texts[i] = "t" + strconv.Itoa(i)
		}
	}
	return shared.String() + texts[len(e)-1]
}
