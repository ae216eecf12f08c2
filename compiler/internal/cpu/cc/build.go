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
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/base/trace"
)

// Unit is a C file that defines one hidden symbol.
type Unit struct {
	Name     string // of the symbol
	Source   string
	Baseline bool // it must run on any processor of the architecture
}

// Progress hears how many of the units that were not in the cache have been built, from none to all.
type Progress func(done, total int)

func (t *Toolchain) unitFlags(u Unit) []string {
	if u.Baseline {
		return nil
	}
	return t.Target.Flags()
}

// Compile returns an object for each unit.
func (t *Toolchain) Compile(ctx context.Context, units []Unit, progress Progress) ([]cache.Entry, error) {
	files := make([]file, len(units))
	for i, u := range units {
		files[i] = t.fileOf(u)
	}
	return t.compileAll(ctx, files, progress)
}

func (t *Toolchain) compileAll(ctx context.Context, files []file, progress Progress) ([]cache.Entry, error) {
	objects := make([]cache.Entry, len(files))
	var missing []int
	done, total := 0, 0
	for i, f := range files {
		var ok bool
		if objects[i], ok = t.Cache.Get(f.key + ".o"); !ok {
			missing, total = append(missing, i), total+len(f.units)
		}
	}
	isHeard := progress != nil && total > 0 && t.absence == nil && ctx.Value(quietKey{}) == nil
	var mu sync.Mutex
	report := func(built int) {
		mu.Lock()
		defer mu.Unlock()
		if done += built; isHeard {
			progress(done, total)
		}
	}
	report(0)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, i := range missing {
		group.Go(func() (err error) {
			if objects[i], err = t.compile(ctx, files[i]); err == nil {
				report(len(files[i].units))
			}
			return err
		})
	}
	return objects, group.Wait()
}

func (t *Toolchain) compile(ctx context.Context, f file) (cache.Entry, error) {
	// Another process may have built it while this one waited its turn.
	if object, ok := t.Cache.Get(f.key + ".o"); ok {
		return object, nil
	}
	return t.compileAfresh(ctx, f)
}

func (t *Toolchain) compileAfresh(ctx context.Context, f file) (cache.Entry, error) {
	flags := append(t.unitFlags(f.units[0]), "-c")
	if t.Target.Device != nil {
		flags = append(flags, "-fstack-usage")
	}
	var names []string
	for _, u := range f.units {
		flags, names = append(flags, "-D"+u.Name+"="+f.symbol(u)), append(names, u.Name)
	}
	defer t.traceRun(strings.Join(names, " "), trace.Now())
	return t.build(ctx, f.key, ".o", f.source(), flags, nil)
}

// Time compiles a unit even if the cache has it, and returns the processor time that it took.
func (t *Toolchain) Time(ctx context.Context, u Unit) (time.Duration, error) {
	object, err := t.compileAfresh(ctx, t.fileOf(u))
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
		list := listObjects
		if t.Target.Arch == target.WasmArch {
			list = listCopies
		}
		if err := list(dir, objects); err != nil {
			return cache.Entry{}, err
		}
		args = append(args, "@"+objectList)
	}
	_, cpu, err := t.runCompiler(ctx, dir, append(args, flags...)...)
	if err != nil {
		return cache.Entry{}, t.blameAge(err)
	}
	if frames, err := os.ReadFile(filepath.Join(dir, "output"+framesExtension)); err == nil {
		if _, err := t.Cache.Put(key+framesExtension, frames, cache.Notes{}); err != nil {
			return cache.Entry{}, err
		}
	}
	data, err := os.ReadFile(filepath.Join(dir, "output"))
	if err != nil {
		return cache.Entry{}, err
	}
	text := len(data)
	if t.Target.Arch != target.WasmArch {
		text, err = sectionBytes(data, elf.SHF_EXECINSTR)
	}
	if err != nil {
		return cache.Entry{}, fmt.Errorf("the output of %s: %w", t.path, err)
	}
	return t.Cache.Put(key+extension, data, cache.Notes{TextBytes: int64(text), CPU: cpu})
}

const objectList = "objects"

