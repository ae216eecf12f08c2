// Package wasm runs a model that is compiled for WebAssembly in this process, under wazero.
package wasm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/units"
)

// Instance serves one run at a time.
type Instance struct {
	model          *bundle.WasmModel
	runtime        wazero.Runtime
	module         api.Module
	weights, arena uint64
}

// record is an nnc_tensor.
type record struct{ DType, Rank, Dims, Data, Bytes uint32 }

const recordBytes = 20

// Open compiles the module for this machine, and checks the weights.
func Open(ctx context.Context, model *bundle.WasmModel) (_ *Instance, err error) {
	in := &Instance{model: model, runtime: wazero.NewRuntime(ctx)}
	defer func() {
		if err != nil {
			err = errors.Join(err, in.Close())
		}
	}()
	entropy := func(_ context.Context, m api.Module, address, bytes uint32) uint32 {
		data, _ := m.Memory().Read(address, bytes)
		_, _ = rand.Read(data) // it never fails
		return 0
	}
	_, err = in.runtime.NewHostModuleBuilder(
		"nnc",
	).NewFunctionBuilder().WithFunc(
		entropy,
	).Export(
		"getentropy",
	).Instantiate(
		ctx,
	)
	if err != nil {
		return nil, err
	}
	in.module, err = in.runtime.InstantiateWithConfig(
		ctx,
		model.Code,
		wazero.NewModuleConfig().WithStartFunctions("_initialize"),
	)
	if err != nil {
		return nil, err
	}
	if in.weights, err = in.copyIn(ctx, model.Weights); err != nil {
		return nil, err
	}
	if in.arena, err = in.copyIn(ctx, make([]byte, 8)); err != nil {
		return nil, err
	}
	status, err := in.call(ctx, "model_check_weights", in.weights)
	if err == nil && status != 0 {
		err = in.failure(ctx, status)
	}
	return in, err
}

func (in *Instance) call(ctx context.Context, name string, args ...uint64) (uint64, error) {
	results, err := in.module.ExportedFunction(name).Call(ctx, args...)
	return uint64(uint32(append(results, 0)[0])), err
}

func (in *Instance) bytesAt(address, count uint32) []byte {
	data, _ := in.module.Memory().Read(address, count) // the module gave both
	return data
}

func (in *Instance) copyIn(ctx context.Context, data []byte) (uint64, error) {
	size := instr.Align(len(data) + 1)
	address, err := in.call(ctx, "aligned_alloc", instr.Alignment, uint64(min(size, math.MaxUint32)))
	if err == nil && (address == 0 || !in.module.Memory().Write(uint32(address), data)) {
		err = fmt.Errorf("WebAssembly has no room for %s more", units.Bytes(size))
	}
	return address, err
}

func (in *Instance) failure(ctx context.Context, status uint64) error {
	const longest = 200
	address, err := in.call(ctx, "model_status_text", status)
	text, _, _ := bytes.Cut(in.bytesAt(uint32(address), longest), []byte{0})
	return cmp.Or(err, errors.New(string(text)))
}

// Run computes new outputs.
func (in *Instance) Run(ctx context.Context, inputs []*tensor.Tensor) (outputs []*tensor.Tensor, err error) {
	var blocks []uint64
	defer func() {
		for _, address := range blocks {
			_, freeErr := in.call(ctx, "free", address)
			err = cmp.Or(err, freeErr)
		}
	}()
	place := func(value any) uint32 {
		data, isBytes := value.([]byte)
		if !isBytes {
			data, _ = binary.Append(nil, binary.LittleEndian, value) // its size is fixed
		}
		address, copyErr := in.copyIn(ctx, data)
		blocks, err = append(blocks, address), cmp.Or(err, copyErr)
		return uint32(address)
	}
	given, results := make([]record, len(inputs)), make([]record, len(in.model.Outputs))
	var types []tensor.Type
	for i, x := range inputs {
		dims := make([]int64, x.Rank())
		for axis, extent := range x.Shape {
			dims[axis] = int64(extent)
		}
		given[i] = record{uint32(x.DType.Code()), uint32(x.Rank()), place(dims), place(x.Data), uint32(len(x.Data))}
		types = append(types, x.Type)
	}
	first, second := place(given), place(results)
	if err != nil {
		return nil, err
	}
	const noPlan = 1
	switch status, err := in.call(ctx, "model_run_growing", in.weights, in.arena, 0, uint64(first), uint64(second)); {
	case err != nil:
		return nil, err
	case status == noPlan:
		return nil, in.model.Refusal(types, false)
	case status != 0:
		return nil, in.failure(ctx, status)
	}
	if _, err := binary.Decode(
		in.bytesAt(second, uint32(recordBytes*len(results))),
		binary.LittleEndian,
		results,
	); err != nil {
		return nil, err
	}
	for i, r := range results {
		shape := tensor.Shape{}
		for extent := range slices.Chunk(in.bytesAt(r.Dims, 8*r.Rank), 8) {
			shape = append(shape, int(binary.LittleEndian.Uint64(extent)))
		}
		y := tensor.New(in.model.Outputs[i].DType, shape)
		copy(y.Data, in.bytesAt(r.Data, r.Bytes))
		outputs, blocks = append(outputs, y), append(blocks, uint64(r.Data))
	}
	return outputs, nil
}

// ResetState forgets what earlier runs have left.
func (in *Instance) ResetState() {
	_, _ = in.call(context.Background(), "model_reset_state") // it only clears memory
}

// Close frees the module's code and memory.
func (in *Instance) Close() error { return in.runtime.Close(context.Background()) }
