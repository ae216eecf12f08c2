package tensorfile

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/nnc/nnc/compiler"
)

// IsFloat reports whether a type is one of the four floating-point types.
func IsFloat(dtype compiler.DType) bool { return strings.Contains(string(dtype), "float") }

// Convert returns t's values in another type. It rounds one float to another,
// and refuses any other change of value: an overflow, a fraction cut off, or an
// integer that the new type cannot hold exactly.
func Convert(t *compiler.Tensor, dtype compiler.DType) (*compiler.Tensor, error) {
	if t.DType() == dtype {
		return t, nil
	}
	converted, err := compiler.NewRawTensor(dtype, t.Shape(), nil)
	if err != nil {
		return nil, err
	}
	rounds := IsFloat(t.DType()) && IsFloat(dtype)
	for i := range t.Len() {
		value := t.Float(i)
		converted.SetFloat(i, value)
		kept := converted.Float(i) == value
		switch {
		case rounds:
			kept = math.IsInf(converted.Float(i), 0) == math.IsInf(value, 0)
		case math.Abs(value) < 1<<53 || IsFloat(t.DType()):
		case dtype == compiler.Int64 || dtype == compiler.Uint64: // too large to pass through a float64
			bits := binary.NativeEndian.Uint64(t.Bytes()[8*i:])
			binary.NativeEndian.PutUint64(converted.Bytes()[8*i:], bits)
			kept = bits <= math.MaxInt64
		default:
			kept = false
		}
		if !kept {
			return nil, fmt.Errorf("element %d is %v, which %s cannot hold", i, value, dtype)
		}
	}
	return converted, nil
}