// listObjects writes a response file, since thousands of paths do not fit on a command line.
func listObjects(dir string, objects []cache.Entry) error {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	var list strings.Builder
	for _, object := range objects {
		list.WriteString(`"` + escape.Replace(object.Path) + "\"\n")
	}
	return os.WriteFile(filepath.Join(dir, objectList), []byte(list.String()), 0o666)
}

// listCopies is for tools that would read the notes which end the cache's own files. Those are never the same twice.
func listCopies(dir string, objects []cache.Entry) error {
	copies := slices.Clone(objects)
	for i, object := range objects {
		copies[i].Path = filepath.Base(object.Path)
		if err := os.WriteFile(filepath.Join(dir, copies[i].Path), object.Data, 0o666); err != nil {
			return err
		}
	}
	return listObjects(dir, copies)
}

func sectionBytes(object []byte, flag elf.SectionFlag) (int, error) {
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return 0, err
	}
	size := 0
	for _, section := range file.Sections {
		if section.Flags&flag != 0 && section.Type != elf.SHT_NOBITS {
			size += int(section.Size)
		}
	}
	return size, nil
}

// withSymbols returns the entry's source, made to refer to the files' objects.
func withSymbols(entry string, files []file) string {
	var source strings.Builder
	for _, f := range files {
		// The full key makes the source's own key depend on every unit.
		fmt.Fprintf(&source, "// %s\n", f.key)
		for _, u := range f.units {
			fmt.Fprintf(&source, "#define %s %s\n", u.Name, f.symbol(u))
		}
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

// Module is Library for WebAssembly. The module imports nothing of WASI's, and its host must call _initialize first.
func (t *Toolchain) Module(
	ctx context.Context,
	entry string,
	units []Unit,
	exports []string,
	progress Progress,
) (cache.Entry, error) {
	if _, err := t.compileAll(ctx, t.files(units), progress); err != nil {
		return cache.Entry{}, fmt.Errorf("%w\n%s", err, wasmNeeds)
	}
	flags := []string{
		"-mexec-model=reactor",
		"-Wl,--stack-first,-z,stack-size=1048576,--compress-relocations,--strip-all",
	}
	if t.Debug {
		flags[1], _, _ = strings.Cut(flags[1], ",--compress")
	}
	for _, name := range exports {
		flags = append(flags, "-Wl,--export="+name)
	}
	module, err := t.link(ctx, ".wasm", entry, units, nil, flags...)
	if err != nil {
		return module, fmt.Errorf("%w\n%s", err, wasmNeeds)
	}
	return module, nil
}

const wasmNeeds = "WebAssembly needs clang with lld, WASI's C library and clang's own for wasm32: " +
	"the WASI SDK has them, and so do Debian's clang, lld, wasi-libc and libclang-rt-dev-wasm32"

var systemLibraries = []string{"-pthread", "-Wl,--as-needed", "-lm"}

func (t *Toolchain) link(
	ctx context.Context, extension, entry string, units []Unit, progress Progress, flags ...string,
) (cache.Entry, error) {
	files := t.files(units)
	source := withSymbols(entry, files)
	key := t.sourceKey(source, flags...)
	if linked, ok := t.Cache.Get(key + extension); ok {
		return linked, nil
	}
	objects, err := t.compileAll(ctx, files, progress)
	if err != nil {
		return cache.Entry{}, err
	}
	defer t.traceRun("link", trace.Now())
	return t.build(ctx, key, extension, source, flags, objects)
}

func (t *Toolchain) traceRun(name string, start int64) {
	t.Trace.Add(trace.CCompiler, "cc", name, start, trace.Now(), nil)
}

// locate asks for the path of a tool or a library, since a cross compiler has its own.
func (t *Toolchain) locate(ctx context.Context, question string) (string, error) {
	path, err := t.ask(ctx, t.identity, append(slices.Clip(t.flags), question)...)
	return strings.TrimSpace(path), err
}

type quietKey struct{}

// Quietly returns a context for builds that nobody waits for. They report no progress, and give way to runs.
func Quietly(ctx context.Context) context.Context { return context.WithValue(ctx, quietKey{}, true) }
