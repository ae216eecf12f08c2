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
	"github.com/nnc/nnc/compiler/internal/ir/sym"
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

// executable runs one program in a process of its own, at any values of its symbols.
type executable struct {
	path           string
	program        *instr.Program
	planned, apart plan
}

// plan is a program as the runtime reads it.
type plan struct {
	*crt.Plan
	own []*instr.Buffer // each has a segment to itself
}

// build links the kernels twice over: as they are, and for each call behind a wrapper that runs its tasks apart.
// The scope is nil if the program has no symbols.
func build(t *testing.T, tools *cc.Toolchain, p *instr.Program, scope *sym.Scope, threads int) executable {
	var source, wrappers strings.Builder
	source.WriteString("#include \"harness.h\"\n" + crt.KernelTable(p.Kernels()))
	for i, call := range p.Calls() {
		fmt.Fprintf(&source, "APART(call%d, %s, %[1]d)\n", i, call.Kernel.Name)
		fmt.Fprintf(&wrappers, "call%d, ", i)
	}
	fmt.Fprintf(&source, "static nnc_kernel *const wrappers[] = {%s0};\n", &wrappers)
	source.WriteString("int main(int argc, char **argv) { return serve(argv[1], kernels, wrappers); }\n")
	units := append(crt.Units(p.Kernels()), crt.Runtime(), crt.Chooser())
	linked, err := tools.Program(t.Context(), source.String(), units)
	require.NoError(t, err)
	return executable{linked.Path, p, encode(p, scope, threads, p.Buffers(instr.Weights)), encodeApart(p, scope)}
}

// encodeApart gives each buffer its own allocation, and each call its wrapper.
func encodeApart(p *instr.Program, scope *sym.Scope) plan {
	for i, call := range p.Calls() {
		defer func(kernel *instr.Kernel) { call.Kernel = kernel }(call.Kernel)
		call.Kernel = &instr.Kernel{Name: fmt.Sprint(i)}
	}
	return encode(p, scope, 1, slices.Concat(p.Buffers(instr.Weights), p.Buffers(instr.Arena)))
}

// encode makes a model of one stage. Not every symbol of a random graph is an extent of an input, so the runtime reads
// them all from the shape of a first input that has no data, and sees the others as scalars.
func encode(p *instr.Program, scope *sym.Scope, threads int, own []*instr.Buffer) plan {
	types, symbols := make([]tensor.Type, 1+len(p.Inputs)), make([][]int, 1+len(p.Inputs))
	if scope != nil {
		types[0].Shape, symbols[0] = scope.Example(), tensor.Axes(len(scope.Example()))
	}
	for i := range types {
		types[i].DType = tensor.Uint8
	}
	stage := crt.Stage{
		Trail: crt.Start(types, symbols), Number: 1, Scope: scope, Program: p,
		Reads: tensor.Axes(len(types))[1:], Need: crt.NoNeed,
	}
	locate := func(b *instr.Buffer) (slot, offset int, ok bool) {
		slot = slices.Index(own, b)
		return slot, 0, slot >= 0
	}
	return plan{stage.Encode(crt.Placement{Threads: threads, Kernels: p.Kernels(), Buffer: locate}, len(own)), own}
}

// request is what harness.h reads.
type request struct{ bytes.Buffer }

func newRequest(p plan) *request {
	r := &request{}
	for _, words := range [][]int64{p.Terms, p.Words} {
		r.put(8 * len(words))
		for _, word := range words {
			r.put(int(word))
		}
	}
	return r
}

func (r *request) put(words ...int) {
	for _, word := range words {
		r.Write(binary.NativeEndian.AppendUint64(nil, uint64(word)))
	}
}

func (r *request) putList(words []int) {
	r.put(8 * len(words))
	r.put(words...)
}

func (r *request) putMemory(contents []byte) {
	r.put(len(contents), 1)
	r.Write(contents)
}

func (e executable) inputTypes(point []int) []int {
	code := tensor.Uint8.Code()
	return slices.Concat([]int{code, len(point)}, point, slices.Repeat([]int{code, 0}, len(e.program.Inputs)))
}

// takes reports for each point whether the runtime chooses the plan.
func (e executable) takes(t *testing.T, points [][]int) (taken []bool) {
	r := newRequest(e.planned)
	r.put(len(points))
	for _, point := range points {
		r.putList(e.inputTypes(point))
	}
	reply, err := e.serve(t, "choose", r)
	require.NoError(t, err)
	require.Len(t, reply, len(points))
	for _, answer := range reply {
		taken = append(taken, answer == 1)
	}
	return taken
}

// runPlanned runs the program as users do: in its arena, on a pool of threads.
func (e executable) runPlanned(t *testing.T, point []int, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return e.run(t, "planned", e.planned, point, inputs)
}

// runApart gives each buffer, and each range of tasks' scratch, its own allocation. The arena would hide an overrun.
func (e executable) runApart(t *testing.T, point []int, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return e.run(t, "apart", e.apart, point, inputs)
}

func (e executable) run(
	t *testing.T, mode string, p plan, point []int, inputs []*tensor.Tensor,
) (outputs []*tensor.Tensor, err error) {
	var elementSizes, scratchSizes []int
	for _, port := range e.program.Outputs {
		elementSizes = append(elementSizes, port.DType.Size())
	}
	for _, call := range e.program.Calls() {
		scratchSizes = append(scratchSizes, call.Scratch.At(point))
	}
	r := newRequest(p)
	r.put(p.Threads, 1+len(inputs))
	r.putList(elementSizes)
	r.putList(scratchSizes)
	r.putList(e.inputTypes(point))
	r.putMemory(nil)
	for _, input := range inputs {
		r.putMemory(input.Data)
	}
	for _, buffer := range p.own {
		if size := buffer.Size.At(point); buffer.Space == instr.Arena {
			r.put(size, 0)
		} else {
			packed := slices.Clip(tensor.New(tensor.Uint8, tensor.Shape{size}).Data)
			buffer.Weight.Pack(packed)
			r.putMemory(packed)
		}
	}
	reply, err := e.serve(t, mode, r)
	if err != nil {
		return nil, err
	}
	take := func() (word int) {
		word, reply = int(binary.NativeEndian.Uint64(reply)), reply[8:]
		return word
	}
	for _, port := range e.program.Outputs {
		require.Equal(t, port.DType.Code(), take())
		shape := make(tensor.Shape, take())
		for axis := range shape {
			shape[axis] = take()
		}
		outputs = append(outputs, tensor.New(port.DType, shape))
	}
	for _, output := range outputs {
		reply = reply[copy(output.Data, reply):]
	}
	return outputs, nil
}

func (e executable) serve(t *testing.T, mode string, r *request) ([]byte, error) {
	var stderr bytes.Buffer
	line := append(strings.Fields(*emulator), e.path, mode)
	cmd := exec.CommandContext(t.Context(), line[0], line[1:]...)
	cmd.Stdin, cmd.Stderr = r, &stderr
	cmd.Env = append(os.Environ(), "ASAN_OPTIONS=detect_leaks=0:print_legend=0")
	reply, err := cmd.Output()
	if err != nil {
		report, _, _ := strings.Cut(stderr.String(), "Shadow bytes")
		return nil, fmt.Errorf("%w\n%s", err, report)
	}
	return reply, nil
}
