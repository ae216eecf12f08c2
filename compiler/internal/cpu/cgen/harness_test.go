package cgen

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/binary"
	testflag "flag"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/testenv"
)

var (
	toolchainName = testflag.String("toolchain", "native", "how to build and run kernels: "+
		"native, clang, sanitized, portable, lanes16 (AVX-512's width in plain C), avx512, neon, "+
		"or a target with dot products such as neon-dotprod")
	thorough = testflag.Bool("thorough", false, "test every type and pattern, and bake many more kernels")
	most     = testflag.Int("kernels", 0, "build only this many of each test's kernels, evenly spread; 0 is all")
)

//go:embed testdata/driver.c
var driverSource string

// toolchain builds kernels for a target, and runs them here.
type toolchain struct {
	target   *target.Target
	compiler string
	flags    []string
	emulator []string
}

func chosenToolchain(t testing.TB) toolchain {
	aliases := map[string]string{"clang": "native", "sanitized": "native", "lanes16": "portable"}
	machine, err := target.Parse(cmp.Or(aliases[*toolchainName], *toolchainName))
	require.NoError(t, err)
	c := toolchain{target: machine, compiler: testenv.Tool(t, "cc", "gcc", "clang")}
	switch *toolchainName {
	case "native", "portable", "avx512", "avx2-vnni", "avx512-vnni":
	case "clang":
		c.compiler = testenv.Tool(t, "clang-19", "clang")
	case "sanitized":
		c.flags = []string{"-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"}
	case "lanes16":
		machine.Lanes = 16
		c.flags = []string{"-Wno-psabi"}
	case "neon", "neon-dotprod":
		if machine.IsForeign() {
			c.compiler, c.flags = testenv.Tool(t, "aarch64-linux-gnu-gcc"), []string{"-static"}
			c.emulator = []string{testenv.Tool(t, "qemu-aarch64")}
		}
	default:
		t.Fatalf("unknown toolchain %q", *toolchainName)
	}
	c.flags = append(c.flags, "-Wall", "-Wextra", "-Werror")
	return c
}

// placed is a tensor somewhere in a buffer.
type placed struct {
	Operand
	buffer *tensor.Tensor
}

func (p placed) value() *tensor.Tensor { return p.Select(p.buffer) }

// trial is one call of a kernel.
type trial struct {
	name   string
	launch Launch
	baked  bool
	args   []placed
	check  func(status byte, outputBuffer *tensor.Tensor)
}

// rig collects trials, and runs them all in one program when the test ends.
type rig struct {
	half        tensor.DType // that weights are stored as, if any
	leastWeight float64      // in size, before weights are scaled
	shipsLittle bool         // weights are packed at their own size
	*testing.T
	toolchain
	random *rand.Rand
	trials []trial
}

func withRig(t *testing.T, add func(r *rig)) {
	r := &rig{T: t, toolchain: chosenToolchain(t), random: rand.New(rand.NewPCG(1, 2))}
	add(r)
	require.NotEmpty(t, r.trials)
	r.keepKernels(*most)
	input, kernels := r.encode()
	program := r.build(kernels)
	if r.emulator == nil && !r.target.RunsHere() {
		t.Skipf("the kernels compile, but this processor lacks %s", r.target.ISA)
	}
	command := slices.Concat(r.emulator, []string{program})
	run := exec.CommandContext(t.Context(), command[0], command[1:]...)
	var progress bytes.Buffer
	run.Stdin, run.Stderr = bytes.NewReader(input), &progress
	output, err := run.Output()
	if err != nil {
		last := strings.Split(progress.String(), "call ")
		t.Fatalf("%s: %v\n%s", r.trials[max(len(last)-2, 0)].name, err, last[len(last)-1])
	}
	for _, call := range r.trials {
		result := tensor.New(call.args[0].DType, call.args[0].buffer.Shape)
		copy(result.Data, output[1:])
		call.check(output[0], result)
		output = output[1+len(result.Data):]
	}
}

