package feed

import (
	"os"
	"path/filepath"
)

// Files lists what specs of the form [NAME=]PATH may name. Without the model, any = may be the one that ends a name.
func Files(specs []string) (paths []string) {
	for _, spec := range specs {
		paths = append(paths, spec)
		for at := range len(spec) {
			if spec[at] == '=' {
				paths = append(paths, spec[at+1:])
			}
		}
	}
	return paths
}

// SampleFiles lists what [ListSamples] may read or return for the sources.
func SampleFiles(sources []string) (files []string) {
	for _, path := range Files(sources) {
		// A pipe is read only once.
		if info, err := os.Stat(path); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			found, _ := filesAt(path) // ListSamples reports it
			files = append(append(files, path), found...)
		}
	}
	return files
}

// Files lists the case's inputs and outputs.
func (c Case) Files() (files []string) {
	for _, dir := range c.DataSets {
		entries, _ := os.ReadDir(dir) // ReadNumbered reports it
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".pb" {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return files
}
