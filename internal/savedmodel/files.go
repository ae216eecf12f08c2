package savedmodel

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Written names the files that nnc writes into a policy's folder.
var Written = []string{graphFile, OutputSpecFile}

// Files lists the files of the SavedModel that path names, as for [Load]. Any other file stands for itself.
func Files(path string) []string {
	files, dir := []string{path}, path
	if name := filepath.Base(path); name == graphFile || name == graphFile+"txt" {
		dir = filepath.Dir(path)
	}
	patterns := []string{graphFile, graphFile + "txt", OutputSpecFile, "fingerprint.pb", "variables/*", "assets/*"}
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range names {
			files = append(files, filepath.Join(dir, name))
		}
	}
	return files
}
