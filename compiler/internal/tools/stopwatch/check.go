package stopwatch

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// generateInputs gives integers the values 0 and 1, which suit indices and masks alike.
func generateInputs(plan bundle.Plan) (inputs []*tensor.Tensor, _ error) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, typ := range bundle.Types(plan.Inputs) {
		input, err := tensor.Allocate(typ)
		if err != nil {
			return nil, err
		}
		for i := range input.Count() {
			if input.DType.IsFloat() {
				input.SetFloat(i, random.NormFloat64())
			} else {
				input.SetInt(i, min(random.Int64N(4), 1))
			}
		}
		inputs = append(inputs, input)
	}
	for _, value := range plan.Values {
		copy(inputs[value.Input].Data, value.Data)
	}
	return inputs, nil
}

func check(manifest *bundle.Manifest, got, want []*tensor.Tensor) error {
	for i := range want {
		if wrong := disagreements(got[i], want[i]); wrong > 0 {
			return fmt.Errorf("wrong results: %d of the %d elements of output %q differ from the baseline's",
				wrong, want[i].Count(), manifest.Outputs[i].Name)
		}
	}
	return nil
}

// disagreements allows for the rounding that another order of sums brings: a thousandth of the largest
// element, and in integers, which may be ranks or rounded values, one element in fifty.
func disagreements(got, want *tensor.Tensor) (wrong int) {
	largest := 0.0
	for i := range want.Count() {
		if size := math.Abs(want.Float(i)); size > largest && !math.IsInf(size, 0) {
			largest = size
		}
	}
	tolerance := 1e-3*largest + 1e-6
	if want.DType.IsHalf() {
		tolerance *= 20
	}
	for i := range want.Count() {
		x, y := got.Float(i), want.Float(i)
		if x != y && !(math.Abs(x-y) <= tolerance) && (!math.IsNaN(x) || !math.IsNaN(y)) {
			wrong++
		}
	}
	if !want.DType.IsFloat() && wrong <= want.Count()/50 {
		return 0
	}
	return wrong
}
