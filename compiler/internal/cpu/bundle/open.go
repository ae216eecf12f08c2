package bundle

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nnc/nnc/compiler/internal/base/checksum"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Folder is a saved folder, loaded into this process.
type Folder struct {
	*Manifest
	Library *native.Library
	weights *native.Memory
	sharers atomic.Int32
}

// Open loads a folder's library and weights. What happens to the files afterwards has no effect.
func Open(dir string) (_ *Folder, err error) {
	m, err := readManifest(dir)
	if err != nil {
		return nil, err
	}
	if host := target.Host(); m.Arch != host.Arch {
		return nil, fmt.Errorf("%s was compiled for %s, and this machine is %s", dir, m.Arch, host.Arch)
	}
	f := &Folder{Manifest: m}
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	if err := f.openLibrary(filepath.Join(dir, m.LibraryFile())); err != nil {
		return nil, err
	}
	if !f.Library.RunsHere() {
		needed := m.ISA
		if m.DotProducts {
			needed += " with dot products"
		}
		return nil, fmt.Errorf("%s was compiled for %s, which this processor lacks; compile it with -target=%s",
			dir, needed, target.Host().ISA)
	}
	if err := f.readWeights(filepath.Join(dir, m.WeightsFile())); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Folder) readWeights(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := make([]byte, weightsHeaderBytes)
	if _, err := io.ReadFull(file, header); err != nil && info.Size() >= weightsHeaderBytes {
		return err
	}
	if info.Size() != int64(f.WeightBytes) || !bytes.HasPrefix(header, []byte(f.ID)) {
		return fmt.Errorf("%s is cut short, or belongs to another library", path)
	}
	// Unlike a mapping, a copy gets huge pages, and outlives any change to the file.
	if f.weights, err = native.Allocate(f.WeightBytes); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	size := info.Size() - weightsHeaderBytes
	stored := io.NewSectionReader(file, weightsHeaderBytes, size)
	sum, err := checksum.Read(stored, size, f.weights.Bytes[weightsHeaderBytes:])
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if f.Version >= firstVersionWithChecksum && sum != binary.LittleEndian.Uint64(header[checksumOffset:]) {
		return fmt.Errorf("%s is damaged: its checksum does not match", path)
	}
	return nil
}

func (f *Folder) openLibrary(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// The system's loader crashes on a library that is cut short.
	if crc32.ChecksumIEEE(data) != f.LibraryCRC {
		return fmt.Errorf("%s is damaged, or is not the library that %s describes", path, ManifestFile)
	}
	f.Library, err = native.OpenCopy(f.LibraryFile(), data, f.Name+"_nnc_exports")
	return err
}

// Executable returns one of the plans, ready for a runner made from the folder's library.
func (f *Folder) Executable(plan int) *native.Executable {
	e := &native.Executable{
		Outline: f.Plans[plan].Outline, Table: f.Library.Plan(plan), Kernels: f.Library.Kernels(f.Kernels),
	}
	for _, offset := range f.Plans[plan].Segments {
		e.Segments = append(e.Segments, f.weights.Bytes[offset:])
	}
	return e
}

// Find returns a plan for inputs of these types that agrees with the contents known so far, in the order of its Values.
func (m *Manifest) Find(inputs []tensor.Type, known []*tensor.Tensor) (int, error) {
	var offered []string
	for i, plan := range m.Plans {
		if slices.EqualFunc(Types(plan.Inputs), inputs, tensor.Type.Equal) && len(plan.Values) >= len(known) &&
			slices.EqualFunc(plan.Values[:len(known)], known, func(v Value, t *tensor.Tensor) bool {
				return bytes.Equal(v.Data, t.Data)
			}) {
			return i, nil
		}
		offer := m.listInputs(Types(plan.Inputs))
		for _, value := range plan.Values {
			offer += fmt.Sprintf(", where %q is %s", m.Inputs[value.Input].Name, plan.describe(value))
		}
		offered = append(offered, offer)
	}
	given := m.listInputs(inputs)
	if len(known) > 0 {
		given += " with these contents"
	}
	return 0, fmt.Errorf("the saved model has no plan for %s; it takes %s", given, strings.Join(offered, "; or "))
}

func (m *Manifest) listInputs(types []tensor.Type) string {
	texts := make([]string, len(types))
	for i, typ := range types {
		texts[i] = fmt.Sprintf("%q %v", m.Inputs[i].Name, typ)
	}
	return strings.Join(texts, ", ")
}

// Share returns the folder for one more user, who must close it too.
func (f *Folder) Share() *Folder {
	f.sharers.Add(1)
	return f
}

// Close frees the folder once all its users have called it. Their runners must be closed first.
func (f *Folder) Close() {
	if f.sharers.Add(-1) >= 0 {
		return
	}
	f.weights.Free()
	f.Library.Close()
}
