package host

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nnc/nnc/compiler"
)

var double = Network{
	Path:   filepath.Join("..", "testdata", "double.onnx"),
	Shapes: compiler.Shapes{Dims: map[string]int{"n": 3}},
}

func vector(values ...float32) []*compiler.Tensor {
	x, _ := compiler.NewTensor([]int{len(values)}, values)
	return []*compiler.Tensor{x}
}

func TestFilesAndSavedFoldersAreServed(t *testing.T) {
	saved := double
	saved.Path = t.TempDir()
	model, err := compiler.Load(double.Path, compiler.Options{})
	require.NoError(t, err)
	_, err = model.Save(t.Context(), saved.Path, compiler.Shapes{Dims: map[string]int{"n": 8}}, double.Shapes)
	require.NoError(t, err)
	require.NoError(t, model.Close())

	m := start(t, Config{})
	for name, network := range map[string]Network{"file": double, "folder": saved} {
		placement, err := m.Add(t.Context(), name, network)
		require.NoError(t, err)
		assert.Equal(t, []int{3}, placement.Outputs[0].Shape)
		outputs, err := m.Run(t.Context(), Request{Network: name, Inputs: vector(1, 2, 3)})
		require.NoError(t, err)
		assert.Equal(t, vector(2, 4, 6), outputs)
	}
	_, err = start(t, Config{Devices: []Device{{Memory: 8}, {Memory: 8}}}).Add(t.Context(), "folder", saved)
	assert.ErrorIs(t, err, ErrNoRoom)
	assert.ErrorContains(t, err, "a saved folder cannot be cut")
}

func TestMistakesAreNamed(t *testing.T) {
	for want, config := range map[string]Config{
		"device 1: there is no core 5000 among": {Devices: []Device{{}, {Cores: []int{5000}}}},
		"device 0: there is no core -1 among":   {Devices: []Device{{Cores: []int{-1}}}},
		"is listed twice": {
			Devices: []Device{{Cores: []int{allowedCores(t)[0], allowedCores(t)[0]}}},
		},
		"its memory cannot be -1 bytes":         {Devices: []Device{{Memory: -1}}},
		"cannot write the trace missing/t.json": {Trace: "missing/t.json"},
		"the queue cannot hold -1 requests":     {Queue: -1},
	} {
		_, err := New(config)
		assert.ErrorContains(t, err, want)
	}

	m := start(t, Config{})
	for want, network := range map[string]Network{
		"no such file":        {Path: "missing.onnx"},
		`none is named "m"`:   {Path: double.Path, Shapes: compiler.Shapes{Dims: map[string]int{"m": 3}}},
		"not the interpreter": {Path: double.Path, Options: compiler.Options{Backend: "interpreter"}},
		"set Config.Trace":    {Path: double.Path, Options: compiler.Options{Trace: "trace.json"}},
		"record no profile": {
			Path: double.Path, Options: compiler.Options{Precision: compiler.Precision{Record: true}},
		},
		"no-such-compiler":         {Path: double.Path, Options: compiler.Options{CC: "no-such-compiler"}},
		"cannot put 2 copies on s": {Path: double.Path, Copies: 2},
	} {
		_, err := m.Add(t.Context(), "double", network)
		assert.ErrorContains(t, err, want)
	}
	_, err := m.Add(t.Context(), "double", double)
	require.NoError(t, err, "a failure leaves the name free")
	_, err = m.Add(t.Context(), "double", double)
	assert.EqualError(t, err, `there is a network named "double" already`)

	for want, request := range map[string]Request{
		`no such network: "triple"`:                  {Network: "triple"},
		`network "double": it takes 1 inputs, not 0`: {Network: "double"},
		`input "x" is nil`: {
			Network: "double", Inputs: []*compiler.Tensor{nil},
		},
		`input "x" is float32[2], but the network was added for float32[3]`: {Network: "double", Inputs: vector(1, 2)},
	} {
		_, err := m.Submit(t.Context(), request)
		assert.ErrorContains(t, err, want)
	}
	assert.ErrorIs(t, m.Remove("triple"), ErrUnknownNetwork)
}

