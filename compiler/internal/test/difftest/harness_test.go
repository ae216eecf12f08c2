package difftest

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

var (
	compilerName = flag.String("cc", "", "the C compiler")
	targetName   = flag.String("target", "", "the instruction set; the default is this machine's")
	wide         = flag.Bool("wide", false, "with -target portable, use the vector width and register count of AVX-512")
	emulator     = flag.String("emulator", "", "a program that runs code for a foreign target, such as qemu-aarch64")
	sanitize     = flag.Bool("sanitize", true, "build with AddressSanitizer and UBSan, not with guard pages")
)

//go:embed testdata/harness.h
var harnessSource string

func toolchain(t *testing.T, isSanitized bool) *cc.Toolchain {
	config := cc.Config{Compiler: *compilerName, Headers: maps.Clone(crt.Headers())}
	config.Headers["harness.h"] = harnessSource
	if isSanitized {
		// UBSan's checks of pointers double the time to compile, and AddressSanitizer covers them.
		config.Flags = []string{
			"-O1", "-fsanitize=address,undefined", "-fno-sanitize=null,pointer-overflow,object-size",
			"-fno-sanitize-address-use-after-scope", "-fno-sanitize-recover=all", "-DHARNESS_SANITIZED",
		}
	}
	if *emulator != "" {
		config.Flags = append(config.Flags, "-static")
	}
	var err error
	config.Cache, err = cache.Open("")
	require.NoError(t, err)
	config.Target, err = target.Parse(*targetName)
	require.NoError(t, err)
	if *wide {
		config.Target.Lanes, config.Target.Registers = 16, 32
	}
	found, err := cc.Find(t.Context(), config)
	require.NoError(t, err)
	return found
}

// executable runs one program in a process of its own.
type executable struct {
	path    string
	program *instr.Program
}

// build links the kernels twice over: as they are, and for each call behind a wrapper that runs its tasks apart.
func build(t *testing.T, tools *cc.Toolchain, p *instr.Program) executable {
	var source, wrappers strings.Builder
	source.WriteString("#include \"harness.h\"\n" + crt.KernelTable(p.Kernels()))
	for i, call := range p.Calls() {
		fmt.Fprintf(&source, "APART(call%d, %s, %d)\n", i, call.Kernel.Name, call.Scratch)
		fmt.Fprintf(&wrappers, "call%d, ", i)
	}
	fmt.Fprintf(&source, "static nnc_kernel *const wrappers[] = {%s0};\n", &wrappers)
	source.WriteString("int main(int argc, char **argv) { return run_plan(argc > 1 ? wrappers : kernels); }\n")
	linked, err := tools.Program(t.Context(), source.String(), append(crt.Units(p.Kernels()), crt.Runtime()))
	require.NoError(t, err)
	return executable{linked.Path, p}
}

// The kinds of slot in harness.h.
const (
	slotTemporary = iota
	slotWeight
	slotInput
	slotOutput
)

// runPlanned runs the program as users do: in its arena, on a pool of threads.
func (e executable) runPlanned(t *testing.T, inputs []*tensor.Tensor, threads int) ([]*tensor.Tensor, error) {
	own := e.program.Buffers(instr.Weights)
	return e.run(t, crt.Encode(e.program, placement(threads, e.program.Kernels(), own)), own, inputs)
}

// runApart gives each buffer, and each range of tasks' scratch, its own allocation. The arena would hide an overrun.
func (e executable) runApart(t *testing.T, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	var wrappers []*instr.Kernel
	for i, call := range e.program.Calls() {
		defer func(kernel *instr.Kernel) { call.Kernel = kernel }(call.Kernel)
		call.Kernel = &instr.Kernel{Name: fmt.Sprint(i)}
		wrappers = append(wrappers, call.Kernel)
	}
	own := slices.Concat(e.program.Buffers(instr.Weights), e.program.Buffers(instr.Arena))
	return e.run(t, crt.Encode(e.program, placement(1, wrappers, own)), own, inputs, "apart")
}

func placement(threads int, kernels []*instr.Kernel, own []*instr.Buffer) crt.Placement {
	return crt.Placement{Threads: threads, Kernels: kernels, Buffer: func(b *instr.Buffer) (slot, offset int, ok bool) {
		slot = slices.Index(own, b)
		return slot, 0, slot >= 0
	}}
}

func (e executable) run(
	t *testing.T, table *crt.Table, own []*instr.Buffer, inputs []*tensor.Tensor, args ...string,
) ([]*tensor.Tensor, error) {
	var request, stderr bytes.Buffer
	put := func(words ...int) {
		for _, word := range words {
			request.Write(binary.NativeEndian.AppendUint64(nil, uint64(word)))
		}
	}
	put(table.Threads, 8*len(table.Words), 1+len(inputs)+len(e.program.Outputs)+len(own))
	require.NoError(t, binary.Write(&request, binary.NativeEndian, table.Words))
	put(slotTemporary, table.ArenaBytes)
	for _, input := range inputs {
		put(slotInput, len(input.Data))
		request.Write(input.Data)
	}
	for _, port := range e.program.Outputs {
		put(slotOutput, port.Bytes())
	}
	for _, buffer := range own {
		if buffer.Space == instr.Arena {
			put(slotTemporary, buffer.Size)
			continue
		}
		packed := tensor.New(tensor.Uint8, tensor.Shape{buffer.Size}).Data
		buffer.Weight.Pack(slices.Clip(packed))
		put(slotWeight, buffer.Size)
		request.Write(packed)
	}

	line := slices.Concat(strings.Fields(*emulator), []string{e.path}, args)
	cmd := exec.CommandContext(t.Context(), line[0], line[1:]...)
	cmd.Stdin, cmd.Stderr = &request, &stderr
	cmd.Env = append(os.Environ(), "ASAN_OPTIONS=detect_leaks=0:print_legend=0")
	reply, err := cmd.Output()
	if err != nil {
		report, _, _ := strings.Cut(stderr.String(), "Shadow bytes")
		return nil, fmt.Errorf("%w\n%s", err, report)
	}
	var outputs []*tensor.Tensor
	for _, port := range e.program.Outputs {
		output := tensor.New(port.DType, port.Shape)
		outputs, reply = append(outputs, output), reply[copy(output.Data, reply):]
	}
	return outputs, nil
}
