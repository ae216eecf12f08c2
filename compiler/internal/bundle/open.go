package bundle

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nnc/nnc/compiler/internal/native"
	"github.com/nnc/nnc/compiler/internal/target"
	"github.com/nnc/nnc/compiler/internal/tensor"
)

// Folder is a saved folder, loaded into this process.
type Folder struct {
	*Manifest
	Library *native.Library
	weights *native.Memory
}

// Open loads a folder's library and weights.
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
		return nil, fmt.Errorf("%s was compiled for %s, which this processor lacks; compile it with -target=%s", dir, needed, target.Host().ISA)
	}
	path := filepath.Join(dir, m.WeightsFile())
	if f.weights, err = native.ReadFile(path); err != nil {
		return nil, err
	}
	if len(f.weights.Bytes) != m.WeightBytes || !bytes.HasPrefix(f.weights.Bytes, []byte(m.ID)) {
		return nil, fmt.Errorf("%s is cut short, or belongs to another library", path)
	}
	return f, nil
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
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	f.Library, err = native.OpenLibrary(spell(path, f.LibraryCRC), f.Name+"_nnc_exports")
	return err
}

var versions = struct {
	sync.Mutex
	atPath map[string][]uint32
}{atPath: map[string][]uint32{}}

// spell gives each library that has stood at a path its own spelling of it. Given a name that it has open, the system's
// loader returns the old code, even if the folder has been saved over since.
func spell(path string, checksum uint32) string {
	versions.Lock()
	defer versions.Unlock()
	if !slices.Contains(versions.atPath[path], checksum) {
		versions.atPath[path] = append(versions.atPath[path], checksum)
	}
	dir, file := filepath.Split(path)
	return dir + strings.Repeat("./", slices.Index(versions.atPath[path], checksum)) + file
}

// Executable returns one of the plans, ready for a runner made from the folder's library.
func (f *Folder) Executable(plan int) *native.Executable {
	e := &native.Executable{Outline: f.Plans[plan].Outline, Table: f.Library.Plan(plan), Kernels: f.Library.Kernels(f.Kernels)}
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
			slices.EqualFunc(plan.Values[:len(known)], known, func(v Value, t *tensor.Tensor) bool { return bytes.Equal(v.Data, t.Data) }) {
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

// Close frees the folder. Its runners must be closed first.
func (f *Folder) Close() {
	f.weights.Free()
	f.Library.Close()
}
