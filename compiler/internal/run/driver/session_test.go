package driver

import (
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func newest(s *Session) *stage {
	s.stages.mu.Lock()
	defer s.stages.mu.Unlock()
	return s.stages.recent.Front().Value.(*stage)
}

func TestLaterShapesNeedNoCompilerAndNoMoreWeights(t *testing.T) {
	d := newDense()
	s := d.open(t, Config{Threads: 2})
	d.check(t.Context(), t, s, 12)
	first := newest(s)
	assert.False(t, first.Shared)

	kernels := len(s.planner.shared)
	for _, rows := range []int{40, 7, 2, 300} {
		d.check(t.Context(), t, s, rows)
		assert.True(t, newest(s).Shared)
		assert.Equal(t, first.Segments, newest(s).Segments)
	}
	assert.Len(t, s.planner.shared, kernels, "the first plan brought every shared kernel")

	imports := d.imports.Load()
	d.check(t.Context(), t, s, 7)
	assert.Equal(t, imports, d.imports.Load(), "a shape is planned once")
}

func TestAHotShapeIsSpecialised(t *testing.T) {
	d := newDense()
	s := d.open(t, Config{Threads: 1})
	d.check(t.Context(), t, s, 12)
	d.check(t.Context(), t, s, 8)
	newest(s).spent = hotTime
	for range hotRuns - 1 {
		require.True(t, newest(s).Shared)
		d.check(t.Context(), t, s, 8)
	}
	s.stages.background.Wait()
	d.check(t.Context(), t, s, 8)
	assert.False(t, newest(s).Shared)
	assert.Equal(t, 2, s.stages.recent.Len())
}

func TestGrowingShapesAreForeseen(t *testing.T) {
	d := newDense()
	s := d.open(t, Config{Threads: 1})
	for _, rows := range []int{12, 13, 14, 15} {
		d.check(t.Context(), t, s, rows)
	}
	guess := s.planner.foresight.pending[0]
	<-guess.done
	d.check(t.Context(), t, s, 16)
	assert.Equal(t, guess.draft.lowered.Outputs[0].Type, newest(s).Outputs[0])
	d.check(t.Context(), t, s, 5) // not what was foreseen
	assert.Empty(t, s.planner.foresight.pending)
}

func TestPlansAreBoundedUnderConcurrentRuns(t *testing.T) {
	d := newDense()
	s := d.open(t, Config{Threads: 2})
	s.stages.budget = 3 * planOverhead
	d.check(t.Context(), t, s, 12)
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i := range 25 {
				d.check(t.Context(), t, s, 2+(caller+i*i)%13)
			}
		})
	}
	callers.Wait()
	assert.LessOrEqual(t, s.stages.recent.Len(), 3)
	assert.LessOrEqual(t, len(s.stages.loader.(*compilingLoader).segments), 3)
}

func TestStagesAreChosenByContents(t *testing.T) {
	for _, backend := range backends {
		d := newDense()
		d.keeps = true
		s := d.open(t, Config{Threads: 1, Backend: backend})
		for _, keep := range []int{12, 5, 12, 9, 5} {
			d.check(t.Context(), t, s, 12, keep)
		}
		assert.Equal(t, 4, s.stages.recent.Len(), "the stage that asks, and one for each answer")
	}
}

func TestAFixedModelIsPutAwayAndRunsWithoutAllocating(t *testing.T) {
	d := newDense()
	d.rows = frontend.Dim{Extent: 12}
	s := d.open(t, Config{Threads: 2})
	d.check(t.Context(), t, s, 12)
	assert.EqualValues(t, 1, d.closes.Load())

	ctx := t.Context()
	inputs, outputs := []*tensor.Tensor{randomTensor(12, width)}, []*tensor.Tensor{randomTensor(12, width)}
	var err error
	assert.Zero(t, testing.AllocsPerRun(100, func() { err = s.RunInto(ctx, inputs, outputs) }))
	require.NoError(t, err)
	assert.InDeltaSlice(t, d.product(inputs[0], 12), tensor.Elements[float32](outputs[0]), 1e-5)
	allocations := testing.AllocsPerRun(100, func() { _, err = s.Run(ctx, inputs) })
	assert.EqualValues(t, 3, allocations, "the list, the tensor and its data")

	_, err = s.Save(ctx, filepath.Join(t.TempDir(), "out"), nil)
	assert.NoError(t, err, "it is read again")
}

