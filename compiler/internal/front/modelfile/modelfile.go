// Package modelfile reads a model's files within nnc's limits, and says what a file is if it is not a model.
package modelfile

import (
	"fmt"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nnc/nnc/compiler/internal/base/snapshot"
)

// Read reads one of a model's files.
func Read(files *snapshot.Snapshot, path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > MaxBytes && !files.Holds(path) {
		return nil, fmt.Errorf("%s is past the limit of 2 GiB for a model's file", path)
	}
	return files.Read(path)
}

// Text returns a text file's contents without a byte-order mark, and as UTF-8 if that said otherwise.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}
