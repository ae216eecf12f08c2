package driver

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func engineOf(s *Session) *compilingEngine { return s.engine.(*compilingEngine) }

func plansOf(s *Session) []*Plan { return engineOf(s).catalog.List() }

func TestOnePlanServesEveryShape(t *testing.T) {
	d := newDense()
	s := d.open(t, Config{Threads: 2})
	for _, rows := range []int{12, 40, 7, 2, 300, 1, 0, 5000} {
		d.check(t.Context(), t, s, rows)
	}
	assert.EqualValues(t, 1, d.imports.Load())
	assert.Len(t, plansOf(s), 1)
}

func TestAHotShapeIsBakedWithTheSameWeights(t *testing.T) {
	d := newDense()
	s := d.open(t, Config{Threads: 1})
	d.check(t.Context(), t, s, 12)
	inputs := []*tensor.Tensor{randomTensor(3000, width)}
	for len(plansOf(s)) == 1 { // the runtime counts the time that it has spent
		_, err := s.Run(t.Context(), inputs)
		require.NoError(t, err)
		engineOf(s).background.Wait()
	}
	baked, general := plansOf(s)[0], plansOf(s)[1]
	assert.Equal(t, []tensor.Type{inputs[0].Type}, baked.Request.Inputs)
	assert.Zero(t, baked.openness)
	assert.Equal(t, general.Segments, baked.Segments)
	d.check(t.Context(), t, s, 3000)
	d.check(t.Context(), t, s, 9)
}

func TestEachFurtherShapeMustBeHotForLonger(t *testing.T) {
	c := NewCatalog(nil)
	var waits []int
	for rows := range 3 {
		run, calls := native.Progress{Inputs: []tensor.Type{{DType: tensor.Float32, Shape: tensor.Shape{rows}}}}, 1
		for !c.IsDue(run) {
			calls++
		}
		waits = append(waits, calls)
	}
	assert.Equal(t, []int{1, 4, 9}, waits)
}

func TestEndlessPlansShareKernelsAndAreBounded(t *testing.T) {
	d := newDense()
	d.isRigid = true
	s := d.open(t, Config{Threads: 2})
	engineOf(s).catalog.budget = 3 * planOverhead
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i := range 25 {
				d.check(t.Context(), t, s, 2+(caller+i*i)%13)
				runtime.GC() // which unloads the plans that were dropped
			}
		})
	}
	callers.Wait()
	assert.LessOrEqual(t, len(plansOf(s)), 3)
	assert.True(t, plansOf(s)[len(plansOf(s))-1].Shared)
}

func TestSizesThatDataDecidesAreOpen(t *testing.T) {
	for _, backend := range backends {
		d := newDense()
		d.keeps = true
		s := d.open(t, Config{Threads: 1, Backend: backend})
		for _, rows := range [][2]int{{12, 7}, {12, 5}, {30, 30}, {9, 1}, {2, 0}} {
			d.check(t.Context(), t, s, rows[0], rows[1])
		}
		_, err := s.Run(t.Context(), []*tensor.Tensor{randomTensor(4, width), tensor.Scalar(tensor.Int64, 5)})
		assert.ErrorContains(t, err, "there are not so many rows")
		if backend == CPU {
			assert.Len(t, plansOf(s), 2, "the stage that asks, and one for every answer")
		}
	}
}

func TestAFixedModelIsPutAway(t *testing.T) {
	d := newDense()
	d.rows = frontend.Dim{Extent: 12}
	s := d.open(t, Config{Threads: 2})
	d.check(t.Context(), t, s, 12)
	assert.EqualValues(t, 1, d.closes.Load())

	_, err := s.Save(t.Context(), filepath.Join(t.TempDir(), "out"), nil)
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

	mask := frontend.Port{Name: "mask", DType: tensor.Bool, Dims: []frontend.Dim{open("batch + length")}}
	types, err := Shapes{Dims: map[string]int{"length": 7}}.Settle(append(ports, mask))
	require.NoError(t, err)
	assert.Equal(t, "bool[8]", types[2].String())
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
