package stages

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Trial looks for missing guards. Wherever inputs pass the guards of an open import, that must give what an import
// with their constant shapes gives, and fail where that fails.
type Trial struct {
	Model  frontend.Model
	IsOpen Openness
	Random *rand.Rand

	Served int // counts the runs that gave outputs, on a path that was taken for other inputs
}

// Around takes paths for inputs and for some that are like them, and tries each path on a number of others.
func (t *Trial) Around(ctx context.Context, inputs []*tensor.Tensor, paths, others int) error {
	start := inputs
	for range paths {
		var path *Path
		err := t.agree(ctx, start, func(ctx context.Context) ([]*tensor.Tensor, error) {
			taken, outputs, err := Take(ctx, t.Model, t.IsOpen, start...)
			if err == nil {
				path = taken
			}
			return outputs, err
		})
		if err != nil {
			return fmt.Errorf("imported for %v: %w", describe(start), err)
		}
		for i := 0; i < others && path != nil; i++ {
			other := t.vary([][]*tensor.Tensor{start, inputs}[i%2])
			if err := t.try(ctx, path, other); err != nil {
				return fmt.Errorf("imported for %v with the guards %q, run on %v: %w",
					describe(start), path.Guards(), describe(other), err)
			}
		}
		start = t.vary(inputs)
	}
	return nil
}

func (t *Trial) try(ctx context.Context, path *Path, inputs []*tensor.Tensor) error {
	return t.agree(ctx, inputs, func(ctx context.Context) ([]*tensor.Tensor, error) {
		outputs, err := path.Run(ctx, inputs...)
		if err == nil && describe(inputs) != describe(path.inputs) {
			t.Served++
		}
		return outputs, err
	})
}

// patience ends a run whose varied inputs make a loop endless. Such a run shows nothing.
const patience = 2 * time.Second

// agree compares a run with open extents to one with constants.
func (t *Trial) agree(
	ctx context.Context, inputs []*tensor.Tensor, runOpen func(context.Context) ([]*tensor.Tensor, error),
) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	got, openErr := runOpen(ctx)
	if errors.Is(openErr, ErrOffPath) {
		return nil
	}
	_, want, err := Take(ctx, t.Model, nil, inputs...)
	switch {
	case ctx.Err() != nil:
		return nil
	case errors.Is(openErr, ErrInvalid) || openErr != nil && err == nil:
		return fmt.Errorf("only the open import fails: %w", openErr)
	case err != nil && openErr == nil:
		return fmt.Errorf("only the constant import fails: %w", err)
	}
	return Compare(got, want, 1e-4, 1e-5)
}

// Compare is NumPy's assert_allclose for each tensor, with equal types and shapes, except that integers must be exact.
func Compare(got, want []*tensor.Tensor, relative, absolute float64) error {
	if !slices.EqualFunc(got, want, func(x, y *tensor.Tensor) bool { return x.Equal(y.Type) }) {
		return fmt.Errorf("the outputs are %v, not %v", describe(got), describe(want))
	}
	for k, t := range want {
		for i := range t.Count() {
			x, y := got[k].Float(i), t.Float(i)
			isNear := x == y || math.IsNaN(x) && math.IsNaN(y) ||
				!math.IsInf(y, 0) && math.Abs(x-y) <= absolute+relative*math.Abs(y)
			if t.DType.IsFloat() && !isNear || !t.DType.IsFloat() && got[k].Int(i) != t.Int(i) {
				return fmt.Errorf("element %d of output %d is %v, not %v", i, k, x, y)
			}
		}
	}
	return nil
}

// isList reports whether a tensor may hold sizes.
func isList(x *tensor.Tensor) bool {
	return (x.DType == tensor.Int64 || x.DType == tensor.Int32) && x.Rank() <= 1 && x.Count() <= 8
}

func describe(tensors []*tensor.Tensor) string {
	var parts []string
	for _, x := range tensors {
		if parts = append(parts, x.String()); isList(x) {
			parts[len(parts)-1] += fmt.Sprint("=", x.Ints())
		}
	}
	return fmt.Sprint(parts)
}

// vary changes some extents, and some numbers in lists. Those that are equal mostly change alike, or few inputs would
// fit together.
func (t *Trial) vary(inputs []*tensor.Tensor) (varied []*tensor.Tensor) {
	type group struct{ number, place int }
	r, changes := t.Random, map[group]int{}
	grouping, odds := r.IntN(3), 2+r.IntN(4)
	change := func(number, input, place int) int {
		key := group{number, []int{0, place, input<<8 + place}[grouping]}
		if _, isChosen := changes[key]; !isChosen {
			if changes[key] = number; r.IntN(odds) == 0 {
				changes[key] = []int{0, 1, 2, number - 1, number + 1, number + 1 + r.IntN(6), 2 * number}[r.IntN(7)]
			}
		}
		return changes[key]
	}
	for i, x := range inputs {
		shape, changesNumbers := slices.Clone(x.Shape), isList(x) && r.IntN(4) > 0
		for axis, extent := range shape {
			if t.IsOpen(i, axis) && !changesNumbers {
				shape[axis] = max(change(extent, i, axis-x.Rank()), 0)
			}
		}
		y := refilled(x, shape)
		for k := 0; changesNumbers && k < y.Count(); k++ {
			y.SetInt(k, int64(change(int(y.Int(k)), i, k-y.Count())))
		}
		varied = append(varied, y)
	}
	return varied
}

// refilled repeats or cuts x's elements to fill a shape.
func refilled(x *tensor.Tensor, shape tensor.Shape) *tensor.Tensor {
	y := tensor.New(x.DType, shape)
	for rest := y.Data; len(rest) > 0 && len(x.Data) > 0; {
		rest = rest[copy(rest, x.Data):]
	}
	return y
}

// Noise returns float32 numbers from 0 to 1, which are the same for each call.
func Noise(shape ...int) *tensor.Tensor {
	t, source := tensor.New(tensor.Float32, shape), rand.New(rand.NewPCG(1, uint64(len(shape))))
	for i := range t.Count() {
		t.SetFloat(i, source.Float64())
	}
	return t
}
