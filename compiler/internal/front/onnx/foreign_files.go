package onnx

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/base/snapshot"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// ReadForeign reads a file of a model in another format.
func ReadForeign(files *snapshot.Snapshot, path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxFileBytes && !files.Holds(path) {
		return nil, fmt.Errorf("%s is past the limit of 2 GiB for a model's file", path)
	}
	return files.Read(path)
}

// NoteFiles tells Companions of the files that were read for the model at path. Those with no name are left out.
func (m *Model) NoteFiles(path string, files ...string) {
	for _, file := range files {
		if name, err := filepath.Rel(filepath.Dir(filepath.Clean(path)), file); err == nil && file != "" {
			m.others = append(m.others, name)
		}
	}
}

// UnmarshalForeign decodes a binary message within the limits on an ONNX file.
func UnmarshalForeign(data []byte, message proto.Message) error {
	if err := checkWireLimits(data, message); err != nil {
		return err
	}
	if err := unmarshalOptions.Unmarshal(data, message); err != nil {
		return errors.New("it is cut short, damaged or of another kind")
	}
	return nil
}

// Text returns a text file's contents without a byte-order mark, and as UTF-8 if that said otherwise.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// NotA returns the error for a file that could not be read as what it should be: what it is instead, or else the cause.
func NotA(what, path string, data []byte, cause error) error {
	if kind := foreignKind(data); kind != "" {
		cause = errors.New(kind)
	}
	return fmt.Errorf("%s: not a valid %s: %w", path, what, cause)
}

// DTypeOf returns the element type that ONNX numbers so, or zero.
func DTypeOf(code int) tensor.DType { return dtypeOf(int32(code)) }
