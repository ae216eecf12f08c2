package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/units"
)

// Device is what a manifest says of a model for a microcontroller. It has one plan, and its weights are in its code.
type Device struct {
	Target     string   `json:"target"`
	StackBytes int      `json:"stack_bytes"`
	StateBytes int      `json:"state_bytes"`       // with the count of runs
	Library    []string `json:"library,omitempty"` // the C library's functions that it calls
}

// DeviceModel is a model for a microcontroller, built and not yet written.
type DeviceModel struct {
	*Manifest
	Archive        []byte
	Header, Source string

	write func(ctx context.Context, dir string) error
}

// ArchiveFile names the static library.
func (m *Manifest) ArchiveFile() string { return "lib" + m.Name + ".a" }

// PortBytes returns the size of a device model's inputs and outputs.
func (m *Manifest) PortBytes() (bytes int) {
	for _, port := range slices.Concat(m.Plans[0].Inputs, m.Plans[0].Outputs) {
		bytes += tensor.Type(port).Bytes()
	}
	return bytes
}

// DeviceStateBytes returns what a program keeps between its runs on a device.
func DeviceStateBytes(p *instr.Program) int {
	if p.StateBytes == 0 && !slices.ContainsFunc(p.Kernels(), (*instr.Kernel).CountsRuns) {
		return 0
	}
	return 8 * (1 + tensor.CeilDiv(p.StateBytes, 8))
}

// BuildDevice compiles the only variant.
func BuildDevice(ctx context.Context, toolchain *cc.Toolchain, c Contents) (*DeviceModel, error) {
	w, err := newDeviceWriter(toolchain, c, Identifier(c.Name))
	if err != nil {
		return nil, err
	}
	m := w.manifest
	d := &DeviceModel{Manifest: m, Source: w.source(w.plainEntry())}
	if err := w.measure(ctx, d.whole(w.header())); err != nil {
		return nil, err
	}
	d.Header = w.header()
	packed := tensor.New(tensor.Uint8, tensor.Shape{m.WeightBytes}).Data
	if err := w.weights.Pack(ctx, packed, c.Packed); err != nil {
		return nil, err
	}
	constants := cc.Unit{Name: m.Name + "_weights", Source: weightsSource(m.Name, packed), Baseline: true}
	if d.Archive, err = toolchain.Archive(ctx, d.Whole(), append(slices.Clip(w.units), constants)); err != nil {
		return nil, err
	}
	m.LibraryCRC = crc32.ChecksumIEEE(d.Archive)
	d.write = func(ctx context.Context, dir string) error {
		files := map[string]string{
			m.ArchiveFile(): string(d.Archive), m.Name + ".h": d.Header, m.Name + ".c": d.Source,
			constants.Name + ".c": constants.Source,
		}
		addSources(files, toolchain, "kernels", w.units...)
		return install(dir, func(staging string) error { return errors.Join(m.writeWith(staging, files), ctx.Err()) })
	}
	return d, nil
}

// Whole returns the source with its header in it.
func (d *DeviceModel) Whole() string { return d.whole(d.Header) }

func (d *DeviceModel) whole(header string) string { return withHeader(d.Source, d.Name, header) }

// Write makes the model's folder. It may replace an earlier one, and leaves alone any other files that are there.
func (d *DeviceModel) Write(ctx context.Context, dir string) error { return d.write(ctx, dir) }

// OpenDevice reads a folder, and returns nil if that is not for a microcontroller.
func OpenDevice(dir string) (*DeviceModel, error) {
	m, err := readManifest(dir)
	if err != nil || m.Device == nil {
		return nil, err
	}
	archive, archiveErr := os.ReadFile(filepath.Join(dir, m.ArchiveFile()))
	header, headerErr := os.ReadFile(filepath.Join(dir, m.Name+".h"))
	source, sourceErr := os.ReadFile(filepath.Join(dir, m.Name+".c"))
	if err := cmp.Or(archiveErr, headerErr, sourceErr); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(archive) != m.LibraryCRC {
		return nil, notTheLibrary(filepath.Join(dir, m.ArchiveFile()))
	}
	return &DeviceModel{Manifest: m, Archive: archive, Header: string(header), Source: string(source)}, nil
}

type deviceWriter struct {
	toolchain *cc.Toolchain
	progress  cc.Progress
	manifest  *Manifest
	calls     crt.Straight
	units     []cc.Unit
	weights   *weights.Segment
}

func newDeviceWriter(toolchain *cc.Toolchain, c Contents, name string) (*deviceWriter, error) {
	t, program := toolchain.Target, c.Variants[0].Program
	layout := new(weights.Store).Place(program)
	m := &Manifest{
		Version: version, Name: name, Arch: t.Arch, ISA: t.ISA, WeightBytes: layout.Fresh.Size,
		Inputs:  commonPorts([][]instr.Port{program.Inputs}, c.Inputs),
		Outputs: commonPorts([][]instr.Port{program.Outputs}, c.Outputs),
		Device:  &Device{Target: t.Device.Name, StateBytes: DeviceStateBytes(program)},
		Plans:   []Plan{{Inputs: examples(program.Inputs), Outputs: examples(program.Outputs), Segments: []int{}}},
	}
	plan := &m.Plans[0]
	plan.ArenaBytes, plan.Threads = program.WorkingBytes(), 1
	const addressable = 1 << 30
	if most := max(m.WeightBytes, plan.ArenaBytes+m.PortBytes()); most > addressable {
		return nil, fmt.Errorf("the model takes %s, and a microcontroller's may take at most %s",
			units.Bytes(most), units.Bytes(addressable))
	}
	w := &deviceWriter{toolchain: toolchain, progress: c.Progress, manifest: m, weights: layout.Fresh}
	w.calls = crt.Straighten(program, func(b *instr.Buffer) int {
		_, offset, _ := layout.Locate(b)
		return offset
	})
	w.units, plan.Calls = crt.Units(program.Kernels()), w.calls.Calls
	m.Kernels = len(w.units)
	w.nameByHeaders()
	return w, nil
}

// nameByHeaders keeps a kernel from standing in for one of another release, in a firmware with two models.
func (w *deviceWriter) nameByHeaders() {
	var renames []string
	for i, u := range w.units {
		var headers []string
		for _, name := range w.toolchain.Includes(u.Source) {
			headers = append(headers, w.toolchain.Headers[name])
		}
		name := u.Name + "_" + cache.Key(headers...)[:8]
		w.units[i], renames = cc.Unit{
			Name:   name,
			Source: strings.ReplaceAll(u.Source, u.Name, name),
		}, append(
			renames,
			u.Name+"(",
			name+"(",
		)
	}
	w.calls.Body = strings.NewReplacer(renames...).Replace(w.calls.Body)
}

func (w *deviceWriter) measure(ctx context.Context, entry string) error {
	m := w.manifest
	used, err := w.toolchain.Measure(ctx, entry, w.units, w.progress)
	m.CodeBytes, m.Device.StackBytes = used.FlashBytes, used.StackBytes
	m.Device.Library = slices.DeleteFunc(used.Library, func(name string) bool { return name == m.Name+"_weights" })
	return err
}
