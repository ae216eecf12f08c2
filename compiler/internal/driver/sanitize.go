package driver

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"

	"github.com/nnc/nnc/compiler/internal/crt"
	"github.com/nnc/nnc/compiler/internal/instr"
	"github.com/nnc/nnc/compiler/internal/tensor"
)

//go:embed c/sanitized.c
var sanitizedMain string

// RunSanitized runs a program in a child process, under AddressSanitizer and UBSan. Every buffer, and the
// scratch, is a heap block of its exact size that starts full of NaNs, so that a kernel cannot stray unnoticed.
// The error holds the sanitizer's report.
func (c *Compiler) RunSanitized(ctx context.Context, p *instr.Program, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	toolchain, err := c.findToolchain(ctx, "-O1", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
	if err != nil {
		return nil, err
	}
	kernels := p.Kernels()
	entry := "#include \"nnc_runtime.h\"\n" + crt.KernelTable(kernels) + sanitizedMain
	built, err := toolchain.Program(ctx, entry, append(crt.Units(kernels), crt.Runtime()))
	if err != nil {
		return nil, err
	}
	var report bytes.Buffer
	cmd := exec.CommandContext(ctx, built.Path)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(sanitizedInput(p, kernels, inputs)), &report
	cmd.Env = append(os.Environ(), "ASAN_OPTIONS=detect_leaks=0")
	data, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("the sanitized program failed: %w\n%s", err, &report)
	}
	outputs := make([]*tensor.Tensor, len(p.Outputs))
	for i, port := range p.Outputs {
		outputs[i] = tensor.New(port.DType, port.Shape)
		data = data[copy(outputs[i].Data, data):]
	}
	return outputs, nil
}

// sanitizedInput writes the blocks that c/sanitized.c reads.
func sanitizedInput(p *instr.Program, kernels []*instr.Kernel, inputs []*tensor.Tensor) []byte {
	own := append(p.Buffers(instr.Weights), p.Buffers(instr.Arena)...)
	slots := map[*instr.Buffer]int{}
	for i, b := range own {
		slots[b] = i
	}
	// With the buffers elsewhere, the arena holds only the scratch.
	apart := *p
	apart.ArenaSize = 0
	table := crt.Encode(&apart, crt.Placement{Threads: 1, Kernels: kernels, Buffer: func(b *instr.Buffer) (int, int, bool) { return slots[b], 0, true }})

	var data []byte
	number := func(n int) { data = binary.NativeEndian.AppendUint64(data, uint64(n)) }
	block := func(size int, contents []byte) {
		number(size)
		number(len(contents))
		data = append(data, contents...)
	}
	number(len(inputs))
	number(len(p.Outputs))
	number(len(own))
	block(8*len(table.Words), tensor.Of(tensor.Shape{len(table.Words)}, table.Words).Data)
	block(table.ArenaBytes, nil)
	for _, t := range inputs {
		block(len(t.Data), t.Data)
	}
	for _, port := range p.Outputs {
		block(port.Bytes(), nil)
	}
	for _, b := range own {
		var contents []byte
		if b.Space == instr.Weights {
			contents = tensor.New(tensor.Uint8, tensor.Shape{b.Size}).Data
			b.Weight.Pack(contents)
		}
		block(b.Size, contents)
	}
	return data
}
