package driver

import (
	"context"
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/testenv"
)

func (d *dense) bundle(t *testing.T, dir string, config Config, rows int, options bundle.Glow) string {
	shapes := Shapes{Inputs: map[string][]int{"x": {rows, width}}}
	_, err := d.open(t, config).SaveGlow(t.Context(), dir, shapes, options)
	require.NoError(t, err)
	return dir
}

func mustRun(t *testing.T, dir string, args ...string) string {
	output, err := command(t, dir, args...)
	require.NoError(t, err, output)
	return output
}

func numbers(t *testing.T, text string) (values []float64) {
	for field := range strings.FieldsSeq(text) {
		value, err := strconv.ParseFloat(field, 64)
		require.NoError(t, err)
		values = append(values, value)
	}
	return values
}

func symbols(t *testing.T, object string) (defined, needed []string) {
	file, err := elf.Open(object)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	all, err := file.Symbols()
	require.NoError(t, err)
	for _, s := range all {
		if s.Section == elf.SHN_UNDEF {
			needed = append(needed, s.Name)
		} else if elf.ST_BIND(s.Info) != elf.STB_LOCAL {
			defined = append(defined, s.Name)
		}
	}
	return defined, needed
}

func (d *dense) checkDynamicExample(t *testing.T, dir string, rows int, build []string, launcher ...string) {
	x := randomTensor(rows, width)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "x.bin"), x.Data, 0o666))
	example := filepath.Join(testenv.Root(t), "examples", "bundle", "dynamic.c")
	build = append(build, "-Wall", "-Wextra", "-Werror", "-I.", example, "network.o", "-lm", "-o", "example")
	mustRun(t, dir, build...)
	output := mustRun(t, dir, append(launcher, "./example", "network.weights.bin", "x", "x.bin", "y")...)
	assert.InDeltaSlice(t, d.product(x, rows), numbers(t, output), 1e-5)
}

func TestABundleNeedsOnlyTheCLibrary(t *testing.T) {
	for _, c := range []struct {
		name, compiler, target string
		build, launcher        []string
	}{
		{"gcc", "gcc", "", []string{"gcc", "-nodefaultlibs", "-lc"}, nil},
		{"clang and C++", "clang-19", "", []string{"g++", "-no-pie"}, nil},
		{
			"aarch64", "aarch64-linux-gnu-gcc", "aarch64", []string{"aarch64-linux-gnu-gcc", "-static"},
			[]string{"qemu-aarch64"},
		},
		{
			"aarch64 by clang", "clang-19", "cortex-a53", []string{"aarch64-linux-gnu-gcc", "-static"},
			[]string{"qemu-aarch64"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, tool := range append([]string{c.compiler, c.build[0]}, c.launcher...) {
				testenv.Tool(t, tool)
			}
			d := newDense()
			options := bundle.Glow{Name: "network", Dynamic: true}
			dir := d.bundle(t, t.TempDir(), Config{CC: c.compiler, Target: c.target, Threads: 2}, 8, options)
			written := slices.Collect(maps.Keys(contents(t, dir)))
			assert.ElementsMatch(t, []string{"network.h", "network.o", "network.weights.bin"}, written)
			defined, needed := symbols(t, filepath.Join(dir, "network.o"))
			assert.ElementsMatch(t, []string{"network", "network_config"}, defined)
			assert.Subset(t, []string{"memcpy", "memset", "memcmp", "bcmp"}, needed)
			mustRun(t, dir, c.build[0], "-shared", "-Wl,-z,text,--fatal-warnings", "network.o")
			d.checkDynamicExample(t, dir, 8, c.build, c.launcher...)
		})
	}
}

func TestABundleHasThreadsOnlyIfAsked(t *testing.T) {
	const rows = 4096
	d := newDense()
	for _, threads := range []int{0, 2} {
		options := bundle.Glow{Name: "network", Dynamic: true, Threads: threads}
		dir := d.bundle(t, t.TempDir(), Config{Threads: 2}, rows, options)
		_, needed := symbols(t, filepath.Join(dir, "network.o"))
		assert.Equal(t, threads > 1, slices.Contains(needed, "pthread_create"))
		d.checkDynamicExample(t, dir, rows, []string{"cc", "-pthread"})
	}
}

const severalBundles = `#include <stdio.h>
#include "dense.h"
#include "A2nd_net.h"
#include "third.h"
#define AREA(name, size) GLOW_MEM_ALIGN(DENSE_MEM_ALIGN) uint8_t name[size]
AREA(first, DENSE_CONSTANT_MEM_SIZE) = {
#include "dense.weights.txt"
};
AREA(second, A2ND_NET_CONSTANT_MEM_SIZE) = {
#include "A2nd_net.weights.txt"
};
AREA(io, DENSE_MUTABLE_MEM_SIZE);
AREA(scratch, DENSE_ACTIVATIONS_MEM_SIZE);
uint8_t *input = GLOW_GET_ADDR(io, DENSE_x), *output = GLOW_GET_ADDR(io, A2ND_NET_y__1);
static void print(int status) {
  for (int i = 0; status == GLOW_SUCCESS && i < 8 * 32; i++) printf("%g\n", ((float *)output)[i]);
}
AREA(damaged, DENSE_CONSTANT_MEM_SIZE);
int main(void) {
  for (int i = 0; i < 8 * 32; i++) ((float *)input)[i] = i % 7;
  print(dense(first, io, scratch));
  print(infer(second, io, scratch));
  printf("%d %d %d\n", dense(first, io + 4, scratch), third(first, io, scratch), (int)third_config.symbolTable[1].size);
  for (int i = 0; i < DENSE_CONSTANT_MEM_SIZE; i++) damaged[i] = first[i] ^ (i == 1000);
  printf("%d %d %d\n", dense(damaged, io, scratch), dense(damaged, io, scratch), dense(first, io, scratch));
}
`

