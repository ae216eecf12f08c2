package feed

import (
	"fmt"
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
)

func vector[T compiler.Element](values ...T) *compiler.Tensor {
	t, _ := compiler.NewTensor([]int{len(values)}, values)
	return t
}

func TestBinding(t *testing.T) {
	t.Chdir(t.TempDir())
	array := func(name string, t *compiler.Tensor) tensorfile.Array { return tensorfile.Array{Name: name, Tensor: t} }
	one, two := vector[float32](1), vector[int32](2)
	require.NoError(t, tensorfile.WriteNPY("k=1 .npy", array("", one)))
	require.NoError(t, tensorfile.WriteNPY("long.npy", array("", vector[int64](1, 2))))
	require.NoError(t, tensorfile.WriteNPZ("keyed.npz", []tensorfile.Array{array("ids", two), array("in/x:0", one)}))
	require.NoError(t, tensorfile.WriteNPZ("plain.npz", []tensorfile.Array{array("arr_0", one), array("arr_1", two)}))
	require.NoError(t, tensorfile.WriteNPZ("typo.npz", []tensorfile.Array{array("idz", two)}))
	require.NoError(t, os.WriteFile("empty", nil, 0o644))
	ports := []compiler.Port{
		{Name: "in/x:0", DType: compiler.Float32, Shape: []int{-1}, Dims: []string{"n"}},
		{Name: "ids", DType: compiler.Int64, Shape: []int{1}},
	}
	var notes string
	read := func(specs ...string) (map[string]*compiler.Tensor, error) {
		notef := func(format string, args ...any) { notes += fmt.Sprintf(format, args...) }
		return Request{Specs: specs, Notef: notef}.Read(ports, compiler.Shapes{})
	}
	for _, specs := range [][]string{
		{"k=1 .npy", "2"}, {"2", "in/x:0=k=1 .npy"}, {"keyed.npz"},
		{"plain.npz"}, {"ids=keyed.npz", "1.0"}, {"1", "ids=typo.npz"},
	} {
		values, err := read(specs...)
		require.NoError(t, err, specs)
		assert.Equal(t, one.Bytes(), values["in/x:0"].Bytes(), specs)
		assert.Equal(t, vector[int64](2).Bytes(), values["ids"].Bytes(), specs)
	}
	assert.Contains(t, notes, `input "ids": keyed.npz is converted from int32 to int64`)
	for want, specs := range map[string][]string{
		`did you mean "ids"?`:                    {"idss=2"},
		`typo.npz: the model's inputs`:           {"typo.npz"},
		`input "ids" is given twice`:             {"ids=1", "keyed.npz"},
		`3 is one input too many`:                {"1", "2", "3"},
		`absent.npy: no such file`:               {"absent.npy"},
		`empty: the file is empty`:               {"empty"},
		`0.5, which int64 cannot hold`:           {"ids=0.5"},
		`int64[2], but the model takes int64[1]`: {"ids=long.npy"},
		`several arrays, and none of that name`:  {"ids=plain.npz"},
	} {
		_, err := read(specs...)
		assert.ErrorContains(t, err, want)
	}
}

func TestCompare(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	want := vector(10, 0, nan, inf)
	share, err := Compare(vector(10, 0.009, nan, inf), want, DefaultTolerance)
	assert.NoError(t, err)
	assert.InDelta(t, 9e-4, share, 1e-9)
	for _, wrong := range []*compiler.Tensor{
		vector(10, 0.011, nan, inf), vector(10, nan, nan, inf), vector(10, 0, 0, inf), vector(10, 0, nan, -inf),
		vector(inf, 0, nan, inf), vector(10, 0, nan, 1e300), vector(10, 0, nan), vector[float32](10, 0, 0, 0),
	} {
		_, err := Compare(wrong, want, DefaultTolerance)
		assert.Error(t, err)
	}
	_, err = Compare(vector[int64](1<<60+1), vector[int64](1<<60), DefaultTolerance)
	assert.Error(t, err)
}

func TestEveryKindOfPictureIsASample(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a.PNG", "b.ppm", "c.pgm", "labels.csv"} {
		require.NoError(t, os.WriteFile(name, nil, 0o644))
	}
	samples, err := ListSamples([]string{"."}, nil)
	require.NoError(t, err)
	assert.Equal(t, [][]string{{"a.PNG"}, {"b.ppm"}, {"c.pgm"}}, samples)
}
