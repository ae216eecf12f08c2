package glow

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/nnc/nnc/compiler"
)

// savings returns a text as editors save it.
func savings(t *testing.T, text string) []string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	return []string{
		text, crlf, wide, "\ufeff" + text, strings.TrimSpace(text), strings.ReplaceAll(text, "\n", "\r"),
		"\n" + strings.ReplaceAll(text, "\n", "\n\n"), strings.ReplaceAll(text, "\n", " \t\r\n  \r\n"),
	}
}

func write(t *testing.T, name, text string) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o777))
	require.NoError(t, os.WriteFile(name, []byte(text), 0o666))
	return name
}

func TestListsAsPeopleSaveThem(t *testing.T) {
	t.Chdir(t.TempDir())
	images := []string{write(t, "a cat.png", ""), write(t, "in/zèbre.png", "")}
	for _, text := range savings(t, "a cat.png\nin/zèbre.png\n") {
		got, err := ReadImageList(write(t, "list", text))
		require.NoError(t, err)
		assert.Equal(t, images, got)
	}
	samples := []string{write(t, "base/0.bin", ""), write(t, "base/1.bin", ""), write(t, "base/2, b.bin", "")}
	for _, text := range savings(t, "0.bin;cat\n,,\n1.bin 'dog'\n\"2, b.bin\",3\n") {
		got, err := Dataset{source: "file", path: write(t, "list", text), base: "base"}.files()
		require.NoError(t, err)
		assert.Equal(t, samples, got)
	}
	write(t, "base/.DS_Store", "")
	write(t, "base/more/3.bin", "")
	got, err := ListFolder("base/")
	require.NoError(t, err)
	assert.Equal(t, samples, got)

	for text, want := range map[string]string{
		"a cat.png\ndog.png\n": `list lists "dog.png", which is not a file`,
		" \n":                  "list is empty",
		",":                    "list lists no files",
		"\x89PNG\x00":          "list is not text",
	} {
		_, err := ReadImageList(write(t, "list", text))
		assert.ErrorContains(t, err, want)
	}
}

func TestLabelsAsPeopleSaveThem(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, text := range savings(t, "tench, Tinca tinca\ncafé\ngoldfish\n") {
		r := Ranking{Count: 5}
		require.NoError(t, r.ReadNames(write(t, "names", text)))
		got, err := r.Best([]float64{2, 1, 2})
		require.NoError(t, err)
		assert.Equal(t, []Label{{0, 2, "tench, Tinca tinca"}, {2, 2, "goldfish"}, {1, 1, "café"}}, got)
	}
}

func TestNamesMustFitTheClasses(t *testing.T) {
	r := Ranking{Count: 2, Softmax: true, names: []string{"cat", "dog"}, namesFile: "names"}
	_, err := r.Best([]float64{0, 0, 0})
	assert.ErrorContains(t, err, "names has 2 names, one on each line, but the model has 3 classes; if the first")

	r.Offset = 1
	got, err := r.Best([]float64{5000, 0, 5000})
	require.NoError(t, err)
	assert.Equal(t, []Label{{-1, 0.5, ""}, {1, 0.5, "dog"}}, got)
	got, err = r.Best([]float64{0, 5000})
	require.NoError(t, err)
	assert.Equal(t, Label{0, 1, "dog"}, got[0], "a file that names every class is not shifted")
}

func TestRawSamples(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, text := range savings(t, "1, \"-2.0\";\n3e0,\n") {
		got, err := Dataset{format: "rawtxt"}.read(write(t, "sample", text), compiler.Int8, []int{3})
		require.NoError(t, err)
		assert.Equal(t, []byte{1, 254, 3}, got.Bytes())
	}
	for _, c := range [][3]string{
		{"rawtxt", "1,n/a,3", `"n/a" is not a number`},
		{"rawtxt", "1,5;2,5;3,5", "it has 6 numbers, but int8[3] takes 3"},
		{"rawtxt", "1,2.5,3", "int8 cannot hold"}, {"rawbin", "12", "has 2 bytes, not 3"},
		{"rawbin", "1234", "has more than 3 bytes"},
	} {
		_, err := Dataset{format: c[0]}.read(write(t, "sample", c[1]), compiler.Int8, []int{3})
		assert.ErrorContains(t, err, c[2])
	}
}

