package compiler

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/internal/outfile"
)

// Files lists the files that [Load] would read: the model's own, its weights and any profile. It parses the model to
// find them. A file may be listed twice.
func Files(path string, options Options) []string {
	files := append(driver.Files(path, options.Weights), options.Precision.Profile)
	return slices.DeleteFunc(files, func(file string) bool { return file == "" })
}

// spare refuses an output that is one of a model's files.
func spare(path string, options Options, label, output string) error {
	var ledger outfile.Ledger
	if err := ledger.Writes(label, output); err != nil {
		return err
	}
	return ledger.Reads("the model", func() []string { return Files(path, options) })
}

// configFor converts the options, for the model at path.
func (o Options) configFor(path string) (driver.Config, error) {
	if err := spare(path, o, "the trace", o.Trace); err != nil {
		return driver.Config{}, err
	}
	return driver.ParseOptions(o)
}