// keepKernels drops the trials of all but so many kernels.
func (r *rig) keepKernels(count int) {
	byKernel := map[string][]trial{}
	var names []string
	for _, call := range r.trials {
		kernel, _ := call.launch.Kernel(call.baked)
		if byKernel[kernel.Name] == nil {
			names = append(names, kernel.Name)
		}
		byKernel[kernel.Name] = append(byKernel[kernel.Name], call)
	}
	if count == 0 || len(names) <= count {
		return
	}
	r.trials = nil
	for i := range count {
		r.trials = append(r.trials, byKernel[names[(2*i+1)*len(names)/(2*count)]]...)
	}
}

// encode returns the driver's input, and the kernels that it numbers.
func (r *rig) encode() (input []byte, kernels []cc.Unit) {
	put := func(numbers ...int) {
		for _, n := range numbers {
			input = binary.NativeEndian.AppendUint64(input, uint64(n))
		}
	}
	put(len(r.trials))
	for _, call := range r.trials {
		kernel, params := call.launch.Kernel(call.baked)
		unit := cc.Unit{Name: kernel.Name, Source: kernel.Source}
		if !slices.Contains(kernels, unit) {
			kernels = append(kernels, unit)
		}
		put(slices.Index(kernels, unit), len(params))
		for _, value := range params {
			put(value.Fix())
		}
		put(call.launch.Scratch.Fix(), len(call.args))
		for _, arg := range call.args {
			put(len(arg.buffer.Data))
			input = append(input, arg.buffer.Data...)
			put(arg.Offset.Fix() * arg.DType.Size())
		}
		// The tasks run in a few ranges, from the last to the first.
		tasks := call.launch.Tasks.Fix()
		cuts := []int{0, r.random.IntN(tasks), r.random.IntN(tasks), tasks}
		slices.Sort(cuts)
		cuts = slices.Compact(cuts)
		put(len(cuts) - 1)
		for i := len(cuts) - 1; i > 0; i-- {
			put(cuts[i-1], cuts[i])
		}
	}
	return input, kernels
}

// build goes through the user's cache, so a kernel is compiled once for all tests and runs.
func (r *rig) build(kernels []cc.Unit) (program string) {
	config := cc.Config{Compiler: r.compiler, Target: r.target, Flags: r.flags, Headers: map[string]string{}}
	headers, err := fs.Glob(Headers, "kernels/*")
	require.NoError(r, err)
	for _, header := range headers {
		text, err := fs.ReadFile(Headers, header)
		require.NoError(r, err)
		config.Headers[path.Base(header)] = string(text)
	}
	config.Cache, err = cache.Open("")
	require.NoError(r, err)
	tools, err := cc.Find(r.Context(), config)
	require.NoError(r, err)

	var names []string
	for _, kernel := range kernels {
		names = append(names, kernel.Name)
	}
	table := fmt.Sprintf("#include <stdint.h>\n"+
		"typedef int kernel(const int64_t *, void *const *, int64_t, int64_t, void *);\n"+
		"kernel %s;\nkernel *const kernels[] = {%[1]s};\n", strings.Join(names, ", "))
	linked, err := tools.Program(r.Context(), table, append(kernels, cc.Unit{Name: "driver", Source: driverSource}))
	require.NoError(r, err)
	r.Logf("%d calls of %d kernels", len(r.trials), len(kernels))
	return linked.Path
}

// place puts random elements wherever a layout reaches, in a buffer that is no larger than it must be.
func (r *rig) place(dtype tensor.DType, layout sym.Layout) placed {
	low, high := layout.ExampleSpan()
	layout.Offset = sym.Sub(layout.Offset, low)
	buffer := tensor.New(dtype, tensor.Shape{high - low})
	for i := range buffer.Count() {
		switch {
		case dtype.IsFloat():
			buffer.SetFloat(i, r.random.NormFloat64())
		case dtype == tensor.Bool:
			buffer.SetInt(i, r.random.Int64N(2))
		default:
			buffer.SetInt(i, r.random.Int64N(201)-100)
		}
	}
	return placed{Operand{dtype, layout}, buffer}
}

func (r *rig) floats(layout sym.Layout) placed { return r.place(tensor.Float32, layout) }

func given(value *tensor.Tensor) placed {
	return placed{Operand{value.DType, sym.RowMajor(sym.Dims(value.Shape))}, value}
}

func dense(shape ...int) sym.Layout { return sym.RowMajor(sym.Dims(shape)) }

func channelsLast(shape ...int) sym.Layout { return sym.Ordered(sym.Dims(shape), []int{0, 2, 3, 1}) }

