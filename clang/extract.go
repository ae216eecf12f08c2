package clang

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/kballard/go-shellquote"
	"golang.org/x/sync/errgroup"

	"github.com/nnc/nnc/internal/outfile"
)

// An entry of compile_commands.json.
type entry struct {
	Directory string   `json:"directory"`
	File      string   `json:"file"`
	Command   string   `json:"command"`
	Arguments []string `json:"arguments"`

	invocation
	tool   *tool
	module string
}

// Extraction is the result of [Extract].
type Extraction struct {
	Modules int      `json:"modules"`
	Failed  []string `json:"failed"` // sources that did not compile
	Clang   string   `json:"clang"`
}

// Extract compiles the sources of a compile_commands.json into a corpus in dir, and touches no file of
// the build. The compiler, if not empty, stands in for the build's own. A source that is not built for
// size is extracted at -Oz. If progress is not nil, it is called after each source.
func Extract(ctx context.Context, database, dir, compiler string, progress func(done, total int)) (*Extraction, error) {
	entries, err := readEntries(ctx, database, compiler)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(entries, func(e *entry) bool { return !e.forSize() }) {
		slog.Info("sources that are not built with -Os or -Oz are extracted at -Oz")
	}
	nameModules(entries)
	// Without its description, a folder that is only partly rewritten cannot pass for a corpus.
	path := filepath.Join(dir, descriptionFile)
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var mutex sync.Mutex
	done, problems := 0, make([]error, len(entries))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, e := range entries {
		workers.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			var sections map[string][]byte
			sections, problems[i] = e.embed(ctx)
			mutex.Lock()
			defer mutex.Unlock()
			if done++; progress != nil {
				progress(done, len(entries))
			}
			return cmp.Or(ctx.Err(), writeModule(filepath.Join(dir, e.module), sections))
		})
	}
	if err := workers.Wait(); err != nil {
		return nil, err
	}
	d := description{Format: corpusVersion, Clang: entries[0].tool.Path, ClangVersion: entries[0].tool.Version}
	result := &Extraction{Clang: d.ClangVersion, Failed: []string{}}
	for i, e := range entries {
		if problems[i] == nil {
			d.Modules = append(d.Modules, filepath.ToSlash(e.module))
		} else {
			slog.Warn(fmt.Sprintf("leaving out %s: %v", e.File, problems[i]))
			result.Failed = append(result.Failed, e.File)
		}
	}
	if result.Modules = len(d.Modules); result.Modules == 0 {
		return nil, fmt.Errorf("none of the sources in %s compiled; build the project first if it generates headers", database)
	}
	data, err := json.MarshalIndent(d, "", "  ")
	if err != nil {
		return nil, err
	}
	return result, outfile.Write(path, append(data, '\n'))
}

// readEntries returns the first command for each C or C++ source.
func readEntries(ctx context.Context, database, compiler string) (entries []*entry, err error) {
	if info, err := os.Stat(database); err == nil && info.IsDir() {
		database = filepath.Join(database, "compile_commands.json")
	}
	var all []entry
	if err := readJSON(database, &all); err != nil {
		return nil, err
	}
	home, err := filepath.Abs(filepath.Dir(database))
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	var others []string
	for i := range all {
		e := &all[i]
		if len(e.Arguments) == 0 {
			if e.Arguments, err = shellquote.Split(e.Command); err != nil {
				return nil, fmt.Errorf("%s: the command for %s: %w", database, e.File, err)
			}
		}
		if e.Arguments = withoutLauncher(e.Arguments); len(e.Arguments) == 0 || e.File == "" {
			return nil, fmt.Errorf(`%s: entry %d needs a "file", and a "command" or "arguments"`, database, i+1)
		}
		e.Directory = resolve(home, e.Directory)
		e.File = filepath.Clean(resolve(e.Directory, e.File))
		name := e.Arguments[0]
		if strings.Contains(name, "/") {
			name = resolve(e.Directory, name)
		}
		e.Arguments = expand(e.Arguments[1:], e.Directory, 0)
		if e.invocation = parseInvocation(e.Arguments); !e.makesObject {
			others = append(others, e.File)
			continue
		} else if seen[e.File] {
			continue
		}
		seen[e.File] = true
		if e.tool, err = findClang(ctx, cmp.Or(compiler, name)); err != nil {
			return nil, fmt.Errorf("%s: %w", database, err)
		}
		entries = append(entries, e)
	}
	if entries == nil {
		return nil, fmt.Errorf("%s has no command that compiles C or C++", database)
	}
	if others = slices.DeleteFunc(others, func(file string) bool { return seen[file] }); len(others) > 0 {
		slog.Info(fmt.Sprintf("leaving out %d command(s) that compile no C or C++ to an object; the first is for %s", len(others), others[0]))
	}
	return entries, nil
}

