package cc

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/target"
)

// installed is what the cache remembers of a compiler, so that what it built can be found without it.
type installed struct {
	Path    string
	Program string // changes whenever the compiler's file does
	Banner  string
}

func compilerNames(config Config) []string {
	switch {
	case config.Compiler != "":
		return []string{config.Compiler}
	case config.Target.Arch == target.WasmArch:
		// Debian names clang by its release, and only some of those that are installed may have wasm32's library.
		names := []string{"clang"}
		libraries, _ := filepath.Glob("/usr/lib/llvm-*/lib/clang/*/lib/wasi")
		for _, library := range slices.Backward(libraries) {
			release, _, _ := strings.Cut(strings.TrimPrefix(library, "/usr/lib/llvm-"), "/")
			names = append(names, "clang-"+release)
		}
		return names
	case config.Target.IsForeign():
		return []string{config.Target.Triple() + "-gcc", "clang", "zig"}
	}
	return []string{"cc", "gcc", "clang", "zig"}
}

// identify returns the compiler that is installed, or else the last that was. In that case it sets t.absence.
func (t *Toolchain) identify(ctx context.Context) (installed, error) {
	names := compilerNames(t.Config)
	record := cache.Key(append(names, t.Target.Arch)...) + ".compiler"
	var last installed
	entry, isKnown := t.Cache.Get(record)
	isKnown = isKnown && json.Unmarshal(entry.Data, &last) == nil

	path, err := lookUp(names)
	if err != nil {
		if t.absence = err; isKnown {
			return last, nil
		}
		return last, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return last, err
	}
	t.path = path
	found := installed{Path: path, Program: cache.Key(path, fmt.Sprint(info.Size(), info.ModTime().UnixNano()))}
	if found.Banner, err = t.ask(ctx, found.Program, "-v"); err == nil && found != last {
		data, _ := json.Marshal(found)                  // strings cannot fail
		_, _ = t.Cache.Put(record, data, cache.Notes{}) // a cache that is read-only still serves with a compiler
	}
	return found, err
}

func lookUp(names []string) (string, error) {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("no C compiler: cannot find %s; install gcc or clang (for Python, pip install ziglang "+
		"will do), or name one with -cc", strings.Join(names, " or "))
}

// ask returns what a compiler prints for these arguments. It runs it only the first time.
func (t *Toolchain) ask(ctx context.Context, program string, args ...string) (string, error) {
	name := cache.Key(append([]string{program}, args...)...) + ".answer"
	if entry, ok := t.Cache.Get(name); ok {
		return string(entry.Data), nil
	}
	dir, remove, err := t.Cache.TempDir()
	if err != nil {
		return "", err
	}
	defer remove()
	output, _, err := t.runCompiler(ctx, dir, args...)
	if err != nil {
		return "", err
	}
	_, err = t.Cache.Put(name, output, cache.Notes{})
	return string(output), err
}
