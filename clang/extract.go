package clang

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nnc/nnc/internal/outfile"
)

// Extraction is the result of [Extract].
type Extraction struct {
	Modules int      `json:"modules"`
	Failed  []string `json:"failed"` // sources that did not compile
	Clang   string   `json:"clang"`
}

// Extract compiles the sources of a compile_commands.json into a corpus in dir, and touches no file of the build. The
// compiler, if not empty, stands in for the build's own, and options that it refuses are left out. A source that is not
// built for size is extracted at -Oz. If progress is not nil, it is called after each source.
func Extract(ctx context.Context, database, dir, compiler string, progress func(done, total int)) (*Extraction, error) {
	units, err := findUnits(ctx, database, compiler)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(units, func(u *unit) bool { return u.resized }) {
		slog.Info("sources that are not built with -Os or -Oz are extracted at -Oz")
	}
	nameModules(units)
	// Without its description, a folder that is only partly rewritten cannot pass for a corpus.
	path := filepath.Join(dir, descriptionFile)
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var mutex sync.Mutex
	done := 0
	err = inParallel(ctx, len(units), func(ctx context.Context, i int) error {
		var files map[string][]byte
		u := units[i]
		if u.problem == nil {
			files, u.problem = u.extract(ctx)
		}
		mutex.Lock()
		defer mutex.Unlock()
		if done++; progress != nil {
			progress(done, len(units))
		}
		return cmp.Or(ctx.Err(), writeModule(filepath.Join(dir, u.module), files))
	})
	if err != nil {
		return nil, err
	}
	d := description{Format: corpusVersion, Clang: units[0].tool.Path, ClangVersion: units[0].tool.Version}
	result := &Extraction{Clang: d.ClangVersion, Failed: []string{}}
	var dropped []string
	for _, u := range units {
		if dropped = append(dropped, u.dropped...); u.problem == nil {
			d.Modules = append(d.Modules, filepath.ToSlash(u.module))
		} else {
			slog.Warn(fmt.Sprintf("leaving out %s: %v", u.file, u.problem))
			result.Failed = append(result.Failed, u.file)
		}
	}
	if slices.Sort(dropped); len(dropped) > 0 {
		slog.Info("leaving out options that clang does not take: " + strings.Join(slices.Compact(dropped), " "))
	}
	if result.Modules = len(d.Modules); result.Modules == 0 {
		return nil, fmt.Errorf("none of the sources in %s compiled; build the project first if it generates headers",
			database)
	}
	data, err := json.MarshalIndent(d, "", "  ")
	if err != nil {
		return nil, err
	}
	return result, outfile.Write(path, append(data, '\n'))
}

// findUnits returns the first command for each C or C++ source.
func findUnits(ctx context.Context, database, compiler string) (units []*unit, err error) {
	all, err := readDatabase(database)
	if err != nil {
		return nil, err
	}
	tools := map[string]*tool{}
	for _, u := range all {
		name := cmp.Or(compiler, u.driver[0])
		if tools[name] == nil {
			if t, err := findClang(ctx, name); err == nil {
				tools[name] = t
			} else if compiler != "" || isSource(u.file) {
				return nil, fmt.Errorf("%s: %w", database, err)
			}
		}
		u.tool = tools[name]
	}
	err = inParallel(ctx, len(all), func(ctx context.Context, i int) error {
		if u := all[i]; u.tool != nil {
			u.driver = []string{u.tool.Path}
			u.problem = u.findJob(ctx)
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	var others []string
	for _, u := range all {
		if u.job == nil && (u.problem == nil || !isSource(u.file)) {
			others = append(others, u.file)
		} else if !seen[u.file] {
			seen[u.file], units = true, append(units, u)
		}
	}
	if units == nil {
		return nil, fmt.Errorf("%s has no command that compiles C or C++", database)
	}
	if others = slices.DeleteFunc(others, func(file string) bool { return seen[file] }); len(others) > 0 {
		slog.Info(fmt.Sprintf("leaving out %d command(s) that compile no C or C++ to an object; the first is for %s",
			len(others), others[0]))
	}
	return units, nil
}

// nameModules names each module by the path of its source below the folder that holds them all.
func nameModules(units []*unit) {
	root := filepath.Dir(units[0].file)
	for _, u := range units {
		for root != "/" && !strings.HasPrefix(u.file, root+"/") {
			root = filepath.Dir(root)
		}
	}
	for _, u := range units {
		u.module = strings.TrimPrefix(strings.TrimPrefix(u.file, root), "/")
	}
}

func writeModule(path string, files map[string][]byte) error {
	for extension, data := range files {
		if err := outfile.MkdirAll(filepath.Dir(path)); err != nil {
			return err
		}
		if err := outfile.Write(path+extension, data); err != nil {
			return err
		}
	}
	return nil
}
