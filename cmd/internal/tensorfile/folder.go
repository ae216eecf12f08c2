package tensorfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/outfile"
)

// IndexFile is the file of a Folder that has the tensors' exact names, in order.
const IndexFile = "index.json"

// Folder writes tensors as .npy files that are named after them.
type Folder struct {
	dir     string
	approve func(path string) error
	taken   map[string]bool
	tensors []indexed
}

type indexed struct {
	Name string `json:"name"`
	File string `json:"file"`
}

// NewFolder makes the folder, unless it is there. A tensor's file is written only if approve returns nil for it.
func NewFolder(dir string, approve func(path string) error) (*Folder, error) {
	return &Folder{dir, approve, map[string]bool{}, []indexed{}}, outfile.MkdirAll(dir)
}

// Add writes one tensor.
func (f *Folder) Add(name string, t *compiler.Tensor) error {
	stem := stemOf(name)
	file := stem + ".npy"
	// Some file systems ignore case.
	for number := 2; f.taken[strings.ToLower(file)]; number++ {
		file = fmt.Sprintf("%s~%d.npy", stem, number)
	}
	f.taken[strings.ToLower(file)], f.tensors = true, append(f.tensors, indexed{name, file})
	path := filepath.Join(f.dir, file)
	if err := f.approve(path); err != nil {
		return err
	}
	return WriteNPY(path, Array{name, t})
}

// stemOf keeps the end of a long name, which is where names differ.
func stemOf(name string) string {
	const longest = 200
	words := strings.FieldsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
	})
	stem := strings.Join(words, "_")
	stem = strings.ToValidUTF8(stem[max(len(stem)-longest, 0):], "")
	return cmp.Or(strings.TrimLeft(stem, ".-"), "tensor")
}

// Finish writes the index.
func (f *Folder) Finish() error {
	index, err := json.MarshalIndent(map[string]any{"nnc_tensors": 1, "tensors": f.tensors}, "", "  ")
	if err != nil {
		return err
	}
	return outfile.Write(filepath.Join(f.dir, IndexFile), append(index, '\n'))
}
