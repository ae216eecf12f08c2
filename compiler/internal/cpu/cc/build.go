package cc

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/trace"
)

// Unit is a C file that defines one hidden symbol.
type Unit struct {
	Name     string // of the symbol
	Source   string
	Baseline bool // it must run on any processor of the architecture
}

// Progress hears how many of the units that were not in the cache have been built.
type Progress func(done, total int)

func (t *Toolchain) unitFlags(u Unit) []string {
	if u.Baseline {
		return nil
	}
	return t.Target.Flags()
}

func (t *Toolchain) unitKey(u Unit) string { return t.sourceKey(u.Source, t.unitFlags(u)...) }

// symbol is the unit's name in its object. Equal sources built for another target, or with other headers, must not
// stand in for each other when a program links two static libraries.
func (t *Toolchain) symbol(u Unit) string { return u.Name + "_" + t.unitKey(u)[:8] }

// Compile returns an object for each unit.
func (t *Toolchain) Compile(ctx context.Context, units []Unit, progress Progress) ([]cache.Entry, error) {
	objects := make([]cache.Entry, len(units))
	var missing []int
	for i, u := range units {
		var ok bool
		if objects[i], ok = t.Cache.Get(t.unitKey(u) + ".o"); !ok {
			missing = append(missing, i)
		}
	}
	var mu sync.Mutex
	done := 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, i := range missing {
		group.Go(func() (err error) {
			if objects[i], err = t.compile(ctx, units[i]); err == nil && progress != nil {
				mu.Lock()
				defer mu.Unlock()
				done++
				progress(done, len(missing))
			}
			return err
		})
	}
	return objects, group.Wait()
}

func (t *Toolchain) compile(ctx context.Context, u Unit) (cache.Entry, error) {
	key := t.unitKey(u)
	// Another process may have built it while this one waited its turn.
	if object, ok := t.Cache.Get(key + ".o"); ok {
		return object, nil
	}
	return t.compileAfresh(ctx, key, u)
}

func (t *Toolchain) compileAfresh(ctx context.Context, key string, u Unit) (cache.Entry, error) {
	defer t.traceRun(u.Name, trace.Now())
	return t.build(ctx, key, ".o", u.Source, append(t.unitFlags(u), "-c", "-D"+u.Name+"="+t.symbol(u)), nil)
}

// Time compiles a unit even if the cache has it, and returns the processor time that it took.
func (t *Toolchain) Time(ctx context.Context, u Unit) (time.Duration, error) {
	object, err := t.compileAfresh(ctx, t.unitKey(u), u)
	return object.CPU, err
}

// build runs the compiler on a source and objects. The source stays in the cache, for debuggers and error messages.
func (t *Toolchain) build(
	ctx context.Context, key, extension, source string, flags []string, objects []cache.Entry,
) (cache.Entry, error) {
	include, err := t.writeHeaders()
	if err != nil {
		return cache.Entry{}, err
	}
	sourcePath, err := t.Cache.PutText(key+".c", source)
	if err != nil {
		return cache.Entry{}, err
	}
	dir, remove, err := t.Cache.TempDir()
	if err != nil {
		return cache.Entry{}, err
	}
	defer remove()
	args := slices.Concat(t.flags, []string{"-pipe", "-I", include, "-o", "output", sourcePath})
	if len(objects) > 0 {
		if _, err := listObjects(dir, objects); err != nil {
			return cache.Entry{}, err
		}
		args = append(args, "@"+objectList)
	}
	_, cpu, err := run(ctx, dir, t.path, append(args, flags...)...)
	if err != nil {
		return cache.Entry{}, t.blameAge(err)
	}
	data, err := os.ReadFile(filepath.Join(dir, "output"))
	if err != nil {
		return cache.Entry{}, err
	}
	text, err := textBytes(data)
	if err != nil {
		return cache.Entry{}, fmt.Errorf("the output of %s: %w", t.path, err)
	}
	return t.Cache.Put(key+extension, data, cache.Notes{TextBytes: int64(text), CPU: cpu})
}

const objectList = "objects"

// listObjects writes a response file, since thousands of paths do not fit on a command line.
func listObjects(dir string, objects []cache.Entry) (string, error) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	var list strings.Builder
	for _, object := range objects {
		list.WriteString(`"` + escape.Replace(object.Path) + "\"\n")
	}
	path := filepath.Join(dir, objectList)
	return path, os.WriteFile(path, []byte(list.String()), 0o666)
}

func textBytes(object []byte) (int, error) {
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return 0, err
	}
	size := 0
	for _, section := range file.Sections {
		if section.Flags&elf.SHF_EXECINSTR != 0 {
			size += int(section.Size)
		}
	}
	return size, nil
}

// withSymbols returns the entry's source, made to refer to the units' objects.
func (t *Toolchain) withSymbols(entry string, units []Unit) string {
	var source strings.Builder
	for _, u := range units {
		fmt.Fprintf(&source, "#define %s %s\n", u.Name, t.symbol(u))
	}
	// The full keys make the source's own key depend on every unit.
	for _, u := range units {
		fmt.Fprintf(&source, "// %s\n", t.unitKey(u))
	}
	return source.String() + entry
}

// Library returns the shared library made of the units and an entry source, which refers to them by name.
func (t *Toolchain) Library(ctx context.Context, entry string, units []Unit, progress Progress) (cache.Entry, error) {
	return t.link(ctx, ".so", entry, units, progress, append([]string{"-shared", "-Wl,-z,defs"}, systemLibraries...)...)
}

// Program is Library for an executable, whose entry source defines main.
func (t *Toolchain) Program(ctx context.Context, entry string, units []Unit) (cache.Entry, error) {
	return t.link(ctx, ".exe", entry, units, nil, systemLibraries...)
}

var systemLibraries = []string{"-pthread", "-Wl,--as-needed", "-lm"}

func (t *Toolchain) link(
	ctx context.Context, extension, entry string, units []Unit, progress Progress, flags ...string,
) (cache.Entry, error) {
	source := t.withSymbols(entry, units)
	key := t.sourceKey(source, flags...)
	if linked, ok := t.Cache.Get(key + extension); ok {
		return linked, nil
	}
	objects, err := t.Compile(ctx, units, progress)
	if err != nil {
		return cache.Entry{}, err
	}
	defer t.traceRun("link", trace.Now())
	return t.build(ctx, key, extension, source, flags, objects)
}

func (t *Toolchain) traceRun(name string, start int64) {
	t.Trace.Add(trace.CCompiler, "cc", name, start, trace.Now(), nil)
}

// Archive writes the static library of the same code as Library's, at an absolute path that must not exist.
func (t *Toolchain) Archive(ctx context.Context, path, entry string, units []Unit) error {
	entryUnit := Unit{Name: "nnc_entry", Source: t.withSymbols(entry, units), Baseline: true}
	objects, err := t.Compile(ctx, append(slices.Clip(units), entryUnit), nil)
	if err != nil {
		return err
	}
	dir, remove, err := t.Cache.TempDir()
	if err != nil {
		return err
	}
	defer remove()
	list, err := listObjects(dir, objects)
	if err != nil {
		return err
	}
	archiver, err := t.locate(ctx, "-print-prog-name=ar")
	if err != nil {
		return err
	}
	_, _, err = run(ctx, dir, archiver, "qcsD", path, "@"+list)
	return err
}

// locate asks for the path of a tool or a library, since a cross compiler has its own.
func (t *Toolchain) locate(ctx context.Context, question string) (string, error) {
	path, _, err := run(ctx, "", t.path, append(slices.Clip(t.flags), question)...)
	return string(bytes.TrimSpace(path)), err
}
