// Under the race detector a sync.Pool drops items at random, so there is no count to hold.
//go:build !race

package driver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func TestARunAllocatesOnlyItsOutputs(t *testing.T) {
	d := newDense()
	d.rows = frontend.Dim{Extent: 12}
	s, ctx := d.open(t, Config{Threads: 2}), t.Context()
	inputs, outputs := []*tensor.Tensor{randomTensor(12, width)}, []*tensor.Tensor{randomTensor(12, width)}
	var err error
	assert.Zero(t, testing.AllocsPerRun(100, func() { err = s.RunInto(ctx, inputs, outputs) }))
	require.NoError(t, err)
	assert.InDeltaSlice(t, d.product(inputs[0], 12), tensor.Elements[float32](outputs[0]), 1e-5)
	allocations := testing.AllocsPerRun(100, func() { _, err = s.Run(ctx, inputs) })
	assert.EqualValues(t, 3, allocations, "the list, the tensor and its data")
}
