// Package bundle writes and reads saved folders: a compiled model that runs with no C compiler.
// It also writes the same code and weights as a bundle with Glow's ABI.
package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

const (
	// ManifestFile is what marks a folder as a saved one.
	ManifestFile = "nnc.json"

	// version covers the manifest, the weights' header and the structures of nnc_runtime.h and nnc_plans.h.
	version = 2

	// The first format has no checksum of its weights, and its library does not choose plans for Go and Python.
	firstFormat = 1

	// The weights begin with the manifest's ID, padded with zeros, and then the checksum of all that follows.
	weightsHeaderBytes = 64
	checksumOffset     = weightsHeaderBytes - 8
)

// Manifest describes a saved folder. The Python package reads it too.
type Manifest struct {
	Version int    `json:"version"`
	Name    string `json:"name"` // a C identifier, which the files and functions are named after
	ID      string `json:"id"`   // of the weights' layout
	Arch    string `json:"arch"`
	ISA     string `json:"isa"`

	DotProducts bool `json:"dot_products,omitempty"` // some kernel needs that extension of the instruction set

	Device *Device `json:"device,omitempty"`

	Inputs   []frontend.Port    `json:"inputs"`
	Outputs  []frontend.Port    `json:"outputs"`
	Metadata *frontend.Metadata `json:"metadata,omitempty"`
	// Ranges has the least and the most of each dimension that the user bounded.
	Ranges map[string][2]int `json:"ranges,omitempty"`

	LibraryCRC  uint32   `json:"library_crc32"`
	CodeBytes   int      `json:"code_bytes"`
	Kernels     int      `json:"kernels"`
	WeightBytes int      `json:"weight_bytes"`
	Files       []string `json:"files"` // all but the manifest
	Plans       []Plan   `json:"plans"`
}

// Plan describes one of the library's plans.
type Plan struct {
	Number int    `json:"number,omitempty"`
	After  int    `json:"after,omitempty"`
	Takes  string `json:"takes,omitempty"` // in a last stage: the inputs that it serves, for people

	// These describe a run that it serves. A plan of the first format serves no other.
	Inputs  []Type  `json:"inputs"`
	Outputs []Type  `json:"outputs"`
	Values  []Value `json:"values,omitempty"`

	Segments []int `json:"segments"` // their offsets in the weights
	crt.Outline
}

// Type is the stored form of a tensor.Type.
type Type struct {
	DType tensor.DType `json:"dtype"`
	Shape tensor.Shape `json:"shape"`
}

// Value is the contents of an input that a plan was specialised for.
type Value struct {
	Input int    `json:"input"`
	Data  []byte `json:"data"`
}

// StoredTypes returns the stored form of types.
func StoredTypes(types []tensor.Type) []Type {
	stored := make([]Type, len(types))
	for i, typ := range types {
		stored[i] = Type{typ.DType, append(tensor.Shape{}, typ.Shape...)}
	}
	return stored
}

// Types is the inverse of StoredTypes.
func Types(stored []Type) []tensor.Type {
	types := make([]tensor.Type, len(stored))
	for i, typ := range stored {
		types[i] = tensor.Type(typ)
	}
	return types
}

// LibraryFile names the shared library.
func (m *Manifest) LibraryFile() string { return "lib" + m.Name + ".so" }

// WeightsFile names the packed weights.
func (m *Manifest) WeightsFile() string { return m.Name + ".weights" }

// IsFolder reports whether dir is a saved folder, sound or not.
func IsFolder(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, ManifestFile))
	return err == nil
}

func readManifest(dir string) (*Manifest, error) {
	path := filepath.Join(dir, ManifestFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is a folder, but not one that nnc saved: it has no %s", dir, ManifestFile)
	} else if err != nil {
		return nil, err
	}
	m, err := decodeManifest(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return m, nil
}

// checksumField ends a manifest, and covers all before it. The library trusts the sizes there, so they must be the
// ones that it was built with.
const checksumField = `,"crc32":`

func (m *Manifest) encode() ([]byte, error) {
	data, err := json.Marshal(m)
	data = bytes.TrimSuffix(data, []byte("}"))
	return fmt.Appendf(data, "%s%d}\n", checksumField, crc32.ChecksumIEEE(data)), err
}

func decodeManifest(data []byte) (*Manifest, error) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	m := new(Manifest)
	err := json.Unmarshal(data, m)
	if m.Version > version {
		return nil, fmt.Errorf("has format version %d, and this nnc reads up to %d: upgrade nnc", m.Version, version)
	}
	if err != nil {
		return nil, fmt.Errorf("is damaged: %w", err)
	}
	end := bytes.LastIndex(data, []byte(checksumField))
	if end < 0 || string(data[end:]) != fmt.Sprintf("%s%d}", checksumField, crc32.ChecksumIEEE(data[:end])) {
		return nil, errors.New("is damaged: it has been changed")
	}
	return m, nil
}
