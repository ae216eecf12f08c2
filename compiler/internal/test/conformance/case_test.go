package conformance

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/internal/front/onnx"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// The tolerances of ONNX's own runner.
const (
	relativeTolerance = 1e-3
	absoluteTolerance = 1e-7
	bfloat16Tolerance = 1.0 / 64 // relative
)

func load(file, backend string) (*compiler.Model, error) {
	// Fresh draws would now and then equal a case's ten stored ones, and so pass a case that is listed as failing.
	return compiler.Load(file, compiler.Options{Backend: backend, Threads: 1, FixedDraws: true})
}

// runCase says why the model in a folder does not give the stored outputs for each of its data sets.
func runCase(ctx context.Context, dir, backend string) (err error) {
	model, err := load(filepath.Join(dir, "model.onnx"), backend)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, model.Close()) }()
	return runDataSets(ctx, model, dir)
}

func runDataSets(ctx context.Context, model *compiler.Model, dir string) error {
	sets, err := filepath.Glob(filepath.Join(dir, "test_data_set_*"))
	if len(sets) == 0 {
		return errors.Join(errors.New("the case has no data"), err)
	}
	for _, set := range sets {
		inputs, errInputs := readTensors(set, "input")
		want, errOutputs := readTensors(set, "output")
		if err := errors.Join(errInputs, errOutputs); err != nil {
			return err
		}
		got, err := model.Run(ctx, inputs...)
		if err != nil {
			return err
		}
		if len(got) != len(want) {
			return fmt.Errorf("there are %d outputs, not %d", len(got), len(want))
		}
		for i := range got {
			if err := compare(got[i], want[i]); err != nil {
				return fmt.Errorf("output %d differs: %w", i, err)
			}
		}
	}
	return nil
}

func readTensors(dir, role string) ([]*compiler.Tensor, error) {
	var list []*compiler.Tensor
	for {
		data, err := os.ReadFile(filepath.Join(dir, fmt.Sprintf("%s_%d.pb", role, len(list))))
		if errors.Is(err, os.ErrNotExist) {
			return list, nil
		}
		if err != nil {
			return nil, err
		}
		_, decoded, err := onnx.DecodeTensor(data)
		if err != nil {
			return nil, err
		}
		t, err := compiler.NewRawTensor(compiler.DType(decoded.DType.String()), decoded.Shape, decoded.Data)
		if err != nil {
			return nil, err
		}
		list = append(list, t)
	}
}

// compare is NumPy's assert_allclose with equal types and shapes, except that integers must be exact.
func compare(got, want *compiler.Tensor) error {
	if got.String() != want.String() {
		return fmt.Errorf("it is %v, not %v", got, want)
	}
	dtype, _ := tensor.ParseDType(string(want.DType()))
	relative := relativeTolerance
	if dtype == tensor.BFloat16 {
		relative = bfloat16Tolerance
	}
	for i := range want.Len() {
		x, y, size := got.Float(i), want.Float(i), dtype.Size()
		sameBytes := slices.Equal(got.Bytes()[i*size:][:size], want.Bytes()[i*size:][:size])
		same := sameBytes || math.IsNaN(x) && math.IsNaN(y)
		near := dtype.IsFloat() && !math.IsInf(y, 0) && math.Abs(x-y) <= absoluteTolerance+relative*math.Abs(y)
		if !same && !near {
			return fmt.Errorf("element %d is %v, not %v", i, x, y)
		}
	}
	return nil
}

func TestCompare(t *testing.T) {
	matches := func(dtype compiler.DType, got, want float64) bool {
		x, _ := compiler.NewRawTensor(dtype, nil, nil)
		y, _ := compiler.NewRawTensor(dtype, nil, nil)
		x.SetFloat(0, got)
		y.SetFloat(0, want)
		return compare(x, y) == nil
	}
	assert.True(t, matches(compiler.Float32, 1.0009, 1))
	assert.True(t, matches(compiler.Float32, math.NaN(), math.NaN()))
	assert.True(t, matches(compiler.Float32, math.Inf(1), math.Inf(1)))
	assert.False(t, matches(compiler.Float32, 1.0011, 1))
	assert.False(t, matches(compiler.Float32, 2e-7, 0))
	assert.False(t, matches(compiler.Float32, math.NaN(), 1))
	assert.False(t, matches(compiler.Float32, 1, math.Inf(1)))
	assert.False(t, matches(compiler.Int64, 100001, 100000))
}
