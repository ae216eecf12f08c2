package compileflags

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/compiler"
)

// ReadsModel refuses the call if one of its outputs is among a model's files.
func (f *Flags) ReadsModel(call *cli.Call, path string) error {
	return call.Reads("the model", func() []string {
		return compiler.Files(path, compiler.Options{Weights: f.Options.Weights})
	})
}

var unsafeInC = regexp.MustCompile(`^[^A-Za-z]+|[^A-Za-z0-9]+`)

// NamePattern matches whatever C identifier the compiler makes of a name.
func NamePattern(name string) string { return unsafeInC.ReplaceAllString(name, "*") }

// ModelPattern matches the name that the compiler gives the files that it makes of a MODEL argument.
func ModelPattern(path string) string {
	if info, err := os.Stat(path); err != nil || info.IsDir() || strings.HasPrefix(filepath.Ext(path), ".pb") {
		return "*" // built-in and Caffe2 models are not named after a file
	}
	return NamePattern(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
}
