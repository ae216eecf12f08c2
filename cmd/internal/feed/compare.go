package feed

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
)

// DefaultTolerance is the difference allowed in a float output, as a share of its largest element.
const DefaultTolerance = 1e-3

const absoluteTolerance = 1e-6

// Compare returns the largest difference as a share of want's largest finite element, and an error if got is wrong.
// Integers, infinities and NaNs must match exactly.
func Compare(got, want *compiler.Tensor, tolerance float64) (float64, error) {
	if got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) {
		return 0, fmt.Errorf("it is %v, not %v", got, want)
	}
	wrong := func(i int) error { return fmt.Errorf("element %d is %.7g, not %.7g", i, got.Float(i), want.Float(i)) }
	var largest, worst float64
	worstAt, size, isFloat := 0, want.DType().Size(), tensorfile.IsFloat(want.DType())
	for i := range want.Len() {
		x, y := got.Float(i), want.Float(i)
		switch difference := math.Abs(x - y); {
		case !isFloat:
			if !bytes.Equal(got.Bytes()[i*size:][:size], want.Bytes()[i*size:][:size]) {
				return 0, wrong(i)
			}
		case math.IsNaN(x) && math.IsNaN(y) || math.IsInf(y, 0) && x == y:
		case math.IsNaN(difference) || math.IsInf(difference, 0):
			return 0, wrong(i)
		default:
			largest = max(largest, math.Abs(y))
			if difference > worst {
				worst, worstAt = difference, i
			}
		}
	}
	share := worst / max(largest, absoluteTolerance)
	if worst > tolerance*largest+absoluteTolerance {
		return share, fmt.Errorf("%w: off by %.2g of the largest element", wrong(worstAt), share)
	}
	return share, nil
}
