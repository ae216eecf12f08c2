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
	"github.com/nnc/nnc/compiler/internal/front/frontend"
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
	if f.Version > firstFormat && sum != binary.LittleEndian.Uint64(header[checksumOffset:]) {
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
		return notTheLibrary(path)
	}
	f.Library, err = native.OpenCopy(f.LibraryFile(), data, f.Name+"_nnc_exports")
	return err
}

func notTheLibrary(path string) error {
	return fmt.Errorf("%s is damaged, or is not the library that %s describes", path, ManifestFile)
}

// Loaded returns the plans, ready for a runner made from the folder's library.
func (f *Folder) Loaded() *native.Plans {
	byNumber := map[int]*native.Plan{}
	var plans []*native.Plan
	for _, saved := range f.Plans {
		byNumber[saved.Number] = &native.Plan{Outline: saved.Outline, Number: saved.Number}
		plans = append(plans, byNumber[saved.Number])
	}
	for i, saved := range f.Plans {
		if f.Version == firstFormat {
			plans[i].Exact = &native.Exact{
				Inputs: Types(saved.Inputs), Outputs: Types(saved.Outputs), Segments: saved.Segments,
				Contents: map[int][]byte{},
			}
			for _, value := range saved.Values {
				plans[i].Exact.Contents[value.Input] = value.Data
			}
		} else {
			plans[i].Before = byNumber[saved.After]
		}
	}
	return f.Library.Plans(plans, f.weights)
}

// Refusal says why the folder has no plan for inputs of these types, or for their contents.
func (m *Manifest) Refusal(inputs []tensor.Type, isForContents bool) error {
	for i, port := range m.Inputs {
		for axis, dim := range port.Dims {
			within, isBounded := m.Ranges[dim.Name]
			if !isBounded || len(port.Dims) != inputs[i].Rank() {
				continue
			}
			if extent := inputs[i].Shape[axis]; extent < within[0] || extent > within[1] {
				return fmt.Errorf("input %q is %v, but the model was saved for %q from %d to %d",
					port.Name, inputs[i], dim.Name, within[0], within[1])
			}
		}
	}
	given := Takes(m.Inputs, inputs, nil)
	if isForContents {
		given += " with these contents"
	}
	return fmt.Errorf("the saved model has no plan for %s; it takes %s", given, m.offers())
}

func (m *Manifest) offers() string {
	var offers []string
	for _, plan := range m.Plans {
		if m.Version == firstFormat {
			offers = append(offers, Takes(m.Inputs, Types(plan.Inputs), plan.conditions(m.Inputs)))
		} else if plan.Takes != "" && !slices.Contains(offers, plan.Takes) {
			offers = append(offers, plan.Takes)
		}
	}
	return strings.Join(offers, "; or ")
}

// Takes lists inputs of some types, and what else must hold of them.
func Takes[T fmt.Stringer](ports []frontend.Port, types []T, conditions []string) string {
	const shown = 6
	var texts []string
	for i, typ := range types[:min(len(types), shown)] {
		texts = append(texts, fmt.Sprintf("%q %v", ports[i].Name, typ))
	}
	if len(types) > shown {
		texts = append(texts, "...")
	}
	if len(conditions) > 0 {
		texts = append(texts, "where "+strings.Join(conditions, " and "))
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
