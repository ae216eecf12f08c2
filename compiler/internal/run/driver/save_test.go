package driver

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/internal/testenv"
)

func (d *dense) save(t *testing.T, dir string, config Config, rows ...int) string {
	var shapes []Shapes
	for _, count := range rows {
		shapes = append(shapes, Shapes{Dims: map[string]int{"rows": count}})
	}
	config.Threads = 2
	_, err := d.open(t, config).Save(t.Context(), dir, shapes)
	require.NoError(t, err)
	return dir
}

func load(t *testing.T, dir string) *Session {
	s, err := Load(dir, Config{CC: "no-such-cc"})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if data, readErr := os.ReadFile(filepath.Join(dir, name)); err == nil && readErr == nil {
			files[name] = string(data)
		}
		return err
	}))
	return files
}

func TestAFolderHoldsSeveralShapes(t *testing.T) {
	d := newDense()
	s := load(t, d.save(t, filepath.Join(t.TempDir(), "new", "out"), Config{}, 12, 8))
	assert.Equal(t, "float32[rows,32]", s.Inputs[0].String())
	d.check(t.Context(), t, s, 8)
	d.check(t.Context(), t, s, 12)
	_, err := s.Run(t.Context(), []*tensor.Tensor{randomTensor(9, width)})
	assert.EqualError(t, err,
		`the saved model has no plan for "x" float32[9,32]; it takes "x" float32[12,32]; or "x" float32[8,32]`)
}

func TestAFolderHoldsPlansForAnInputsContents(t *testing.T) {
	d, dir := newDense(), t.TempDir()
	d.keeps = true
	keeping := func(rows float64) Shapes {
		return Shapes{
			Dims:   map[string]int{"rows": 12},
			Values: map[string]*tensor.Tensor{"keep": tensor.Scalar(tensor.Int64, rows)},
		}
	}
	source := d.open(t, Config{Threads: 2})
	_, err := source.Save(t.Context(), dir, []Shapes{keeping(12), keeping(8)})
	require.NoError(t, err)

	s := load(t, dir)
	d.check(t.Context(), t, s, 12, 8)
	d.check(t.Context(), t, s, 12, 12)
	_, err = s.Run(t.Context(), []*tensor.Tensor{randomTensor(12, width), tensor.Scalar(tensor.Int64, 3)})
	assert.ErrorContains(t, err, `where "keep" is [8]`)
}

func TestAFolderKeepsOpenWhatTheModelLeavesOpen(t *testing.T) {
	d, dir := newDense(), t.TempDir()
	plans, err := d.open(t, Config{Threads: 2}).Save(t.Context(), dir, nil)
	require.NoError(t, err)
	require.Len(t, plans, 2)
	assert.Equal(t, "float32[1,32]", plans[0].Outputs[0].String())
	assert.Equal(t, "float32[rows,32]", plans[1].Outputs[0].String())
	s := load(t, dir)
	for _, rows := range []int{1, 0, 2, 77, 3000} {
		d.check(t.Context(), t, s, rows)
	}
	buildExample(t, dir, "cc", "libdense.a", "-lm", "-pthread")
	d.checkExample(t, dir)
}

func TestARangeBoundsAFolder(t *testing.T) {
	d, dir := newDense(), t.TempDir()
	d.keeps = true
	source := d.open(t, Config{Threads: 2})
	_, err := source.Save(t.Context(), dir, []Shapes{{Ranges: map[string][2]int{"rows": {2, 64}}}})
	require.NoError(t, err)
	s := load(t, dir)
	for _, rows := range [][2]int{{2, 2}, {64, 0}, {64, 64}, {9, 1}} {
		d.check(t.Context(), t, s, rows[0], rows[1])
	}
	for rows, want := range map[int]string{
		65: `input "x" is float32[65,32], but the model was saved for "rows" from 2 to 64`,
		1:  `input "x" is float32[1,32], but the model was saved for "rows" from 2 to 64`,
		3:  `no plan for "x" float32[3,32], "keep" int64[] with these contents`,
	} {
		_, err = s.Run(t.Context(), []*tensor.Tensor{randomTensor(rows, width), tensor.Scalar(tensor.Int64, 4)})
		assert.ErrorContains(t, err, want)
	}
	for want, shapes := range map[string]Shapes{
		"the ends must be in order":       {Ranges: map[string][2]int{"rows": {9, 2}}},
		`did you mean "rows"`:             {Ranges: map[string][2]int{"row": {1, 2}}},
		"is given both a size and a rang": {Ranges: map[string][2]int{"rows": {1, 2}}, Dims: map[string]int{"rows": 1}},
	} {
		_, err = source.Save(t.Context(), dir, []Shapes{shapes})
		assert.ErrorContains(t, err, want)
	}
}