// anyLayout returns axes in a random order, some of them reversed, stepped or cut from longer ones.
func (r *rig) anyLayout(shape tensor.Shape, steps ...int) sym.Layout {
	whole, start, step := slices.Clone(shape), make([]int, len(shape)), make([]int, len(shape))
	for axis, extent := range shape {
		step[axis] = steps[r.random.IntN(len(steps))]
		whole[axis] = extent*max(step[axis], -step[axis], 1) + r.random.IntN(3)/2
		if step[axis] < 0 {
			start[axis] = whole[axis] - 1
		}
	}
	return sym.Ordered(sym.Dims(whole), r.random.Perm(len(shape))).Sliced(sym.Dims(start), step, sym.Dims(shape))
}

func (r *rig) reference(op graph.Op, in []placed) *tensor.Tensor {
	b := graph.NewBuilder("reference", nil)
	var values []*graph.Value
	var inputs []*tensor.Tensor
	for i, p := range in {
		inputs = append(inputs, p.value())
		values = append(values, b.Input(fmt.Sprint("x", i), sym.TypeOf(inputs[i].Type)))
	}
	outputs, err := interp.Run(r.Context(), b.Finish(b.Node(op, values...), []string{"y"}), inputs)
	require.NoError(r, err)
	return outputs[0]
}

// add runs op's shared kernel, and sometimes its baked one.
func (r *rig) add(op graph.Op, out placed, in []placed, check func(name string, status byte, buffer *tensor.Tensor)) {
	operands := make([]Operand, len(in))
	for i, p := range in {
		operands[i] = p.Operand
	}
	launch := LaunchFor(r.target, op, out.Operand, operands)
	bakes := len(r.trials) == 0 || *thorough && r.random.IntN(6) == 0
	for _, baked := range slices.Compact([]bool{false, bakes}) {
		name := fmt.Sprintf("%s%v of %v into %v, baked: %v", graph.OpName(op), op, operands, out.Operand, baked)
		args := append([]placed{out}, in...)
		r.trials = append(r.trials, trial{name, launch, baked, args, func(status byte, buffer *tensor.Tensor) {
			check(name, status, buffer)
		}})
	}
}

// agree checks that op's kernel writes the interpreter's result, in the layout that arrange gives its
// shape, and nothing else.
func (r *rig) agree(op graph.Op, arrange func(...int) sym.Layout, in ...placed) {
	want := r.reference(op, in)
	out := r.place(want.DType, arrange(want.Shape...))
	tolerance := map[tensor.DType]float64{tensor.Float32: 1e-5, tensor.Float64: 1e-12}[want.DType]
	r.add(op, out, in, r.expect(want, out, tolerance))
}

// expect returns the check that out's elements have become want, and that the rest of its buffer has not changed.
func (r *rig) expect(
	want *tensor.Tensor, out placed, tolerance float64,
) func(name string, status byte, buffer *tensor.Tensor) {
	positions := tensor.New(tensor.Int64, out.buffer.Shape)
	for i := range positions.Count() {
		positions.SetInt(i, int64(i))
	}
	return func(name string, status byte, buffer *tensor.Tensor) {
		require.Zero(r, status, name)
		size := want.DType.Size()
		for i, at := range out.Select(positions).Ints() {
			got := buffer.Float(at)
			if !isClose(got, want.Float(i), tolerance) || !want.DType.IsFloat() && buffer.Int(at) != want.Int(i) {
				r.Errorf("%s: element %d is %v, not %v", name, i, got, want.Float(i))
				return
			}
			copy(buffer.Data[at*size:][:size], out.buffer.Data[at*size:])
		}
		require.True(r, bytes.Equal(buffer.Data, out.buffer.Data), "%s: wrote between the elements", name)
	}
}

func isClose(got, want, tolerance float64) bool {
	if math.IsNaN(want) || math.IsInf(want, 0) {
		return got == want || math.IsNaN(got) && math.IsNaN(want)
	}
	return math.Abs(got-want) <= tolerance*max(math.Abs(want), 1)
}

// some returns all of the choices in a thorough run, and otherwise the first few.
func some[T any](few int, choices ...T) []T {
	if *thorough {
		return choices
	}
	return choices[:few]
}

func times(few, many int) int { return slices.Max(some(1, few, many)) }