func TestModelInputs(t *testing.T) {
	got, err := parseModelInput("gpu_0/data,float,[1, 3,224,224]")
	require.NoError(t, err)
	assert.Equal(t, modelInput{"gpu_0/data", compiler.Float32, []int{1, 3, 224, 224}}, got)
	for value, want := range map[string]string{
		",float,[1]": "want the name", "x,flaot,[1]": `"flaot" is not a type`,
		"x,int8q,0.1,0,[1]": "int8q is not supported",
		"x,float":           "and a shape", "x,float,1,3": "and a shape", "x,float,[1,,3]": "and a shape",
	} {
		_, err := parseModelInput(value)
		assert.ErrorContains(t, err, want, value)
	}
}

func TestMachinesInLLVMsWords(t *testing.T) {
	for _, c := range []struct {
		target string
		machine
		want, refusal string
	}{
		{"", machine{}, "", ""},
		{"avx512", machine{}, "avx512", ""},
		{"x86-64-v3", machine{}, "x86-64-v3", ""},
		{"x86_64-pc-linux-gnu", machine{processor: "generic"}, "x86_64", ""},
		{"x86_64", machine{processor: "core-avx2"}, "avx2", ""},
		{"x86_64", machine{features: []string{"fma", "avx2"}}, "avx2", ""},
		{"aarch64", machine{processor: "cortex-a53"}, "cortex-a53", ""},
		{"aarch64-none-elf", machine{processor: "cortex-a73"}, "neon", ""},
		{"aarch64", machine{processor: "cortex-a78"}, "neon-dotprod", ""},
		{"aarch64", machine{features: []string{"neon", "dotprod"}}, "neon-dotprod", ""},
		{"", machine{architecture: "arm64"}, "aarch64", ""},
		{"aarch64", machine{processor: "haswell"}, "", "-mcpu=haswell is not a processor of the target aarch64"},
		{"aarch64", machine{architecture: "x86-64"}, "", "-march=x86-64 is not the architecture"},
		{"arm", machine{processor: "cortex-m7"}, "cortex-m7-softfp", ""},
		{"arm", machine{processor: "cortex-m4", floatABI: "hard"}, "cortex-m4-hard", ""},
		{"thumbv7em-none-eabihf", machine{processor: "cortex-m4"}, "cortex-m4-hard", ""},
		{"arm", machine{processor: "cortex-m0"}, "cortex-m0plus-soft", ""},
		{"arm", machine{processor: "cortex-m0plus", floatABI: "hard"}, "", "-float-abi=hard is not one that"},
		{"arm", machine{processor: "cortex-a7"}, "", "32-bit ARM needs -mcpu with"},
		{"aarch64", machine{processor: "cortex-m4"}, "", "-mcpu=cortex-m4 is not a processor of the target aarch64"},
		{"aarch64", machine{floatABI: "soft"}, "", "-float-abi=soft is for a Cortex-M"},
		{"", machine{processor: "cortex-a7"}, "", "-mcpu=cortex-a7 is not supported"},
		{"arm64-apple-darwin", machine{}, "", "systems that use ELF"},
	} {
		got, err := c.machine.target(c.target)
		assert.Equal(t, c.want, got)
		if c.refusal == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, c.refusal)
		}
	}
}

func TestEveryFamilyIsATarget(t *testing.T) {
	for _, family := range processorFamilies {
		_, err := compiler.InstructionSet(family.target)
		assert.NoError(t, err)
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"x,float,[1,3]", "x,rawbin,file,list,base", "1,2:3", "1, 2,\r\n3", "\"a,b\",c\n"} {
		f.Add(seed)
	}
	like, err := compiler.NewRawTensor(compiler.Int32, []int{3}, nil)
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, text string) {
		if input, err := parseModelInput(text); err == nil {
			require.NotEmpty(t, input.name)
		}
		if dataset, err := ParseDataset(text); err == nil {
			require.NotEmpty(t, dataset.path)
		}
		if values, err := parseChannelValues(text); err == nil {
			require.NotEmpty(t, values[0])
		}
		if got, err := parseNumbers(text, like); err == nil {
			require.Equal(t, like.String(), got.String())
		}
		for _, line := range splitLines(text) {
			require.Contains(t, text, firstField(line))
		}
	})
}
