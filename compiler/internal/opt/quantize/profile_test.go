package quantize

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Users keep such files, so this one must always load.
const versionOne = "testdata/profile-1.yaml"

func sampleText(t testing.TB) string {
	data, err := os.ReadFile(versionOne)
	require.NoError(t, err)
	return string(data)
}

func TestVersionOneStillServes(t *testing.T) {
	g := residualNet(16)
	converted, _ := convert(t, g, Config{Profile: versionOne, RequireInt8: true})
	assert.InDelta(t, 0.02, lossOn(t, noise(1, plain, 16, 3, 6, 6), converted, g), 0.019)
}

func TestProfileHoldsWhatWasSeen(t *testing.T) {
	first := tensor.Of(tensor.Shape{2, 2}, []float32{0, 0.25, -0.5, 0.5})
	second := tensor.Of(tensor.Shape{2, 2}, []float32{7, 0, -1, 3.5})
	written := record(t, denseNet(2, 2, 3), 4, first, second)
	read, err := ReadProfile(stored(t, written))
	require.NoError(t, err)
	assert.Equal(t, written.Tensors, read.Tensors)
	assert.Equal(t, written.Model, read.Model)

	x := read.Tensors[0]
	assert.Equal(t, []string{"x", "dense_out"}, []string{x.Name, read.Tensors[1].Name})
	assert.Equal(t, []number{-1, 7}, []number{*x.Min, *x.Max})
	assert.Equal(t, []uint64{6, 0, 1, 1}, x.Histogram)
	want := &Channels{1, 4, []float32{-1, 0}, []float32{7, 3.5}, []float32{1.375, 1.062}, []float32{3.267, 1.418}}
	assert.Equal(t, want, x.Channels)
}

func TestHistogramsDoNotDependOnTheOrderOfSamples(t *testing.T) {
	var samples []*tensor.Tensor
	for seed, size := range []float64{0, 1e-3, 1, 30, 5} {
		samples = append(samples, noise(uint64(seed), func(_ int, x float64) float64 { return size * x }, 100, 8))
	}
	g := denseNet(100, 8, 2)
	forward := record(t, g, 300, samples...).Tensors[0].Histogram
	slices.Reverse(samples)
	assert.Equal(t, forward, record(t, g, 300, samples...).Tensors[0].Histogram)
	total := uint64(0)
	for _, count := range forward {
		total += count
	}
	assert.EqualValues(t, 5*800, total)
}

func TestNaNIsRefusedAndRecordsNothing(t *testing.T) {
	var recorder Recorder
	x := tensor.Of(tensor.Shape{1}, []float32{float32(math.NaN())})
	assert.ErrorContains(t, recorder.Add([]Probe{{"x", sym.TypeOf(x.Type), noAxis, true}}, []*tensor.Tensor{x}),
		`tensor "x" holds NaN`)
	_, err := recorder.Profile(Identity{}, 10)
	assert.ErrorContains(t, err, "has not run on any sample")
}

func TestProfilesAsEditorsSaveThem(t *testing.T) {
	clean := sampleText(t)
	want, err := parseProfile([]byte(clean))
	require.NoError(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": wide,
		"no final newline": strings.TrimSpace(clean),
		"blank lines":      "\n" + strings.ReplaceAll(clean, "\n", "\n\n\t\n"),
		"trailing spaces":  strings.ReplaceAll(clean, "\n", " \t \n"),
		"comments":         "# by hand\n" + clean + "# the end\n",
		"no end markers":   strings.ReplaceAll(clean, "...\n", ""),
		"all":              "\ufeff\r\n" + strings.ReplaceAll(clean, "\n", "  \r\n\r\n"),
	} {
		got, err := parseProfile([]byte(text))
		require.NoError(t, err, name)
		assert.Equal(t, want.Model, got.Model, name)
		assert.Equal(t, want.Tensors, got.Tensors, name)
	}
}

func TestDamagedProfilesNameTheCause(t *testing.T) {
	clean := sampleText(t)
	for text, want := range map[string]string{
		"":                 "is empty",
		"\x08\x08\x12\x07": "not a profile",
		"a: b\n":           "not a profile",
		clean + clean:      "cannot be joined",
		strings.Replace(clean, "NncFormat: 1\n", "", 1):            "Glow's own",
		strings.Replace(clean, "NncFormat: 1", "NncFormat: 2", 1):  "format version 2",
		clean[:strings.LastIndex(clean, "---")]:                    "cut short",
		clean[:strings.Index(clean, "  Histogram")]:                `tensor "x": it needs Min, Max and Histogram`,
		clean[:strings.Index(clean, "Histogram")+16]:               "damaged",
		strings.Replace(clean, "Min: -", "Min: 9", 1):              "is not a range",
		strings.Replace(clean, "Mean: [", "Mean: [1, ", 1):         "for each channel",
		strings.Replace(clean, "Name: relu1_out", "Name: x", 1):    "listed twice",
		strings.Replace(clean, "Histogram: [", "Histogram: [-", 1): "damaged",
	} {
		_, err := parseProfile([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestAnotherModelIsRefused(t *testing.T) {
	edited := func(edit func(v *graph.Value)) *graph.Graph {
		g := residualNet(1)
		edit(g.Inputs[0])
		for _, n := range g.Nodes {
			edit(n.Output())
		}
		return g
	}
	renamed := func(from, to string) *graph.Graph {
		return edited(func(v *graph.Value) {
			if v.Name == from {
				v.Name = to
			}
		})
	}
	retrained := edited(func(v *graph.Value) {
		if v.Name == "head.w" {
			v.Constant().SetFloat(3, 0.5)
		}
	})
	for want, g := range map[string]*graph.Graph{
		`weight "head.w" has other values`:                                          retrained,
		`its inputs are ["x"], and this model's are ["data"]`:                       renamed("x", "data"),
		`has no range for the tensors "other"`:                                      renamed("relu1_out", "other"),
		`only this model has the weights "dense.w"; only the profile has the weigh`: denseNet(1, 2, 3),
	} {
		_, _, err := tryConvert(t, g, Config{Profile: versionOne})
		assert.ErrorContains(t, err, want)
	}
	convert(t, renamed("head.w", "onnx::MatMul_7"), Config{Profile: versionOne}) // exporters number their weights anew

	wider := identify(denseNet(1, 2, 4))
	assert.Equal(t, []string{`weight "dense.w" was float32[2,3] and is float32[2,4] here`},
		identify(denseNet(1, 2, 3)).differences(wider))
}

// FuzzProfile also applies what it could read: whatever the numbers, the graph must be sound.
func FuzzProfile(f *testing.F) {
	f.Add([]byte(sampleText(f)), false)
	f.Add([]byte(strings.ReplaceAll(sampleText(f), "e+00", "e+37")), true)
	f.Fuzz(func(t *testing.T, data []byte, kl bool) {
		if _, err := parseProfile(data); err != nil {
			return
		}
		path := filepath.Join(t.TempDir(), "profile.yaml")
		require.NoError(t, os.WriteFile(path, data, 0o644))
		if g, _, err := tryConvert(t, residualNet(1), Config{Profile: path, KL: kl}); err == nil {
			require.NoError(t, g.Verify())
		}
	})
}
