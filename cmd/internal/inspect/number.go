// Package inspect looks into training logs and policies, for `nnc log` and `nnc policy`.
package inspect

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"github.com/nnc/nnc/features"
)

// format prints a number with no more digits than its type holds.
func format(t features.Type, x float64) string {
	switch t {
	case features.Boolean:
		return strconv.FormatBool(x != 0)
	case features.Float32:
		return strconv.FormatFloat(x, 'g', -1, 32)
	case features.Float64:
		return strconv.FormatFloat(x, 'g', -1, 64)
	}
	return strconv.FormatFloat(x, 'f', 0, 64)
}

// jsonNumber quotes NaN and the infinities, which JSON lacks.
func jsonNumber(t features.Type, x float64) json.RawMessage {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return fmt.Appendf(nil, `"%v"`, x)
	}
	return json.RawMessage(format(t, x))
}

func jsonNumbers(t features.Type, values features.Values) []json.RawMessage {
	list := make([]json.RawMessage, len(values))
	for i, x := range values {
		list[i] = jsonNumber(t, x)
	}
	return list
}

// A Number is a float64 that JSON can always hold.
type Number float64

// MarshalJSON implements [json.Marshaler].
func (n Number) MarshalJSON() ([]byte, error) { return jsonNumber(features.Float64, float64(n)), nil }

func (n Number) String() string { return strconv.FormatFloat(float64(n), 'g', 6, 64) }
