package tensorfile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler"
)

func vector[T compiler.Element](values ...T) *compiler.Tensor {
	t, _ := compiler.NewTensor([]int{len(values)}, values)
	return t
}

func floats(t *compiler.Tensor) (values []float64) {
	for i := range t.Len() {
		values = append(values, t.Float(i))
	}
	return values
}

func npy(header string, body ...byte) []byte {
	start := binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(header)))
	return slices.Concat(start, []byte(header), body)
}

func samples(t testing.TB) map[string][]byte {
	dir, arrays := t.TempDir(), []Array{{"/a:0", vector[float32](1, 2, 3)}}
	require.NoError(t, WriteNPZ(filepath.Join(dir, "a.npz"), arrays))
	require.NoError(t, WriteNPY(filepath.Join(dir, "a.npy"), arrays[0]))
	require.NoError(t, WriteProtos(dir, arrays))
	files := map[string][]byte{}
	for _, name := range []string{"a.npz", "a.npy", "output_0.pb"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		files[name] = data
	}
	return files
}

func TestWrittenFilesAreReadBackWholeOrNotAtAll(t *testing.T) {
	for name, data := range samples(t) {
		contents, err := decode(slices.Clone(data))
		require.NoError(t, err, name)
		assert.Equal(t, []float64{1, 2, 3}, floats(contents.Arrays[0].Tensor), name)
		for cut := range data {
			_, err := decode(slices.Clone(data[:cut]))
			assert.Error(t, err, "%s cut at %d", name, cut)
		}
	}
}

func TestBigEndianFortranOrder(t *testing.T) {
	const header = `{"shape":(2L,3L),"fortran_order":True,"descr":">i2"}`
	got, err := decodeNPY(npy(header, 0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 1, 0))
	require.NoError(t, err)
	assert.Equal(t, []float64{1, 2, 3, 4, 5, 256}, floats(got))
}

func TestRefusalsNameTheCause(t *testing.T) {
	var bomb bytes.Buffer
	archive := zip.NewWriter(&bomb)
	_, err := archive.CreateRaw(&zip.FileHeader{Name: "a.npy", Method: zip.Deflate, UncompressedSize64: 1 << 40})
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	for want, data := range map[string][]byte{
		"empty":           nil,
		"this is text":    []byte("1,2,3\r\n"),
		"Git LFS pointer": []byte("version https://git-lfs.github.com/spec/v1\n"),
		"objects":         npy("{'descr': '|O', 'fortran_order': False, 'shape': (1,), }"),
		"records":         npy("{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1,), }"),
		"past the limit":  npy("{'descr': '<f4', 'fortran_order': False, 'shape': (4294967296, 4294967296), }"),
		"the data has 0":  npy("{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000,), }"),
		"unpacks to more": bomb.Bytes(),
		"million pixels":  []byte("GIF89a\xff\xff\xff\xff\x00\x00\x00"),
		"picture is dam":  []byte("\x89PNG\r\n"),
	} {
		_, err := decode(data)
		assert.ErrorContains(t, err, want)
	}
}

func TestConvertKeepsValuesOrRefuses(t *testing.T) {
	for _, test := range []struct {
		from *compiler.Tensor
		to   compiler.DType
		want *compiler.Tensor // nil for a refusal
	}{
		{vector(0.1, math.Inf(-1)), compiler.Float32, vector(0.1, float32(math.Inf(-1)))},
		{vector[int32](-7, 9), compiler.Int64, vector[int64](-7, 9)},
		{vector(3.0, 0), compiler.Int64, vector[int64](3, 0)},
		{vector[int64](0, 1), compiler.Bool, vector(false, true)},
		{vector[uint64](1<<62 + 1), compiler.Int64, vector[int64](1<<62 + 1)},
		{vector[uint64](1 << 63), compiler.Int64, nil},
		{vector[int64](-1), compiler.Uint64, nil},
		{vector[int64](1 << 31), compiler.Int32, nil},
		{vector[int64](1<<24 + 1), compiler.Float32, nil},
		{vector[int64](1<<53 + 1), compiler.Float64, nil},
		{vector[int64](2), compiler.Bool, nil},
		{vector(0.5), compiler.Int64, nil},
		{vector(math.NaN()), compiler.Int32, nil},
		{vector(1e39), compiler.Float32, nil},
		{vector[float32](1e5), compiler.Float16, nil},
	} {
		got, err := Convert(test.from, test.to)
		if test.want == nil {
			assert.ErrorContains(t, err, "cannot hold", "%v to %s", floats(test.from), test.to)
		} else if assert.NoError(t, err) {
			assert.Equal(t, test.want.Bytes(), got.Bytes())
		}
	}
}

