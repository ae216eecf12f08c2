package layout

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite api.txt")

// TestPublicAPI makes every change to what Go programs may import a visible one.
func TestPublicAPI(t *testing.T) {
	packages, exports := listPackages(t, "-deps", "-export", "./..."), map[string]string{}
	for _, p := range packages {
		exports[p.ImportPath] = p.Export
	}
	openExports := func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", openExports)
	var current []string
	for _, p := range packages {
		if p.DepOnly || p.Name == "main" || p.Export == "" || strings.Contains(p.ImportPath+"/", "/internal/") {
			continue
		}
		imported, err := compiled.Import(p.ImportPath)
		require.NoError(t, err)
		for _, line := range declarations(imported) {
			assert.NotContains(t, line, "internal/", "a public declaration names a type that users cannot")
			current = append(current, strings.TrimPrefix(p.ImportPath, module)+": "+line+"\n")
		}
	}
	path := filepath.Join(testenv.Root(t), "api.txt")
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(slices.Sorted(slices.Values(current)), "")), 0o644))
	}
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	promised := slices.Collect(strings.Lines(string(text)))
	for _, line := range promised {
		assert.True(t, slices.Contains(current, line), "changed or removed, which breaks users: %s", line)
	}
	for _, line := range current {
		assert.True(t, slices.Contains(promised, line),
			"new; to promise it for good, run go test ./internal/layout -update: %s", line)
	}
}

// declarations gives one line for each exported name, field and method.
func declarations(p *types.Package) (lines []string) {
	qualify := func(other *types.Package) string {
		if other == p {
			return ""
		}
		return strings.TrimPrefix(other.Path(), module)
	}
	for _, name := range p.Scope().Names() {
		object := p.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		line := types.ObjectString(object, qualify)
		switch object := object.(type) {
		case *types.Const:
			line += " = " + object.Val().ExactString()
		case *types.TypeName:
			if fields, isStruct := object.Type().Underlying().(*types.Struct); isStruct {
				line = "type " + name + " struct"
				for field := range fields.Fields() {
					if field.Exported() {
						typ := types.TypeString(field.Type(), qualify)
						lines = append(lines, fmt.Sprintf("field %s.%s %s", name, field.Name(), typ))
					}
				}
			}
			for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
				if method.Obj().Exported() {
					lines = append(lines, types.ObjectString(method.Obj(), qualify))
				}
			}
		}
		lines = append(lines, line)
	}
	return lines
}