func TestAModelThatNeedsAPlanForEachValue(t *testing.T) {
	d, dir := newDense(), t.TempDir()
	d.isRigid = true
	source := d.open(t, Config{Threads: 1})
	upTo := func(most int) []Shapes { return []Shapes{{Ranges: map[string][2]int{"rows": {2, most}}}} }
	_, err := source.Save(t.Context(), dir, upTo(1000))
	assert.ErrorContains(t, err, "it needs more than 100 plans")

	plans, err := source.Save(t.Context(), dir, upTo(4))
	require.NoError(t, err)
	assert.Len(t, plans, 3)
	d.check(t.Context(), t, load(t, dir), 3)

	plans, err = source.Save(t.Context(), dir, nil)
	require.NoError(t, err)
	require.Len(t, plans, 1, "an open batch falls back to one")
	assert.Equal(t, "float32[1,32]", plans[0].Inputs[0].String())
}

func TestEqualInputsGiveEqualFolders(t *testing.T) {
	saved := func() string { return newDense().save(t, t.TempDir(), Config{}, 12, 8) }
	assert.Equal(t, contents(t, saved()), contents(t, saved()))
}

func TestSavingOverAFolder(t *testing.T) {
	d, dir := newDense(), t.TempDir()
	running := load(t, d.save(t, dir, Config{}, 12, 8))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.c"), []byte("mine"), 0o666))

	before := contents(t, dir)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := d.open(t, Config{CacheDir: t.TempDir(), Progress: func(int, int) { cancel() }}).Save(ctx, dir, nil)
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, before, contents(t, dir), "an interrupted save changes nothing")

	retrained := newDense()
	retrained.weight.SetFloat(0, 9)
	retrained.save(t, dir, Config{}, 8)
	want := contents(t, retrained.save(t, t.TempDir(), Config{}, 8))
	want["main.c"] = "mine"
	assert.Equal(t, want, contents(t, dir), "the old kernels go, and the user's file stays")
	retrained.check(t.Context(), t, load(t, dir), 8)
	d.check(t.Context(), t, running, 12)
}

func TestSavingNeverReplacesTheUsersFile(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "dense.c"), []byte("mine"), 0o666))
	s := newDense().open(t, Config{Threads: 2})
	shapes := []Shapes{{Dims: map[string]int{"rows": 8}}}
	_, err := s.Save(t.Context(), dir, shapes)
	assert.ErrorContains(t, err, "it would replace dense.c")
	_, err = s.Save(t.Context(), filepath.Join(dir, "dense.c"), shapes)
	assert.ErrorContains(t, err, "it is a file")
	assert.Equal(t, map[string]string{"dense.c": "mine"}, contents(t, dir))
}

func flipped(at int) func(string) string {
	return func(data string) string { return data[:at] + string([]byte{data[at] ^ 1}) + data[at+1:] }
}

func TestALoadedFolderOutlivesItsFiles(t *testing.T) {
	d := newDense()
	dir := d.save(t, t.TempDir(), Config{}, 12, 8)
	s := load(t, dir)
	for name := range contents(t, dir) {
		require.NoError(t, os.Truncate(filepath.Join(dir, name), 0))
	}
	d.check(t.Context(), t, s, 12)
	twin, err := s.Twin(Config{})
	require.NoError(t, err)
	require.NoError(t, s.Close())
	d.check(t.Context(), t, twin, 8)
	require.NoError(t, twin.Close())
}