func twoPixels(t testing.TB) []byte {
	pixels := image.NewNRGBA(image.Rect(0, 0, 2, 1))
	pixels.SetNRGBA(0, 0, color.NRGBA{255, 0, 51, 0})
	pixels.SetNRGBA(1, 0, color.NRGBA{0, 255, 0, 255})
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, pixels))
	return file.Bytes()
}

func TestPictureFitsTheInput(t *testing.T) {
	picture, err := decodePicture(twoPixels(t))
	require.NoError(t, err)
	for _, test := range []struct {
		dtype compiler.DType
		shape []int
		bgr   bool
		want  []float64
	}{
		{compiler.Float32, []int{-1, 3, -1, -1}, false, []float64{1, 0, 0, 1, 0.2, 0}},
		{compiler.Uint8, []int{1, -1, -1, 3}, true, []float64{51, 0, 255, 0, 255, 0}},
		{compiler.Float32, []int{2, 2}, false, []float64{0.322, 0.587, 0.322, 0.587}},
	} {
		got, changes, err := picture.Tensor(compiler.Port{DType: test.dtype, Shape: test.shape}, "0to1", test.bgr)
		require.NoError(t, err)
		assert.InDeltaSlice(t, test.want, floats(got), 1e-3)
		assert.Contains(t, changes, "alpha dropped")
	}
	_, _, err = picture.Tensor(compiler.Port{DType: compiler.Float32, Shape: []int{1, 64, 8, 8}}, "0to1", false)
	assert.ErrorContains(t, err, "does not fit")
}

const sidewaysExif = "\xff\xd8\xff\xe1\x00\x1eExif\x00\x00" +
	"MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00"

func TestSidewaysPhotographIsTurned(t *testing.T) {
	var file bytes.Buffer
	require.NoError(t, jpeg.Encode(&file, image.NewGray(image.Rect(0, 0, 5, 2)), nil))
	picture, err := decodePicture(append([]byte(sidewaysExif), file.Bytes()[2:]...))
	require.NoError(t, err)
	assert.Equal(t, image.Pt(2, 5), picture.pixels.Bounds().Size())
}

func TestNetpbm(t *testing.T) {
	for file, want := range map[string][]float64{
		"P6\n# by hand\n2 1\n255\n\n\x02\x03\x04\x05\xff": {10, 4, 2, 5, 3, 255},
		"P5 1 2 1000 \x00\xc8\x03\xe8":                    {51, 255},
		"P5\r\n1 2\r\n255\r\n\x01\x02":                    nil,
		"P6 2 1 255 \x01":                                 nil,
		"P5 1 1 0 \x00":                                   nil,
	} {
		contents, err := decode([]byte(file))
		if want == nil {
			assert.ErrorContains(t, err, "damaged", "%q", file)
			continue
		}
		require.NoError(t, err)
		got, _, err := contents.Picture.Planes(-1, -1, -1, false)
		require.NoError(t, err)
		assert.Equal(t, want, floats(got))
	}
}

func FuzzNetpbm(f *testing.F) {
	f.Add([]byte("6\n# by hand\n2 1\n255\n123456"))
	f.Add([]byte("5 1 2 1000 1234"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if picture, err := decodePicture(append([]byte("P"), data...)); err == nil {
			require.LessOrEqual(t, picture.pixels.Bounds().Dx()*picture.pixels.Bounds().Dy(), len(data))
		}
	})
}

func FuzzDecodeArrays(f *testing.F) {
	for _, data := range samples(f) {
		f.Add(data)
	}
	f.Add(npy("{'descr': '>u2', 'fortran_order': True, 'shape': (2, 1), }", 1, 2, 3, 4))
	f.Fuzz(func(t *testing.T, data []byte) {
		if contents, err := decode(slices.Clone(data)); err == nil {
			for _, array := range contents.Arrays {
				require.Len(t, array.Bytes(), array.Len()*array.DType().Size())
			}
		}
	})
}

func FuzzOrientation(f *testing.F) {
	f.Add([]byte(sidewaysExif))
	f.Fuzz(func(t *testing.T, data []byte) { require.Contains(t, orientations, orientationOf(data)) })
}
