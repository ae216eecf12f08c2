package stopwatch

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/room"
)

// Past this many, the pairs of a block say nothing new.
const mostPairs = 100

// timeBlock runs the two models on one runner, so they have the same arena, threads, inputs and outputs.
func timeBlock(request Request, number int) (pairs []Pair, err error) {
	defer room.Catch(&err)
	var folders [2]*bundle.Folder
	var programs [2]*native.Executable
	for _, side := range order(number) {
		if folders[side], err = bundle.Open(request.Folders[side]); err != nil {
			return nil, err
		}
		defer folders[side].Close()
		programs[side] = folders[side].Executable(0)
	}
	runner := native.NewRunner(folders[0].Library, request.Threads)
	defer runner.Close()
	plan := folders[0].Plans[0]
	inputs, outputs := generateInputs(plan), allocate(plan.Outputs)
	run := func(side int, outputs []*tensor.Tensor, times []time.Duration) error {
		return runner.Run(context.Background(), programs[side], inputs, outputs, native.Observer{Times: times})
	}
	if number == 0 {
		if err := check(run, folders[0].Manifest, outputs); err != nil {
			return nil, err
		}
	}
	var runs [2][][]time.Duration
	var lost [2][]time.Duration
	last := -1
	for began := time.Now(); len(pairs) < request.Pairs || len(pairs) < mostPairs && time.Since(began) < request.Duration; {
		var pair Pair
		for _, side := range order(number + len(pairs)) {
			// A timed run follows a run of the same model, so its weights are as cold as in real use and no colder.
			if side != last {
				if err := run(side, outputs, nil); err != nil {
					return nil, err
				}
			}
			if last = side; request.PerCall {
				pair[side] = make([]time.Duration, len(programs[side].Calls))
			}
			computed, start := threadTime(), time.Now()
			if err := run(side, outputs, pair[side]); err != nil {
				return nil, err
			}
			elapsed := time.Since(start)
			if computed = threadTime() - computed; !request.PerCall {
				pair[side] = []time.Duration{elapsed}
			}
			runs[side], lost[side] = append(runs[side], pair[side]), append(lost[side], elapsed-computed)
		}
		pairs = append(pairs, pair)
	}
	if request.Threads == 1 {
		discount(runs[0], lost[0])
		discount(runs[1], lost[1])
	}
	return pairs, nil
}

// order lets the sides take turns at going first.
func order(turn int) [2]int { return [2]int{turn % 2, 1 - turn%2} }

func allocate(types []bundle.Type) (tensors []*tensor.Tensor) {
	for _, typ := range types {
		tensors = append(tensors, tensor.New(typ.DType, typ.Shape))
	}
	return tensors
}

// generateInputs gives integers the values 0 and 1, which suit indices and masks alike.
func generateInputs(plan bundle.Plan) []*tensor.Tensor {
	inputs, random := allocate(plan.Inputs), rand.New(rand.NewPCG(1, 1))
	for _, input := range inputs {
		for i := range input.Count() {
			if input.DType.IsFloat() {
				input.SetFloat(i, random.NormFloat64())
			} else {
				input.SetInt(i, min(random.Int64N(4), 1))
			}
		}
	}
	for _, value := range plan.Values {
		copy(inputs[value.Input].Data, value.Data)
	}
	return inputs
}

// check runs the second model first, so that it cannot pass on what the first left in the arena.
func check(run func(int, []*tensor.Tensor, []time.Duration) error, manifest *bundle.Manifest, got []*tensor.Tensor) error {
	want := allocate(manifest.Plans[0].Outputs)
	if err := run(1, got, nil); err != nil {
		return err
	}
	if err := run(0, want, nil); err != nil {
		return err
	}
	for i := range want {
		if wrong := disagreements(got[i], want[i]); wrong > 0 {
			return fmt.Errorf("wrong results: %d of the %d elements of output %q differ from the baseline's", wrong, want[i].Count(), manifest.Outputs[i].Name)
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
		if x, y := got.Float(i), want.Float(i); x != y && !(math.Abs(x-y) <= tolerance) && (!math.IsNaN(x) || !math.IsNaN(y)) {
			wrong++
		}
	}
	if !want.DType.IsFloat() && wrong <= want.Count()/50 {
		return 0
	}
	return wrong
}
