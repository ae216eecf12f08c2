package graph

import "github.com/nnc/nnc/compiler/internal/ir/tensor"

// ScalarOp is one step of an elementwise expression. None of them traps: integer arithmetic wraps.
type ScalarOp uint8

// The scalar operators.
const (
	Operand ScalarOp = iota // the Map's input number Args[0]
	Literal                 // Value, in a float type or int32

	Add
	Sub
	Mul
	Div     // integers truncate; x/0 is 0
	Rem     // has the dividend's sign, as C's % and fmod; an integer x%0 is 0
	Pow     // for integers, a negative exponent gives 0 unless the base is 1 or -1
	Minimum // NaN if either is
	Maximum // NaN if either is
	Neg
	Abs

	Floor
	Ceil
	Round // ties to even
	Sqrt
	Exp
	Expm1
	Log
	Log1p
	Sin
	Cos
	Tan
	Asin
	Acos
	Atan
	Sinh
	Cosh
	Tanh
	Asinh
	Acosh
	Atanh
	Erf
	Sigmoid
	Gelu // x * (1 + erf(x / sqrt 2)) / 2, and 0 at minus infinity

	Equal
	Less
	LessEqual

	And // bitwise on integers, logical on bool, like the next three
	Or
	Xor
	Not
	ShiftLeft  // a count outside the type's width shifts every bit out
	ShiftRight // likewise; arithmetic on signed types

	Select  // Args[1] if the bool Args[0], otherwise Args[2]
	Cast    // floats to integers truncate, saturate at int64's range (uint64's for uint64) and then wrap; NaN gives 0
	Bitcast // to a type of the same size

	// Saturate goes from float32 or int32 to the nearest value of an integer type of up to 16 bits.
	// Ties go to even, and NaN to the lowest.
	Saturate

	// MulHigh is Args[2] plus the product of the other two over 2^32, with ties rounded up. All are int32.
	MulHigh
	// RoundedProduct is the int32 that is nearest to the exact product of two float32, with ties to even. The product
	// must be under 2^22 in size.
	RoundedProduct
	// Lookup gives the element of the step's Table at an int32 index. One that is out of range gives the last.
	Lookup
)

// domain is the set of types that an operator takes.
type domain uint8

const (
	anyType domain = iota
	numbers
	floats
	integers
	bits // integers and bool
	comparable
)

func (d domain) holds(dtype tensor.DType) bool {
	switch {
	case d == anyType:
		return true
	case dtype.IsHalf():
		return false
	case dtype == tensor.Bool:
		return d == bits || d == comparable
	case dtype.IsFloat():
		return d != integers && d != bits
	}
	return d != floats
}

var scalarOps = [...]struct {
	name   string
	arity  int
	domain domain
	cost   int  // roughly, in vector instructions
	vector bool // has a float32 vector form
}{
	Operand: {"operand", 0, anyType, 0, true},
	Literal: {"literal", 0, floats, 0, true},

	Add:     {"add", 2, numbers, 1, true},
	Sub:     {"sub", 2, numbers, 1, true},
	Mul:     {"mul", 2, numbers, 1, true},
	Div:     {"div", 2, numbers, 6, true},
	Rem:     {"rem", 2, numbers, 100, false},
	Pow:     {"pow", 2, numbers, 200, false},
	Minimum: {"min", 2, numbers, 1, true},
	Maximum: {"max", 2, numbers, 1, true},
	Neg:     {"neg", 1, numbers, 1, true},
	Abs:     {"abs", 1, numbers, 1, true},

	Floor:   {"floor", 1, floats, 1, true},
	Ceil:    {"ceil", 1, floats, 1, true},
	Round:   {"round", 1, floats, 1, true},
	Sqrt:    {"sqrt", 1, floats, 8, true},
	Exp:     {"exp", 1, floats, 14, true},
	Expm1:   {"expm1", 1, floats, 150, false},
	Log:     {"log", 1, floats, 22, true},
	Log1p:   {"log1p", 1, floats, 32, true},
	Sin:     {"sin", 1, floats, 32, true},
	Cos:     {"cos", 1, floats, 32, true},
	Tan:     {"tan", 1, floats, 200, false},
	Asin:    {"asin", 1, floats, 150, false},
	Acos:    {"acos", 1, floats, 150, false},
	Atan:    {"atan", 1, floats, 150, false},
	Sinh:    {"sinh", 1, floats, 200, false},
	Cosh:    {"cosh", 1, floats, 200, false},
	Tanh:    {"tanh", 1, floats, 18, true},
	Asinh:   {"asinh", 1, floats, 200, false},
	Acosh:   {"acosh", 1, floats, 200, false},
	Atanh:   {"atanh", 1, floats, 200, false},
	Erf:     {"erf", 1, floats, 20, true},
	Sigmoid: {"sigmoid", 1, floats, 18, true},
	Gelu:    {"gelu", 1, floats, 22, true},

	Equal:     {"equal", 2, comparable, 1, true},
	Less:      {"less", 2, comparable, 1, true},
	LessEqual: {"less_equal", 2, comparable, 1, true},

	And:        {"and", 2, bits, 1, true},
	Or:         {"or", 2, bits, 1, true},
	Xor:        {"xor", 2, bits, 1, true},
	Not:        {"not", 1, bits, 1, true},
	ShiftLeft:  {"shift_left", 2, integers, 1, true},
	ShiftRight: {"shift_right", 2, integers, 1, true},

	Select:  {"select", 3, anyType, 1, true},
	Cast:    {"cast", 1, anyType, 1, true},
	Bitcast: {"bitcast", 1, anyType, 0, false},

	Saturate: {"saturate", 1, floats, 3, true},

	MulHigh:        {"mul_high", 3, integers, 6, true},
	RoundedProduct: {"rounded_product", 2, floats, 2, true},
	Lookup:         {"lookup", 1, integers, 8, true},
}

func (op ScalarOp) String() string { return scalarOps[op].name }

// Arity returns how many earlier steps the operator reads.
func (op ScalarOp) Arity() int { return scalarOps[op].arity }

// IsComparison reports whether the operator gives bool from operands of any one type.
func (op ScalarOp) IsComparison() bool { return op == Equal || op == Less || op == LessEqual }
