package bundle

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/checksum"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Contents is what goes in a folder.
type Contents struct {
	Name     string
	Variants []Variant
	Threads  int

	Inputs, Outputs []frontend.Port // if set, they name the dimensions that are open or differ between variants
	Metadata        *frontend.Metadata
	Ranges          map[string][2]int
	Lean            bool // only what loading needs: no sources, header or static library
	PackTables      bool // makes the library smaller, and its source harder to read
	Progress        cc.Progress
	Packed          func(source []byte) // hears of each weight that has been read
	// CheckArena, if set, may refuse a plan for the most working memory that it can need.
	CheckArena func(bytes int, isBounded bool) error
}

// Variant is one plan. A run takes the first that serves it.
type Variant struct {
	*crt.Stage
	Inputs     []instr.Port // the model's
	Values     []Value      // the contents of inputs that it, or a stage before it, was made for
	Conditions []string     // what its guards ask, for people
	Ceilings   []int        // of the symbols, in the runs that an arena of the header's size must serve
}

// Whole returns the variant of a program that takes all the model's inputs, and has fixed shapes.
func Whole(p *instr.Program, values []Value) Variant {
	v := Variant{Stage: crt.Whole(p), Inputs: p.Inputs, Values: values}
	for _, value := range values {
		v.Pins = append(v.Pins, crt.Pin{Place: crt.Place{Input: value.Input}, Data: value.Data})
	}
	return v
}

// Write builds a folder. It may replace an earlier one, and leaves alone any other files that are there.
func Write(ctx context.Context, dir string, toolchain *cc.Toolchain, c Contents) (*Manifest, error) {
	m := &Manifest{Version: version, Name: Identifier(c.Name), Arch: toolchain.Target.Arch, ISA: toolchain.Target.ISA}
	w := writer{Contents: c, toolchain: toolchain, manifest: m}
	write := w.write
	if m.Arch == target.WasmArch {
		m.Name, w.PackTables, write = WasmName, true, w.writeWasm
	}
	w.layOut()
	for i := 0; c.CheckArena != nil && i < len(w.plans); i++ {
		if err := c.CheckArena(w.mostArena(i)); err != nil {
			return nil, err
		}
	}
	return m, install(dir, func(staging string) error { return write(ctx, staging) })
}

type writer struct {
	Contents
	toolchain *cc.Toolchain
	manifest  *Manifest

	kernels []*instr.Kernel
	plans   []*crt.Plan
	offsets map[*weights.Segment]int
}

func (w *writer) layOut() {
	m, all := w.manifest, new(instr.Program)
	for _, v := range w.Variants {
		if v.Program != nil {
			all.Body = append(all.Body, v.Program.Body...)
		}
	}
	w.kernels, w.offsets = all.Kernels(), map[*weights.Segment]int{}
	m.DotProducts = slices.ContainsFunc(w.kernels, cgen.UsesDotProducts)
	m.Kernels, m.WeightBytes, m.Ranges = len(w.kernels), weightsHeaderBytes, w.Ranges
	var store weights.Store
	var inputs, outputs [][]instr.Port
	for _, v := range w.Variants {
		layout := store.Place(cmp.Or(v.Program, new(instr.Program)))
		placement := crt.Placement{Threads: w.Threads, Kernels: w.kernels, Buffer: layout.Locate}
		encoded := v.Encode(placement, len(layout.Segments))
		plan := Plan{
			Number: v.Number, After: v.After, Inputs: examples(v.Inputs), Outputs: examples(v.Outputs()),
			Values: v.Values, Segments: []int{}, Outline: encoded.Outline,
		}
		for _, segment := range layout.Segments {
			if _, ok := w.offsets[segment]; !ok {
				w.offsets[segment] = m.WeightBytes
				m.WeightBytes += segment.Size
			}
			plan.Segments = append(plan.Segments, w.offsets[segment])
		}
		if v.Need == crt.NoNeed {
			inputs, outputs = append(inputs, v.Inputs), append(outputs, v.Outputs())
			ports := commonPorts([][]instr.Port{v.Inputs}, nil)
			plan.Takes = Takes(ports, instr.TypesOf(v.Inputs), append(plan.conditions(ports), v.Conditions...))
		}
		m.Plans, w.plans = append(m.Plans, plan), append(w.plans, encoded)
	}
	m.Inputs, m.Outputs = commonPorts(inputs, w.Inputs), commonPorts(outputs, w.Outputs)
	m.Metadata = w.Metadata
	m.ID = w.identify()
}

func examples(ports []instr.Port) []Type {
	types := make([]tensor.Type, len(ports))
	for i, port := range ports {
		types[i] = port.Example()
	}
	return StoredTypes(types)
}

