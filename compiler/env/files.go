package env

import (
	"os"
	"path/filepath"

	"github.com/nnc/nnc/compiler/internal/run/driver"
)

// Files lists what a copy of the corpus's nth model needs, by the paths from the folder that it lies in.
// A built-in model needs nothing.
func (e *Environment) Files(n int) (dir string, names []string) {
	path := e.description.Modules[n].Name
	info, err := os.Stat(path)
	if err != nil {
		return "", nil
	}
	if !info.IsDir() {
		names = append(names, filepath.Base(path))
	}
	// A model that does not open goes alone, and its episodes say what is wrong with it.
	if model, err := driver.SourceWith(path, "").Open(); err == nil {
		defer func() { _ = model.Close() }()
		if spread, ok := model.(interface{ Companions() []string }); ok {
			names = append(names, spread.Companions()...)
		}
	}
	return filepath.Dir(path), names
}
