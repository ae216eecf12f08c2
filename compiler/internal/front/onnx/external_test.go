package onnx

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
)

// saveExternal writes a model whose output is a weight with these external-data entries, given as keys and values.
func saveExternal(t *testing.T, path string, count int64, entries ...string) string {
	w := &onnxpb.Tensor{
		Name: proto.String("w"), DataType: proto.Int32(1), Dims: []int64{count},
		DataLocation: proto.Int32(externalLocation),
	}
	for pair := range slices.Chunk(entries, 2) {
		w.ExternalData = append(w.ExternalData, &onnxpb.Entry{Key: &pair[0], Value: &pair[1]})
	}
	return saveFile(t, path, fileOf(t, 18, withWeights(graphOf("", "w"), w)))
}

func saveFile(t *testing.T, path string, data []byte) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, data, 0o644))
	return path
}

func loadForTest(t *testing.T, path string) *Model {
	m, err := Load(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	return m
}

func TestExternalWeightsAtAnyOffset(t *testing.T) {
	dir, want := t.TempDir(), float32s(1, 2)
	for _, offset := range []int{0, 3, 8} {
		saveFile(t, filepath.Join(dir, "sub dir", "w.bin"), append(make([]byte, offset), want.Data...))
		path := saveExternal(t, filepath.Join(dir, "m.onnx"), 2, "location", `sub dir\w.bin`,
			"offset", strconv.Itoa(offset))
		m := loadForTest(t, path)
		assert.Equal(t, []string{"sub dir/w.bin"}, m.Companions())
		requireGives(t, m, nil, want)
	}
}

func TestALengthOfZeroIsTheTensorsOwn(t *testing.T) {
	dir := t.TempDir()
	saveFile(t, filepath.Join(dir, "w.bin"), float32s(1, 2, 3, 4).Data)
	path := saveExternal(t, filepath.Join(dir, "m.onnx"), 2, "location", "w.bin", "offset", "4", "length", "0")
	requireGives(t, loadForTest(t, path), nil, float32s(2, 3))
}

func TestExternalWeightsPast2GiBAreMapped(t *testing.T) {
	const count = 3 << 28
	dir := t.TempDir()
	file, err := os.Create(filepath.Join(dir, "w.bin"))
	require.NoError(t, err)
	_, err = file.WriteAt(float32s(7).Data, 4*(count-1)) // all before it is a hole
	require.NoError(t, errors.Join(err, file.Close()))

	m := loadForTest(t, saveExternal(t, filepath.Join(dir, "m.onnx"), count, "location", "w.bin"))
	w := m.main.weights["w"].Tensor()
	assert.Equal(t, address(m.external.mapped["w.bin"]), address(w.Data))
	assert.Equal(t, 7.0, w.Float(count-1))
	m.Evict(w.Data)
	assert.Equal(t, 7.0, w.Float(count-1))
}

func TestEvictLeavesOtherMemoryAlone(t *testing.T) {
	dir := t.TempDir()
	saveFile(t, filepath.Join(dir, "w.bin"), float32s(1).Data)
	other := bytes.Repeat([]byte{1}, 1<<18)
	loadForTest(t, saveExternal(t, filepath.Join(dir, "m.onnx"), 1, "location", "w.bin")).Evict(other)
	assert.NotContains(t, other, byte(0))
}

func TestExternalDataIsChecked(t *testing.T) {
	top := t.TempDir()
	dir := filepath.Join(top, "model")
	outside := saveFile(t, filepath.Join(top, "model-other", "w.bin"), float32s(1, 2).Data)
	saveFile(t, filepath.Join(dir, "w.bin"), float32s(1, 2).Data)
	require.NoError(t, os.Symlink(outside, filepath.Join(dir, "link.bin")))
	require.NoError(t, os.Symlink(filepath.Dir(outside), filepath.Join(dir, "folder")))
	for _, c := range [][]string{
		{"outside the model's folder", "location", outside},
		{"outside the model's folder", "location", "../model-other/w.bin"},
		{"outside the model's folder", "location", `sub\..\..\model-other\w.bin`},
		{"outside the model's folder", "location", "link.bin"},
		{"outside the model's folder", "location", "folder/w.bin"},
		{"no such file", "location", "absent.bin"},
		{"not a regular file"},
		{"cut short", "location", "w.bin", "offset", "4"},
		{"cut short", "location", "w.bin", "offset", "9223372036854775807"},
		{`the offset "-4"`, "location", "w.bin", "offset", "-4"},
		{"takes 8 bytes, but has 4", "location", "w.bin", "length", "4"},
	} {
		_, err := Load(saveExternal(t, filepath.Join(dir, "m.onnx"), 2, c[1:]...))
		assert.ErrorContains(t, err, c[0], c)
		assert.ErrorContains(t, err, `initializer "w"`)
	}
}

func TestModelAndWeightsMayBeLinksIntoOneStore(t *testing.T) {
	store, view := t.TempDir(), t.TempDir()
	weights := saveFile(t, filepath.Join(store, "1"), float32s(5).Data)
	require.NoError(t, os.Symlink(weights, filepath.Join(view, "w.bin")))
	model := saveExternal(t, filepath.Join(store, "2"), 1, "location", "w.bin")
	require.NoError(t, os.Symlink(model, filepath.Join(view, "m.onnx")))
	requireGives(t, loadForTest(t, filepath.Join(view, "m.onnx")), nil, float32s(5))
}
