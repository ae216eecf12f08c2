package cc

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/nnc/nnc/compiler/internal/base/cache"
)

// Object returns the units and an entry source as one relocatable object.
// Exports gives the name that each of the entry's symbols has there.
// All others are local, so any number of such objects link into one program, and the compiler's
// support routines are inside, so only libc and libm remain to be linked.
func (t *Toolchain) Object(
	ctx context.Context, entry string, units []Unit, exports map[string]string, progress Progress,
) (cache.Entry, error) {
	if t.isZig() {
		return cache.Entry{}, errors.New("zig cannot make a bundle's object: install gcc or clang with binutils")
	}
	linked, err := t.relocatable(ctx, entry, units, progress)
	if err != nil {
		return cache.Entry{}, err
	}
	needed, err := undefinedSymbols(linked.Data)
	if err != nil {
		return cache.Entry{}, err
	}
	// The assembler names this table even where nothing refers to it, which looks like a need of one more library.
	args := []string{"--strip-unneeded-symbol", "_GLOBAL_OFFSET_TABLE_"}
	for _, symbol := range slices.Sorted(maps.Keys(exports)) {
		name := exports[symbol]
		if slices.Contains(needed, name) {
			return cache.Entry{}, fmt.Errorf(
				"the code calls the C library's %s, so it cannot itself have that name",
				name,
			)
		}
		args = append(args, "--redefine-sym", symbol+"="+name, "--keep-global-symbol", name)
	}
	object, err := t.objcopy(ctx, linked, args)
	object.TextBytes = linked.TextBytes
	return object, err
}

func (t *Toolchain) relocatable(
	ctx context.Context,
	entry string,
	units []Unit,
	progress Progress,
) (cache.Entry, error) {
	flags := []string{"-r", "-nostdlib"}
	support, err := t.locate(ctx, "-print-libgcc-file-name")
	if err != nil {
		return cache.Entry{}, err
	}
	if _, err := os.Stat(support); err == nil { // clang may have none for a device
		flags = append(flags, support)
	}
	return t.link(ctx, ".o", entry, units, progress, flags...)
}

func (t *Toolchain) objcopy(ctx context.Context, object cache.Entry, args []string) (cache.Entry, error) {
	name := cache.Key(append([]string{filepath.Base(object.Path)}, args...)...) + ".o"
	if copied, ok := t.Cache.Get(name); ok {
		return copied, nil
	}
	tool, err := t.locate(ctx, "-print-prog-name=objcopy")
	if err != nil {
		return cache.Entry{}, err
	}
	dir, remove, err := t.Cache.TempDir()
	if err != nil {
		return cache.Entry{}, err
	}
	defer remove()
	if _, _, err := t.run(ctx, dir, tool, append(args, object.Path, "output")...); err != nil {
		return cache.Entry{}, err
	}
	return t.keepOutput(dir, name)
}

func undefinedSymbols(object []byte) (names []string, _ error) {
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return nil, err
	}
	symbols, err := file.Symbols()
	for _, symbol := range symbols {
		if symbol.Section == elf.SHN_UNDEF {
			names = append(names, symbol.Name)
		}
	}
	return names, err
}