// identify hashes all that the library and the weights must agree on. The kernels' names stand for
// the packing of the weights.
func (w *writer) identify() string {
	m := w.manifest
	parts := []string{fmt.Sprint(m.ISA, len(m.Inputs), len(m.Outputs), m.Kernels, m.WeightBytes)}
	for i, plan := range m.Plans {
		parts = append(parts, fmt.Sprint(w.plans[i].Terms, w.plans[i].Words, plan.Segments))
		for _, call := range plan.Calls {
			parts = append(parts, call.Kernel)
		}
	}
	return fmt.Sprintf("nnc weights %d %s", version, cache.Key(parts...))
}

// commonPorts leaves open the extents that are open in a variant, or in which the variants differ.
func commonPorts(variants [][]instr.Port, declared []frontend.Port) []frontend.Port {
	ports := make([]frontend.Port, len(variants[0]))
	for i, first := range variants[0] {
		port := frontend.PortOf(first.Name, first.Example())
		for _, other := range variants {
			port = widen(port, other[i].Shape)
		}
		if declared != nil {
			port.Meaning = declared[i].Meaning
		}
		for axis, dim := range port.Dims {
			if dim.Extent < 0 && declared != nil && len(declared[i].Dims) == len(port.Dims) {
				port.Dims[axis].Name = declared[i].Dims[axis].Name
			}
		}
		ports[i] = port
	}
	return ports
}

func widen(port frontend.Port, shape sym.Shape) frontend.Port {
	if len(shape) != len(port.Dims) {
		port.AnyRank, port.Dims = true, nil
	}
	for axis, dim := range port.Dims {
		if !sym.Same(dim.Extent, shape[axis]) {
			port.Dims[axis].Extent = -1
		}
	}
	return port
}

func (w *writer) write(ctx context.Context, dir string) error {
	m := w.manifest
	header, source := w.sources()
	entry := withHeader(source, m.Name, header)
	units := append(crt.Units(w.kernels), crt.Runtime(), crt.Chooser())
	library, err := w.toolchain.Library(ctx, entry, units, w.Progress)
	if err != nil {
		return err
	}
	m.LibraryCRC, m.CodeBytes = crc32.ChecksumIEEE(library.Data), int(library.TextBytes)
	files := map[string]string{m.LibraryFile(): string(library.Data)}
	m.Files = []string{m.WeightsFile()}
	if !w.Lean {
		archive, err := w.toolchain.Archive(ctx, entry, units)
		if err != nil {
			return err
		}
		files[m.ArchiveFile()] = string(archive)
		files[m.Name+".h"], files[m.Name+".c"] = header, source
		addSources(files, w.toolchain, "kernels", units[:len(w.kernels)]...)
		addSources(files, w.toolchain, "runtime", crt.Runtime(), crt.Chooser())
		files["runtime/nnc_entry.h"] = w.toolchain.Headers["nnc_entry.h"]
	}
	if err := w.writeWeights(ctx, filepath.Join(dir, m.WeightsFile())); err != nil {
		return err
	}
	return errors.Join(m.writeWith(dir, files), ctx.Err())
}

func withHeader(source, name, header string) string {
	return strings.Replace(source, fmt.Sprintf("#include \"%s.h\"\n", name), header, 1)
}

// writeWith writes the manifest, and the files that it does not list yet.
func (m *Manifest) writeWith(dir string, files map[string]string) error {
	m.Files = slices.AppendSeq(m.Files, maps.Keys(files))
	slices.Sort(m.Files)
	manifest, err := m.encode()
	if err != nil {
		return err
	}
	files[ManifestFile] = string(manifest)
	return writeFiles(dir, files)
}

func writeFiles(dir string, files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666))
		if err != nil {
			return err
		}
	}
	return nil
}

func addSources(files map[string]string, toolchain *cc.Toolchain, folder string, units ...cc.Unit) {
	for _, u := range units {
		files[folder+"/"+u.Name+".c"] = u.Source
		for _, name := range toolchain.Includes(u.Source) {
			files[folder+"/"+name] = toolchain.Headers[name]
		}
	}
}

func (w *writer) writeWeights(ctx context.Context, path string) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if _, err := file.WriteString(w.manifest.ID); err != nil {
		return err
	}
	for segment, offset := range w.offsets {
		if err := segment.Write(ctx, file, int64(offset), w.Packed); err != nil {
			return err
		}
	}
	if err := file.Truncate(int64(w.manifest.WeightBytes)); err != nil {
		return err
	}
	size := int64(w.manifest.WeightBytes - weightsHeaderBytes)
	sum, err := checksum.Of(io.NewSectionReader(file, weightsHeaderBytes, size), size)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(binary.LittleEndian.AppendUint64(nil, sum), checksumOffset)
	return err
}
