// Package workdir keeps the meaning of a path that is used long after it was given.
package workdir

import (
	"os"
	"path/filepath"
)

// Anchor returns a path that means the same in any working directory. Unlike filepath.Abs it leaves an empty path
// empty, and does not clean, since .. after a link leaves the link's target.
func Anchor(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	dir, err := os.Getwd()
	if err != nil {
		return path // whoever uses it reports that
	}
	return dir + string(filepath.Separator) + path
}
