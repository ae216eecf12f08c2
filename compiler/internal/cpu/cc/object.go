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

// Object writes the units and an entry source as one relocatable object, and
// returns the size of its code. Exports gives the name that each of the entry's symbols has there.
// All others are local, so any number of such objects link into one program, and the compiler's
// support routines are inside, so only libc and libm remain to be linked.
func (t *Toolchain) Object(
	ctx context.Context, path, entry string, units []Unit, exports map[string]string, progress Progress,
) (int, error) {
	if t.isZig() {
		return 0, errors.New("zig cannot make a bundle's object: install gcc or clang with binutils")
	}
	support, err := t.locate(ctx, "-print-libgcc-file-name")
	if err != nil {
		return 0, err
	}
	linked, err := t.link(ctx, ".o", entry, units, progress, "-r", "-nostdlib", support)
	if err != nil {
		return 0, err
	}
	needed, err := undefinedSymbols(linked.Data)
	if err != nil {
		return 0, err
	}
	// The assembler names this table even where nothing refers to it, which looks like a need of one more library.
	args := []string{"--strip-unneeded-symbol", "_GLOBAL_OFFSET_TABLE_"}
	for _, symbol := range slices.Sorted(maps.Keys(exports)) {
		name := exports[symbol]
		if slices.Contains(needed, name) {
			return 0, fmt.Errorf("the code calls the C library's %s, so it cannot itself have that name", name)
		}
		args = append(args, "--redefine-sym", symbol+"="+name, "--keep-global-symbol", name)
	}
	object, err := t.objcopy(ctx, linked, args)
	if err != nil {
		return 0, err
	}
	return int(linked.TextBytes), os.WriteFile(path, object.Data, 0o666)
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