func TestADamagedFolderIsNamed(t *testing.T) {
	dir := newDense().save(t, t.TempDir(), Config{}, 8)
	cut := func(data string) string { return data[:len(data)/2] }
	replace := func(old, new string) func(string) string {
		return func(data string) string { return strings.Replace(data, old, new, 1) }
	}
	for _, c := range []struct {
		file   string
		damage func(string) string
		want   string
	}{
		{"libdense.so", cut, "libdense.so is damaged"},
		{"dense.weights", cut, "dense.weights is cut short"},
		{"dense.weights", replace("nnc weights 2 ", "nnc weights 2 -"), "belongs to another library"},
		{"dense.weights", flipped(60), "dense.weights is damaged"},
		{"dense.weights", flipped(64), "dense.weights is damaged"},
		{"dense.weights", flipped(4159), "dense.weights is damaged"},
		{"nnc.json", cut, "nnc.json is damaged"},
		{"nnc.json", replace("[8,32]", "[1,32]"), "nnc.json is damaged: it has been changed"},
		{"nnc.json", replace(`"version":2`, `"version":3`), "has format version 3"},
		{"nnc.json", func(data string) string { return "\ufeff" + strings.ReplaceAll(data, "\n", "\r\n") }, ""},
	} {
		path, sound := filepath.Join(dir, c.file), contents(t, dir)[c.file]
		require.NoError(t, os.WriteFile(path, []byte(c.damage(sound)), 0o666))
		if s, err := Load(dir, Config{}); c.want == "" {
			require.NoError(t, err)
			require.NoError(t, s.Close())
		} else {
			assert.ErrorContains(t, err, c.want)
		}
		require.NoError(t, os.WriteFile(path, []byte(sound), 0o666))
	}
	_, err := Load(t.TempDir(), Config{})
	assert.ErrorContains(t, err, "not one that nnc saved")
}

// The samples were saved for the baseline of x86-64, and must load for ever.
func TestEveryFormatLoads(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the samples hold x86-64 code")
	}
	for _, sample := range []string{"format1", "format2"} {
		s := load(t, filepath.Join("testdata", sample))
		newDense().check(t.Context(), t, s, 3)
		calls, err := s.Profile(t.Context(), []*tensor.Tensor{randomTensor(3, width)})
		require.NoError(t, err)
		assert.Equal(t, "product", calls[0].Label())
		summary, err := s.Compile(t.Context(), Shapes{Inputs: map[string][]int{"x": {3, width}}})
		require.NoError(t, err)
		assert.Equal(t, "float32[3,32]", summary.Outputs[0].String())
	}
}