// withoutLauncher drops ccache, `nnc cc` and the like from the front of a command.
func withoutLauncher(command []string) []string {
	switch {
	case len(command) > 1 && slices.Contains([]string{"ccache", "sccache", "distcc", "icecc"}, filepath.Base(command[0])):
		return withoutLauncher(command[1:])
	case len(command) > 2 && filepath.Base(command[0]) == "nnc":
		for i := 2; i < len(command); i++ {
			if _, err := exec.LookPath(command[i]); err == nil {
				return withoutLauncher(command[i:])
			}
		}
	}
	return command
}

// nameModules names each module by the path of its source below the folder that holds them all.
func nameModules(entries []*entry) {
	root := filepath.Dir(entries[0].File)
	for _, e := range entries {
		for root != "/" && !strings.HasPrefix(e.File, root+"/") {
			root = filepath.Dir(root)
		}
	}
	for _, e := range entries {
		e.module = strings.TrimPrefix(strings.TrimPrefix(e.File, root), "/")
	}
}

// embed compiles the source with its bitcode and command embedded, and returns them by file extension.
func (e *entry) embed(ctx context.Context) (map[string][]byte, error) {
	var args []string
	for i := 0; i < len(e.Arguments); i++ {
		option := e.Arguments[i : i+1]
		if slices.Contains(takesValue, option[0]) && i+1 < len(e.Arguments) {
			option = e.Arguments[i : i+2]
			i++
		}
		if !hasAnyPrefix(option[0], "-o", "-M", "-Wp,-M", "-flto", "-fwhole-program-vtables", "-gsplit-dwarf", "-fstack-usage", "-save-temps", "-ftime-trace") {
			args = append(args, option...)
		}
	}
	if !e.forSize() {
		args = append(args, "-Oz")
	}
	var object, diagnostics bytes.Buffer
	compiler := exec.Command(e.tool.Path, append(args, "-w", "-Xclang", "-fembed-bitcode=all", "-o", "-")...)
	compiler.Dir, compiler.Stdout, compiler.Stderr = e.Directory, &object, &diagnostics
	if err := run(ctx, compiler, nil); err != nil {
		return nil, withDiagnostics(err, diagnostics.String())
	}
	file, err := elf.NewFile(bytes.NewReader(object.Bytes()))
	if err != nil {
		return nil, fmt.Errorf("its object is not ELF: %w", err)
	}
	sections := map[string][]byte{}
	for extension, name := range map[string]string{".bc": ".llvmbc", ".cmd": ".llvmcmd"} {
		if file.Section(name) == nil {
			return nil, fmt.Errorf("its object has no section %s", name)
		}
		if sections[extension], err = file.Section(name).Data(); err != nil {
			return nil, err
		}
	}
	return sections, nil
}

func writeModule(path string, sections map[string][]byte) error {
	for extension, data := range sections {
		if err := outfile.MkdirAll(filepath.Dir(path)); err != nil {
			return err
		}
		if err := outfile.Write(path+extension, data); err != nil {
			return err
		}
	}
	return nil
}
