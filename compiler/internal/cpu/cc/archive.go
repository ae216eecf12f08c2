package cc

import (
	"context"
	"os"
	"path/filepath"

	"github.com/nnc/nnc/compiler/internal/base/cache"
)

// Archive returns the static library of the same code as Library's.
func (t *Toolchain) Archive(ctx context.Context, entry string, units []Unit) ([]byte, error) {
	files := t.files(units)
	entryFile := t.entryFile(entry, files)
	name := entryFile.key + ".a"
	if archive, ok := t.Cache.Get(name); ok {
		return archive.Data, nil
	}
	objects, err := t.compileAll(ctx, append(files, entryFile), nil)
	if err != nil {
		return nil, err
	}
	archive, err := t.archive(ctx, name, objects)
	return archive.Data, err
}

func (t *Toolchain) entryFile(entry string, files []file) file {
	return t.fileOf(Unit{Name: "nnc_entry", Source: withSymbols(entry, files), Baseline: true})
}

func (t *Toolchain) archive(ctx context.Context, name string, objects []cache.Entry) (cache.Entry, error) {
	dir, remove, err := t.Cache.TempDir()
	if err != nil {
		return cache.Entry{}, err
	}
	defer remove()
	if err := listCopies(dir, objects); err != nil {
		return cache.Entry{}, err
	}
	archiver, args := t.path, []string{"qcsD", "output", "@" + objectList}
	if t.isZig() {
		args = append([]string{"ar"}, args...)
	} else if archiver, err = t.locate(ctx, "-print-prog-name=ar"); err != nil {
		return cache.Entry{}, err
	}
	if _, _, err := t.run(ctx, dir, archiver, args...); err != nil {
		return cache.Entry{}, err
	}
	return t.keepOutput(dir, name)
}

// keepOutput stores the file called output that a tool has written.
func (t *Toolchain) keepOutput(dir, name string) (cache.Entry, error) {
	data, err := os.ReadFile(filepath.Join(dir, "output"))
	if err != nil {
		return cache.Entry{}, err
	}
	return t.Cache.Put(name, data, cache.Notes{})
}