func TestSeveralBundlesInOneProgram(t *testing.T) {
	first, second, dir := newDense(), newDense(), t.TempDir()
	second.weight.SetFloat(0, 9)
	first.bundle(t, dir, Config{}, 8, bundle.Glow{Verbose: true})
	second.bundle(t, dir, Config{}, 8, bundle.Glow{Name: "2nd-net", Entry: "infer"})
	first.bundle(t, dir, Config{Debug: true}, 3, bundle.Glow{Name: "third", Dynamic: true})
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.c"), []byte(severalBundles), 0o666))
	mustRun(t, dir, "cc", "-std=c99", "-pedantic", "-Wall", "-Werror",
		"main.c", "dense.o", "A2nd_net.o", "third.o", "-lm")

	x := tensor.New(tensor.Float32, tensor.Shape{8, width})
	for i := range x.Count() {
		x.SetFloat(i, float64(i%7))
	}
	want := slices.Concat(first.product(x, 8), second.product(x, 8), []float64{2, 3, 3 * width, 3, 3, 0})
	assert.InDeltaSlice(t, want, numbers(t, mustRun(t, dir, "./a.out")), 1e-3)

	files := contents(t, dir)
	assert.Contains(t, files["dense.h"],
		fmt.Sprintf("#define DENSE_CONSTANT_MEM_SIZE %d\n", len(files["dense.weights.bin"])))
	assert.Contains(t, files["dense.h"], "// Constants:")
	assert.Regexp(t, `^( 0X[0-9A-F]{2},){20}\n 0X`, files["dense.weights.txt"])
}

func TestABundlesNames(t *testing.T) {
	b := graph.NewBuilder("net", nil)
	var inputs []*graph.Value
	for _, name := range []string{"gpu_0/data", "gpu_0:data", "MEM_ALIGN", "0 */\n#error é"} {
		inputs = append(inputs, b.Input(name, sym.TypeOf(tensor.Type{DType: tensor.Float32, Shape: tensor.Shape{3}})))
	}
	g := b.Finish([]*graph.Value{b.Add(inputs[0], inputs[3])}, []string{"gpu_0/softmax"})
	s, err := NewSession(sourceOf(g), Config{})
	require.NoError(t, err)
	defer func() { require.NoError(t, s.Close()) }()
	dir := t.TempDir()
	_, err = s.SaveGlow(t.Context(), dir, Shapes{}, bundle.Glow{})
	require.NoError(t, err)
	assert.Contains(t, contents(t, dir)["net.h"], `#define NET_gpu_0_data 0
#define NET_gpu_0_data__1 64
#define NET_MEM_ALIGN__1 128
#define NET_A0_____error___ 192
#define NET_gpu_0_softmax 256
`)
	mustRun(t, dir, "cc", "-fsyntax-only", "-Wall", "-Werror", "net.h")
	_, err = s.SaveGlow(t.Context(), dir, Shapes{}, bundle.Glow{Name: "float"})
	assert.ErrorContains(t, err, "a C function cannot be called float")
}

func TestABundleTakesAnotherBatch(t *testing.T) {
	d := newDense()
	d.rows = frontend.Dim{Extent: 1}
	dynamic := d.bundle(t, t.TempDir(), Config{}, 8, bundle.Glow{Name: "network", Dynamic: true})
	d.checkDynamicExample(t, dynamic, 8, []string{"cc"})
	narrow := Shapes{Inputs: map[string][]int{"x": {8, 5}}}
	_, err := d.open(t, Config{}).SaveGlow(t.Context(), t.TempDir(), narrow, bundle.Glow{})
	assert.ErrorContains(t, err, `input "x" is float32[8,5]`)
}

func TestAFailedBundleChangesNothing(t *testing.T) {
	d := newDense()
	dir := d.bundle(t, t.TempDir(), Config{}, 8, bundle.Glow{})
	before := contents(t, dir)
	again := contents(t, d.bundle(t, t.TempDir(), Config{}, 8, bundle.Glow{}))
	assert.Equal(t, before, again, "equal inputs give equal files")

	ctx, cancel := context.WithCancel(t.Context())
	cancelling := Config{CacheDir: t.TempDir(), Progress: func(int, int) { cancel() }}
	_, err := d.open(t, cancelling).SaveGlow(ctx, dir, Shapes{}, bundle.Glow{})
	assert.ErrorIs(t, err, context.Canceled)
	d.keeps = true
	_, err = d.open(t, Config{}).SaveGlow(t.Context(), dir, Shapes{}, bundle.Glow{})
	assert.ErrorContains(t, err, `shapes depend on the contents of input "keep", and a bundle's are fixed`)
	assert.Equal(t, before, contents(t, dir))
}
