package interp

import (
	"fmt"
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

var floatFunctions = map[graph.ScalarOp]func(float64) float64{
	graph.Abs: math.Abs, graph.Floor: math.Floor, graph.Ceil: math.Ceil, graph.Round: math.RoundToEven,
	graph.Sqrt: math.Sqrt, graph.Exp: math.Exp, graph.Expm1: math.Expm1, graph.Log: math.Log, graph.Log1p: math.Log1p,
	graph.Sin: math.Sin, graph.Cos: math.Cos, graph.Tan: math.Tan,
	graph.Asin: math.Asin, graph.Acos: math.Acos, graph.Atan: math.Atan,
	graph.Sinh: math.Sinh, graph.Cosh: math.Cosh, graph.Tanh: math.Tanh,
	graph.Asinh: math.Asinh, graph.Acosh: math.Acosh, graph.Atanh: math.Atanh,
	graph.Erf:     math.Erf,
	graph.Sigmoid: func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
	graph.Gelu:    func(x float64) float64 { return max(x, -math.MaxFloat64) * (math.Erfc(-x/math.Sqrt2) / 2) },
}

func floatOp(op graph.ScalarOp) func(x, y float64) float64 {
	if f, ok := floatFunctions[op]; ok {
		return func(x, _ float64) float64 { return f(x) }
	}
	switch op {
	case graph.Div:
		return func(x, y float64) float64 { return x / y }
	case graph.Rem:
		return math.Mod
	case graph.Pow:
		return math.Pow
	}
	return commonOp[float64](op)
}

func integerOp[W int64 | uint64](op graph.ScalarOp) func(x, y W) W {
	switch op {
	case graph.Div:
		return unlessByZero(func(x, y W) W { return x / y })
	case graph.Rem:
		return unlessByZero(func(x, y W) W { return x % y })
	case graph.Pow:
		return integerPow[W]
	case graph.Abs:
		return func(x, _ W) W {
			if x < 0 {
				return -x
			}
			return x
		}
	case graph.And:
		return func(x, y W) W { return x & y }
	case graph.Or:
		return func(x, y W) W { return x | y }
	case graph.Xor:
		return func(x, y W) W { return x ^ y }
	case graph.Not:
		return func(x, _ W) W { return ^x }
	case graph.ShiftLeft:
		return func(x, y W) W { return x << uint64(y) }
	case graph.ShiftRight:
		return func(x, y W) W { return x >> uint64(y) }
	}
	return commonOp[W](op)
}

func commonOp[W wide](op graph.ScalarOp) func(x, y W) W {
	switch op {
	case graph.Add:
		return func(x, y W) W { return x + y }
	case graph.Sub:
		return func(x, y W) W { return x - y }
	case graph.Mul:
		return func(x, y W) W { return x * y }
	case graph.Neg:
		return func(x, _ W) W { return -x }
	case graph.Minimum:
		return func(x, y W) W { return min(x, y) }
	case graph.Maximum:
		return func(x, y W) W { return max(x, y) }
	case graph.Equal:
		return func(x, y W) W { return truth[W](x == y) }
	case graph.Less:
		return func(x, y W) W { return truth[W](x < y) }
	case graph.LessEqual:
		return func(x, y W) W { return truth[W](x <= y) }
	}
	panic(fmt.Sprintf("interp: no scalar operator %v on %T", op, W(0)))
}

func truth[W wide](holds bool) W {
	if holds {
		return 1
	}
	return 0
}

func unlessByZero[W wide](divide func(x, y W) W) func(x, y W) W {
	return func(x, y W) W {
		if y == 0 {
			return 0
		}
		return divide(x, y)
	}
}

func integerPow[W int64 | uint64](base, exponent W) W {
	if exponent < 0 {
		if base != 1 && base+1 != 0 {
			return 0
		}
		exponent &= 1
	}
	power := W(1)
	for ; exponent > 0; exponent >>= 1 {
		if exponent&1 == 1 {
			power *= base
		}
		base *= base
	}
	return power
}

func cast(x, out *tensor.Tensor) {
	switch {
	case x.DType.IsUnsigned():
		narrow(out, widen[uint64](x))
	case !x.DType.IsFloat():
		narrow(out, widen[int64](x))
	case out.DType.IsInteger():
		for i, value := range widen[float64](x) {
			out.SetInt(i, truncate(value, out.DType))
		}
	case out.DType == tensor.Bool:
		for i, value := range widen[float64](x) {
			out.SetFloat(i, value)
		}
	default:
		narrow(out, widen[float64](x))
	}
}

func saturate(x, out *tensor.Tensor) {
	low, high := graph.CodeRange(out.DType)
	for i, value := range widen[float64](x) {
		nearest := low
		if value > low {
			nearest = min(math.RoundToEven(value), high)
		}
		out.SetInt(i, int64(nearest))
	}
}

// truncate returns the bits of the 64-bit integer that a cast to dtype starts from.
func truncate(x float64, dtype tensor.DType) int64 {
	switch {
	case math.IsNaN(x):
		return 0
	case dtype == tensor.Uint64 && x >= 1<<64:
		return -1
	case dtype == tensor.Uint64:
		return int64(uint64(max(x, 0)))
	case x >= 1<<63:
		return math.MaxInt64
	}
	return int64(max(x, math.MinInt64))
}