func command(t *testing.T, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func buildExample(t *testing.T, dir, compiler string, flags ...string) {
	example := filepath.Join(testenv.Root(t), "examples", "c", "main.c")
	build := []string{compiler, "-std=c99", "-Wall", "-Wextra", "-Werror", "-I.", example, "-o", "example"}
	output, err := command(t, dir, append(build, flags...)...)
	require.NoError(t, err, output)
}

func (d *dense) checkExample(t *testing.T, dir string, launcher ...string) {
	x := tensor.New(tensor.Float32, tensor.Shape{8, width})
	for i := range x.Count() {
		x.SetFloat(i, float64(i%7))
	}
	output, err := command(t, dir, append(launcher, "./example", "dense.weights", "8")...)
	require.NoError(t, err, output)
	var got []float64
	for field := range strings.FieldsSeq(output) {
		value, err := strconv.ParseFloat(field, 64)
		require.NoError(t, err)
		got = append(got, value)
	}
	assert.InDeltaSlice(t, d.product(x, 8), got, 1e-3)
}

func TestTheCExample(t *testing.T) {
	d := newDense()
	d.node = "*/ ??/\n#error \\"
	dir := d.save(t, t.TempDir(), Config{}, 12, 8)
	assert.Contains(t, contents(t, dir)["dense.c"], `//   node "*/ ??/\n#error \\"`)
	buildExample(t, dir, "cc", "libdense.a", "-lm", "-pthread")
	d.checkExample(t, dir)
	buildExample(t, dir, "cc", "-L.", "-ldense", "-Wl,-rpath,$ORIGIN")
	d.checkExample(t, dir)

	require.NoError(t, os.Remove(filepath.Join(dir, "libdense.so")))
	output, err := command(t, dir, "sh", "-c", regexp.MustCompile(`cc -O2.*`).FindString(contents(t, dir)["dense.c"]))
	require.NoError(t, err, output)
	d.checkExample(t, dir)

	output, _ = command(t, dir, "./example", "dense.weights", "9")
	assert.Contains(t, output, "not compiled for inputs of these")
	output, _ = command(t, dir, "./example", "dense.h", "8")
	assert.Contains(t, output, "belong to another library")
	damaged := flipped(1000)(contents(t, dir)["dense.weights"])
	require.NoError(t, os.WriteFile(filepath.Join(dir, "dense.weights"), []byte(damaged), 0o666))
	output, _ = command(t, dir, "./example", "dense.weights", "8")
	assert.Contains(t, output, "the weights are damaged")
}

func TestMissingInstructionsAreAnError(t *testing.T) {
	if host := target.Host(); host.Arch != "x86_64" || host.ISA == "avx512" {
		t.Skip("it takes an x86-64 processor without AVX-512")
	}
	d, config := newDense(), Config{Target: "avx512"}
	dir := d.save(t, t.TempDir(), config, 8)
	_, err := Load(dir, Config{})
	assert.ErrorContains(t, err, "was compiled for avx512, which this processor lacks")
	_, err = d.open(t, config).Compile(t.Context(), Shapes{})
	assert.ErrorContains(t, err, `cannot run code for the target "avx512"`)

	buildExample(t, dir, "cc", "libdense.a", "-lm", "-pthread")
	output, _ := command(t, dir, "./example", "dense.weights", "8")
	assert.Contains(t, output, "this processor lacks instructions")
}

func TestAnOlderProcessorIsRefused(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("it emulates x86-64 processors for this machine's compiler")
	}
	d, emulator := newDense(), testenv.Tool(t, "qemu-x86_64")
	dir := d.save(t, t.TempDir(), Config{Target: "avx2"}, 8)
	buildExample(t, dir, "cc", "libdense.a", "-lm", "-pthread")
	d.checkExample(t, dir, emulator, "-cpu", "max")
	for _, processor := range []string{"Nehalem", "max,-avx2", "max,-fma", "max,-xsave"} {
		output, _ := command(t, dir, emulator, "-cpu", processor, "./example", "dense.weights", "8")
		assert.Contains(t, output, "this processor lacks instructions", processor)
	}
}

func TestAFolderForSizeHasPackedTables(t *testing.T) {
	d := newDense()
	dir := d.save(t, t.TempDir(), Config{Objective: decide.Size}, 12, 8)
	assert.Contains(t, contents(t, dir)["dense.c"], "plan_1_packed")
	d.check(t.Context(), t, load(t, dir), 12)
	buildExample(t, dir, "cc", "libdense.a", "-lm", "-pthread")
	d.checkExample(t, dir)
}

func TestAPackedTableKeepsEveryWord(t *testing.T) {
	words := []int64{0, 1, -1, 63, 64, -64, -65, 1 << 31, 1 << 40, math.MaxInt64, math.MinInt64}
	dir := newDense().save(t, t.TempDir(), Config{}, 8)
	source := `#include "dense.h"
		#include "nnc_entry.h"
		` + crt.PackedC("words", words) + `
		int main(void) {
			for (size_t i = 0; i < sizeof words / sizeof *words; i++) printf(" %lld", (long long)words[i]);
		}`
	require.NoError(t, os.WriteFile(filepath.Join(dir, "print.c"), []byte(source), 0o666))
	output, err := command(t, dir, "sh", "-c", "cc -O2 -Iruntime print.c -o print && ./print")
	require.NoError(t, err, output)
	assert.Equal(t, fmt.Sprint(words), "["+strings.TrimSpace(output)+"]")
}

func TestCrossCompiling(t *testing.T) {
	compiler, emulator := testenv.Tool(t, "aarch64-linux-gnu-gcc"), testenv.Tool(t, "qemu-aarch64")
	d := newDense()
	dir := d.save(t, t.TempDir(), Config{Target: "aarch64-linux-gnu"}, 8)
	buildExample(t, dir, compiler, "-static", "libdense.a", "-lm", "-pthread")
	d.checkExample(t, dir, emulator)
}
