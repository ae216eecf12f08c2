package bundle

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
)

// Glow says how to write a bundle with Glow's ABI.
type Glow struct {
	Name    string // of the files and macros
	Entry   string // of the function; the default is Name
	Dynamic bool   // sizes and offsets are in NAME_config, not in macros
	Verbose bool   // the header lists the constants too
	Threads int
}

// Legal returns the options with the names as C and Glow have them.
func (g Glow) Legal() (Glow, error) {
	g.Name, g.Entry = legalName(g.Name), legalName(cmp.Or(g.Entry, g.Name))
	if slices.Contains(reservedNames, g.Entry) || g.Dynamic && g.Entry == g.Name+"_config" {
		return g, fmt.Errorf("a C function cannot be called %s: choose another name with -main-entry-name", g.Entry)
	}
	return g, nil
}

// Files names what [WriteGlow] writes.
func (g Glow) Files() []string {
	names := []string{g.Name + ".o", g.Name + ".h", g.Name + ".weights.bin"}
	if !g.Dynamic {
		names = append(names, g.Name+".weights.txt")
	}
	return names
}

func (g Glow) exports() map[string]string {
	exports := map[string]string{"nnc_bundle_entry": g.Entry}
	if g.Dynamic {
		exports["nnc_bundle_config"] = g.Name + "_config"
	}
	return exports
}

// WriteGlow writes the object, header and weights of the only variant into a folder, and leaves its other files alone.
// The options must be legal.
func WriteGlow(ctx context.Context, dir string, toolchain *cc.Toolchain, c Contents, g Glow) (*Manifest, error) {
	w := newGlowWriter(toolchain, c, g)
	runtime := crt.BareRuntime()
	if w.manifest.Plans[0].Threads > 1 {
		runtime = crt.Runtime()
	}
	return w.manifest, installFiles(dir, func(staging string) error {
		return w.writeFiles(
			ctx,
			filepath.Join(staging, g.Name),
			w.fill(glowSourceTemplate),
			append(crt.Units(w.kernels), runtime),
		)
	})
}

func newGlowWriter(toolchain *cc.Toolchain, c Contents, g Glow) *glowWriter {
	m := &Manifest{Name: g.Name, Arch: toolchain.Target.Arch, ISA: toolchain.Target.ISA}
	w := &glowWriter{writer: writer{Contents: c, toolchain: toolchain, manifest: m}, options: g}
	w.layOut()
	w.placeholders, w.mutableBytes = placePorts(c.Variants[0].Program)
	return w
}

type glowWriter struct {
	writer
	options      Glow
	placeholders []placeholder
	mutableBytes int
}

// writeFiles makes those whose paths begin with stem.
func (w *glowWriter) writeFiles(ctx context.Context, stem, source string, units []cc.Unit) error {
	object, err := w.toolchain.Object(ctx, source, units, w.options.exports(), w.Progress)
	if err != nil {
		return err
	}
	w.manifest.CodeBytes = int(object.TextBytes)
	if err := w.writeWeights(ctx, stem+".weights.bin"); err != nil {
		return err
	}
	if !w.options.Dynamic {
		if err := writeInitialiser(ctx, stem+".weights.txt", stem+".weights.bin"); err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile(stem+".o", object.Data, 0o666),
		os.WriteFile(stem+".h", []byte(w.fill(glowHeaderTemplate)), 0o666),
		ctx.Err(),
	)
}

// writeInitialiser spells a file's bytes as the elements of a C array.
func writeInitialiser(ctx context.Context, path, binaryPath string) (err error) {
	const bytesInALine, digits = 20, "0123456789ABCDEF"
	binary, err := os.Open(binaryPath)
	if err != nil {
		return err
	}
	defer func() { _ = binary.Close() }()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	text, block := bufio.NewWriterSize(file, 1<<20), make([]byte, bytesInALine<<12)
	for ctx.Err() == nil {
		count, err := io.ReadFull(binary, block)
		for row := range slices.Chunk(block[:count], bytesInALine) {
			line := text.AvailableBuffer()
			for _, b := range row {
				line = append(line, ' ', '0', 'X', digits[b>>4], digits[b&15], ',')
			}
			_, _ = text.Write(append(line, '\n')) // Flush reports it
		}
		if err == io.EOF || err == io.ErrUnexpectedEOF {
			return text.Flush()
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}