func TestMemoryIsChargedAndGivenBack(t *testing.T) {
	m := start(t, Config{Devices: []Device{{Memory: layerBytes * 3 / 2}, {Memory: layerBytes * 7 / 4}}})
	part := mustAdd(t, m, "a", rotation(1, 1)).Copies[0][0]
	assert.Equal(t, 1, part.Device, "the roomiest")
	assert.InDelta(t, layerBytes+4096, part.Memory, 4096)
	assert.Equal(t, 0, mustAdd(t, m, "b", rotation(1, 1)).Copies[0][0].Device)

	_, err := addGraph(t.Context(), m, "c", 1, rotation(1, 1))
	require.ErrorIs(t, err, ErrNoRoom)
	assert.ErrorContains(t, err,
		fmt.Sprintf(`it needs %d bytes whole, and cut into parts it has no room from node "layer" on`, part.Memory))
	require.NoError(t, m.Remove("b"))
	_, err = addGraph(t.Context(), m, "c", 2, rotation(1, 1))
	require.ErrorIs(t, err, ErrNoRoom, "only one copy fits")
	assert.Equal(t, 0, mustAdd(t, m, "c", rotation(1, 1)).Copies[0][0].Device, "and that one was taken back")
}

func TestRemoveAndCloseServeWhatWasAccepted(t *testing.T) {
	m := start(t, Config{})
	mustAdd(t, m, "endless", endless())
	mustAdd(t, m, "a", rotation(1, 1))
	mustAdd(t, m, "b", rotation(1, 2))
	release := occupy(t, m)
	a, b := submit(t.Context(), t, m, "a", 1), submit(t.Context(), t, m, "b", 2)
	ended := make(chan error, 3)

	go func() { ended <- m.Remove("a") }()
	await(t, m, func() bool { return m.networks["a"] == nil })
	_, err := m.Submit(t.Context(), Request{Network: "a", Inputs: row(0)})
	assert.ErrorIs(t, err, ErrUnknownNetwork)

	opening := make(chan struct{})
	go func() {
		_, err := m.add(t.Context(), "slow", 1, func(ctx context.Context) (blueprint, error) {
			close(opening)
			<-ctx.Done()
			return nil, ctx.Err()
		})
		ended <- err
	}()
	<-opening
	go func() { ended <- m.Close() }()
	assert.ErrorIs(t, <-ended, ErrClosed, "the Add is ended, while the others wait")
	_, err = m.Submit(t.Context(), Request{Network: "b", Inputs: row(0)})
	assert.ErrorIs(t, err, ErrClosed)

	release()
	assert.NoError(t, <-ended)
	assert.NoError(t, <-ended)
	assert.True(t, isRotated((<-a).Outputs, 1, 1, 1))
	assert.True(t, isRotated((<-b).Outputs, 2, 1, 2))
}

func allowedCores(t *testing.T) []int {
	_, allowed, err := pinnable(nil)
	require.NoError(t, err)
	return listCores(allowed)
}

func threadsOn(t *testing.T, cores []int) (count int) {
	wanted, _, err := pinnable(cores)
	require.NoError(t, err)
	tasks, err := os.ReadDir("/proc/self/task")
	require.NoError(t, err)
	for _, task := range tasks {
		var set unix.CPUSet
		if id, _ := strconv.Atoi(task.Name()); unix.SchedGetaffinity(id, &set) == nil && set == wanted {
			count++
		}
	}
	return count
}

func TestADevicesThreadAndNoOtherIsPinned(t *testing.T) {
	cores := allowedCores(t)[1:]
	if len(cores) == 0 {
		t.Skip("pinning shows only with two cores or more")
	}
	cores = cores[:1]
	m := start(t, Config{Devices: []Device{{Cores: cores}}})
	mustAdd(t, m, "a", rotation(1, 1))
	require.NoError(t, (<-submit(t.Context(), t, m, "a", 0)).Err)
	assert.Equal(t, len(cores), threadsOn(t, cores))
	require.NoError(t, m.Close())
	assert.Zero(t, threadsOn(t, cores))
}

func TestProvisioningAndRequestsShowInTheTraceByDevice(t *testing.T) {
	core := allowedCores(t)[:1]
	m := start(t, Config{
		Devices: []Device{{core, layerBytes * 3 / 2}, {core, layerBytes * 3 / 2}},
		Trace:   filepath.Join(t.TempDir(), "trace.json"),
	})
	mustAdd(t, m, "a", rotation(2, 1))
	submit(t.Context(), t, m, "a", 0)
	events, processes := readTrace(t, m), map[int]string{}
	for _, e := range events {
		if e.Name == "process_name" {
			processes[e.Pid] = e.Args.Name
		}
	}
	var shown []string
	for _, e := range events {
		shown = append(shown, fmt.Sprintf("%s|%s|%s", processes[e.Pid], e.Cat, e.Name))
	}
	assert.Subset(t, shown, []string{"|provision|add a", "|provision|place a"})
	for index := range 2 {
		device, label := fmt.Sprintf("device %d, cores %v|", index, core), fmt.Sprintf("a, part %d of 2", index+1)
		assert.Subset(t, shown, []string{
			device + "provision|load " + label, device + "provision|pack weights", device + "request|" + label,
			device + "kernel|layer", device + "provision|unload " + label,
		})
	}
}
