package driver

import (
	"os"
	"path/filepath"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
)

// Files lists what loading a MODEL argument reads. Of a model that does not open, it knows only the paths given.
func Files(path, weights string) (files []string) {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	if !info.IsDir() {
		files = append(files, path)
	}
	if weights != "" {
		files = append(files, weights)
	}
	if bundle.IsFolder(path) {
		return append(files, within(path+"/", bundle.Files(path))...)
	}
	if second, err := os.Stat(weights); isStream(info) || err == nil && isStream(second) {
		return files // a pipe can be read only once
	}
	dir, _ := filepath.Split(path)
	if info.IsDir() {
		dir = filepath.Dir(filepath.Clean(path)) + "/"
	}
	names, _ := companions(SourceWith(path, weights))
	return append(files, within(dir, names)...)
}

func isStream(info os.FileInfo) bool { return !info.IsDir() && !info.Mode().IsRegular() }

// within does not clean the paths, since .. after a link leaves the link's target.
func within(prefix string, names []string) (paths []string) {
	for _, name := range names {
		paths = append(paths, prefix+name)
	}
	return paths
}

func companions(source Source) (names []string, err error) {
	defer reportBug(&err)
	model, err := source.Open()
	if err != nil {
		return nil, err
	}
	if spread, ok := model.(interface{ Companions() []string }); ok {
		names = spread.Companions()
	}
	return names, model.Close()
}
