package cc

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// framesExtension is that of the file in which the compiler lists each function's frame.
const framesExtension = ".su"

// A Footprint is what code takes on a device.
type Footprint struct {
	FlashBytes int      // with the compiler's support routines, but not the C library's
	StackBytes int      // the most that a call of the entry can take
	Library    []string // the C library's functions that it calls
}

// Measure takes an entry source that calls the units, which call nothing of each other's.
func (t *Toolchain) Measure(ctx context.Context, entry string, units []Unit, progress Progress) (f Footprint, _ error) {
	files := t.files(units)
	files = append(files, t.entryFile(entry, files))
	objects, err := t.compileAll(ctx, files, progress)
	if err != nil {
		return f, err
	}
	frames := make([]int, len(files))
	for i, object := range objects {
		if frames[i], err = t.frameBytes(ctx, files[i]); err != nil {
			return f, err
		}
		if called, err := undefinedSymbols(object.Data); err != nil {
			return f, err
		} else if i < len(units) {
			frames[i] += libraryStack(called)
		}
	}
	f.StackBytes = frames[len(units)] + slices.Max(append(frames[:len(units):len(units)], 0))
	linked, err := t.relocatable(ctx, entry, units, nil)
	if err != nil {
		return f, err
	}
	if f.FlashBytes, err = sectionBytes(linked.Data, elf.SHF_ALLOC); err != nil {
		return f, err
	}
	f.Library, err = undefinedSymbols(linked.Data)
	return f, err
}

// frameBytes adds up the frames of all a file's functions, since none of them is recursive.
func (t *Toolchain) frameBytes(ctx context.Context, f file) (total int, _ error) {
	frames, isKnown := t.Cache.Get(f.key + framesExtension)
	if !isKnown {
		if _, err := t.compileAfresh(ctx, f); err != nil {
			return 0, err
		}
		frames, _ = t.Cache.Get(f.key + framesExtension) // a file with no functions may have no list
	}
	for line := range strings.Lines(string(frames.Data)) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		bytes, err := strconv.Atoi(fields[max(len(fields)-2, 0)])
		if err != nil || fields[len(fields)-1] == "dynamic" {
			return 0, fmt.Errorf("the C compiler gives no bound for a function's stack: %s", line)
		}
		total += bytes
	}
	return total, nil
}

// libraryStack is an allowance for functions whose frames the compiler has not seen. Reducing the argument of a sine
// takes the most.
func libraryStack(called []string) (bytes int) {
	const forSupport, forMaths = 96, 1024
	for _, name := range called {
		if strings.HasPrefix(name, "__") || strings.HasPrefix(name, "mem") {
			bytes = max(bytes, forSupport)
		} else {
			bytes = forMaths
		}
	}
	return bytes
}

// Firmware links a program for a device, from sources that start it and a static library.
func (t *Toolchain) Firmware(
	ctx context.Context,
	sources []string,
	linkerScript string,
	library []byte,
) ([]byte, error) {
	dir, remove, err := t.Cache.TempDir()
	if err != nil {
		return nil, err
	}
	defer remove()
	args := slices.Concat(t.flags, []string{"-nostartfiles", "-Tscript", "-o", "output"})
	for _, source := range sources {
		object, err := t.compile(ctx, t.fileOf(Unit{Name: "nnc_firmware", Source: source}))
		if err != nil {
			return nil, err
		}
		args = append(args, object.Path)
	}
	args = append(args, "model.a", "-lm")
	if specs, err := t.locate(ctx, "-print-file-name=picolibc.specs"); err == nil && filepath.IsAbs(specs) {
		args = append(args, "--specs="+specs)
	}
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "script"), []byte(linkerScript), 0o666),
		os.WriteFile(filepath.Join(dir, "model.a"), library, 0o666)); err != nil {
		return nil, err
	}
	if _, _, err := t.runCompiler(ctx, dir, args...); err != nil {
		return nil, fmt.Errorf("running on an emulated board needs %s-gcc with picolibc or newlib: %w",
			t.Target.Triple(), err)
	}
	return os.ReadFile(filepath.Join(dir, "output"))
}
