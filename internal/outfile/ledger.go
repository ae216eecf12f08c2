package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// ErrClash is in every error of a [Ledger].
var ErrClash = errors.New("choose another name")

// A Ledger hears what one job reads and writes, in any order, and refuses an output that is also an input or another
// output, by whatever path. A label says in messages how the user named the file. The zero value is empty.
type Ledger struct {
	outputs []output
	inputs  []input
}

type output struct {
	label, path string
	real        string
	patterns    []string          // of the files that it writes, if it is a folder
	targets     []string          // where those that are there already lead, or else real
	replaced    map[fileID]string // the paths of the plain files among them
}

type input struct {
	label string
	files func() map[fileID]string
}

type fileID struct{ device, inode uint64 }

func identify(paths []string) map[fileID]string {
	files := map[fileID]string{}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			stat := info.Sys().(*syscall.Stat_t)
			files[fileID{stat.Dev, stat.Ino}] = path
		}
	}
	return files
}

// Reads records inputs. It calls list only if some output is there already, so that may take time.
func (l *Ledger) Reads(label string, list func() []string) error {
	in := input{label, sync.OnceValue(func() map[fileID]string { return identify(list()) })}
	for _, out := range l.outputs {
		if err := out.spares(in); err != nil {
			return err
		}
	}
	l.inputs = append(l.inputs, in)
	return nil
}

// Writes records an output: a file, or given patterns as for [fs.Glob], a folder that gets such files.
func (l *Ledger) Writes(label, path string, patterns ...string) error {
	real, err := Resolve(path)
	if info, _ := os.Stat(path); err != nil || info != nil && info.Mode()&fs.ModeCharDevice != 0 {
		return nil //nolint:nilerr // writing will report it; and a terminal or a sink takes any number of outputs
	}
	out := output{label: label, path: path, real: real, patterns: patterns}
	var files []string
	if len(patterns) == 0 {
		files = []string{path}
	}
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(real), pattern)
		for _, name := range names {
			files = append(files, strings.TrimSuffix(path, "/")+"/"+name)
		}
	}
	for _, file := range files {
		if target, err := Resolve(file); err == nil {
			out.targets = append(out.targets, target)
		}
	}
	out.replaced = identify(files)
	for _, in := range l.inputs {
		if err := out.spares(in); err != nil {
			return err
		}
	}
	for _, other := range l.outputs {
		if out.reaches(other) || other.reaches(out) {
			return fmt.Errorf("%s (%s) and %s (%s) would write the same file; %w",
				other.label, other.path, label, path, ErrClash)
		}
	}
	l.outputs = append(l.outputs, out)
	return nil
}

func (o output) spares(in input) error {
	for id, path := range o.replaced {
		if read, clash := in.files()[id]; clash {
			if read != path {
				path += ", which is " + read
			}
			return fmt.Errorf("%s would overwrite %s, which is read as %s; %w", o.label, path, in.label, ErrClash)
		}
	}
	return nil
}

// reaches reports whether o would write where other needs a file or a folder.
func (o output) reaches(other output) bool {
	for id := range o.replaced {
		if _, shared := other.replaced[id]; shared {
			return true
		}
	}
	if len(o.patterns) == 0 {
		return other.real == o.real || strings.HasPrefix(other.real, o.real+"/")
	}
	return slices.ContainsFunc(other.targets, func(target string) bool {
		name, isInside := strings.CutPrefix(target, strings.TrimSuffix(o.real, "/")+"/")
		return slices.Contains(o.targets, target) ||
			isInside && slices.ContainsFunc(o.patterns, func(pattern string) bool {
				matches, _ := filepath.Match(pattern, name)
				return matches || name == filepath.Dir(pattern)
			})
	})
}
