// Command generate writes POLICIES/internal/NAME/policy.go for each SavedModel POLICIES/NAME. It stands in for
// `nnc policy aot`, which cannot be built while the code that it would replace is broken.
//
//	generate POLICIES NAME...
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/modelrunner"
)

func generate(policies, name string) (path string, source []byte, err error) {
	source, err = modelrunner.Generate(filepath.Join(policies, name), name)
	return filepath.Join(policies, "internal", name, "policy.go"), source, err
}

func main() {
	log.SetFlags(0)
	for _, name := range os.Args[2:] {
		path, source, err := generate(os.Args[1], name)
		if err == nil {
			err = outfile.Write(path, source)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}