func TestWrongTensorsAreNamed(t *testing.T) {
	s := newDense().open(t, Config{Backend: Interpreter})
	x := randomTensor(3, width)
	for want, inputs := range map[string][]*tensor.Tensor{
		`the model takes the inputs ["x"], but got 2`:                      {x, x},
		`input "x" is nil`:                                                 {nil},
		`input "x" is float32[3,5], but the model takes float32[rows,32]`:  {randomTensor(3, 5)},
		`input "x" is float32[32], but the model takes float32[rows,32]`:   {randomTensor(width)},
		`input "x" is float64[3,32], but the model takes float32[rows,32]`: {tensor.New(tensor.Float64, x.Shape)},
	} {
		_, err := s.Run(t.Context(), inputs)
		assert.EqualError(t, err, want)
	}
	inputs := []*tensor.Tensor{x}
	assert.ErrorContains(t, s.RunInto(t.Context(), inputs, inputs), `output "y" shares memory`)
	assert.ErrorContains(t, s.RunInto(t.Context(), inputs, []*tensor.Tensor{randomTensor(4, width)}),
		`output "y" needs a tensor of float32[3,32]`)
	require.NoError(t, s.Close())
	_, err := s.Run(t.Context(), inputs)
	assert.ErrorIs(t, err, errClosed)
}

func TestSettle(t *testing.T) {
	open := func(name string) frontend.Dim { return frontend.Dim{Extent: -1, Name: name} }
	ports := []frontend.Port{
		{Name: "ids", DType: tensor.Int64, Dims: []frontend.Dim{open("batch"), open("length")}},
		{Name: "state", DType: tensor.Float32, Dims: []frontend.Dim{open("length"), open("batch"), {Extent: 4}}},
	}
	examples := map[string]*tensor.Tensor{"state": randomTensor(5, 3, 4)}
	for want, shapes := range map[string]Shapes{
		"int64[1,7] float32[7,1,4]":                 {Dims: map[string]int{"length": 7}},
		"int64[2,9] float32[9,2,4]":                 {Inputs: map[string][]int{"ids": {2, 9}}},
		"int64[3,5] float32[5,3,4]":                 {Values: examples},
		"int64[1,1] float32[1,1,4]":                 {},
		`none is named "idz"; did you mean "ids"?`:  {Inputs: map[string][]int{"idz": {1, 1}}},
		`named "lenght"; did you mean "length"?`:    {Dims: map[string]int{"lenght": 1}},
		"the model takes float32[length,batch,4]":   {Inputs: map[string][]int{"state": {1, 1, 5}}},
		`input "ids": int64[1,-2] has a negative e`: {Dims: map[string]int{"length": -2}},
	} {
		if types, err := shapes.Settle(ports); err != nil {
			assert.ErrorContains(t, err, want)
		} else {
			assert.Equal(t, want, types[0].String()+" "+types[1].String())
		}
	}
	_, err := Shapes{}.Settle(ports[:1])
	assert.ErrorContains(t, err, "-dim length=N")
}

func TestATraceCoversCompilingAndRunning(t *testing.T) {
	d, recorder, path := newDense(), trace.New(), filepath.Join(t.TempDir(), "trace.json")
	d.node = "</script> \"é\"\n*/"
	d.check(t.Context(), t, d.open(t, Config{Threads: 1, Trace: recorder}), 12)
	require.NoError(t, recorder.WriteFile(path))

	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var file struct{ TraceEvents []struct{ Name, Cat string } }
	require.NoError(t, json.Unmarshal(data, &file))
	var events []string
	for _, event := range file.TraceEvents {
		events = append(events, event.Cat+": "+event.Name)
	}
	assert.Subset(t, events, []string{
		"compile: load", "pass: fuse", "decision: schedule", "compile: build C", "provision: pack weights",
		"kernel: " + d.node,
	})
}
