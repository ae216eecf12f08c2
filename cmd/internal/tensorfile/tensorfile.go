// Package tensorfile reads and writes tensors as NumPy and ONNX store them, and reads pictures.
package tensorfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/internal/room"
)

// maxBytes bounds a file, and what an archive unpacks to.
const maxBytes = 8 << 30

// An Array is a tensor with the name that its file gives it, if any.
type Array struct {
	Name string
	*compiler.Tensor
}

// Contents is either arrays or a picture.
type Contents struct {
	Arrays  []Array
	Archive bool // the arrays' names are the keys of an .npz file
	Picture *Picture
}

// Read tells a file's format by its first bytes, since names often lie.
func Read(path string) (Contents, error) {
	if info, err := os.Stat(path); err == nil && (info.Size() > maxBytes || info.Mode()&os.ModeDevice != 0) {
		return Contents{}, fmt.Errorf("%s: not a file of at most %d GiB", path, maxBytes>>30)
	}
	data, err := room.ReadFile(path)
	if err != nil {
		return Contents{}, err
	}
	contents, err := decode(data)
	if err != nil {
		return Contents{}, fmt.Errorf("%s: %w", path, err)
	}
	return contents, nil
}

func decode(data []byte) (Contents, error) {
	starts := func(magic string) bool { return bytes.HasPrefix(data, []byte(magic)) }
	switch {
	case len(data) == 0:
		return Contents{}, errors.New("the file is empty")
	case starts(npyMagic):
		t, err := decodeNPY(data)
		return Contents{Arrays: []Array{{"", t}}}, err
	case starts("PK"):
		arrays, err := decodeNPZ(data)
		return Contents{Arrays: arrays, Archive: true}, err
	case isPicture(data):
		picture, err := decodePicture(data)
		return Contents{Picture: picture}, err
	case starts("version https://git-lfs"):
		return Contents{}, errors.New("this is a Git LFS pointer, not the data: run git lfs pull")
	}
	name, t, err := compiler.DecodeTensor(data)
	switch {
	case err == nil:
		return Contents{Arrays: []Array{{name, t}}}, nil
	case utf8.Valid(data) && data[0] != '\b' && data[0] != 0x10: // a tensor starts with its shape or its type
		return Contents{}, errors.New("this is text, not an .npy, .npz or ONNX .pb tensor or a picture")
	}
	return Contents{}, fmt.Errorf("not an .npy or .npz file or a picture; read as ONNX .pb: %w", err)
}

// WriteProtos writes output_0.pb, output_1.pb and so on into dir, as in ONNX's test cases.
func WriteProtos(dir string, arrays []Array) error {
	if err := outfile.MkdirAll(dir); err != nil {
		return err
	}
	for i, array := range arrays {
		data, err := compiler.EncodeTensor(array.Name, array.Tensor)
		if err != nil {
			return fmt.Errorf("output %q: %w", array.Name, err)
		}
		if err := outfile.Write(filepath.Join(dir, fmt.Sprintf("output_%d.pb", i)), data); err != nil {
			return err
		}
	}
	return nil
}
