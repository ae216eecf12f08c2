package layout

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/internal/testenv"
)

const module = "github.com/nnc/nnc/"

type goPackage struct {
	ImportPath, Name, Export string
	Standard, DepOnly        bool
	Deps, CgoFiles           []string
}

func listPackages(t *testing.T, args ...string) (packages []goPackage) {
	const fields = "ImportPath,Name,Export,Standard,DepOnly,Deps,CgoFiles"
	command := exec.Command("go", append([]string{"list", "-json=" + fields}, args...)...)
	command.Dir = testenv.Root(t)
	command.Stderr = t.Output()
	printed, err := command.Output()
	require.NoError(t, err)
	for decoder := json.NewDecoder(bytes.NewReader(printed)); decoder.More(); {
		var p goPackage
		require.NoError(t, decoder.Decode(&p))
		packages = append(packages, p)
	}
	require.NotEmpty(t, packages)
	return packages
}

// mayUse lists the folders that each may depend on, even through internal/. The first five know no compiler.
var mayUse = map[string][]string{
	"features":    {},
	"logger":      {"features"},
	"modelrunner": {"features"},
	"advisor":     {"features", "logger", "modelrunner"},
	"training":    {"features", "logger", "modelrunner", "advisor"},
	"policies":    {"features", "logger", "modelrunner", "advisor"},
	"compiler":    {"features", "logger", "modelrunner", "advisor"},
	"clang":       {"features", "logger", "modelrunner", "advisor", "training"},
}

// unrestricted folders hold programs and the plumbing that they share.
var unrestricted = []string{"cmd", "examples", "internal", "bench", "scripts"}

func folderOf(path string) (string, bool) {
	path, ours := strings.CutPrefix(path, module)
	folder, _, _ := strings.Cut(path, "/")
	return folder, ours
}

func TestImportDirections(t *testing.T) {
	for _, p := range listPackages(t, "./...") {
		assert.Empty(t, p.CgoFiles, "%s must build without cgo", p.ImportPath)
		folder, _ := folderOf(p.ImportPath)
		if slices.Contains(unrestricted, folder) {
			continue
		}
		require.Contains(t, mayUse, folder, "a new top-level folder needs a row")
		allowed := append([]string{folder, "internal"}, mayUse[folder]...)
		if p.ImportPath == module+"compiler/env" { // so that a program that only runs models links no training
			allowed = append(allowed, "training")
		}
		for _, dep := range p.Deps {
			if used, ours := folderOf(dep); ours {
				assert.Contains(t, allowed, used, "%s must not depend on %s", p.ImportPath, dep)
			}
		}
	}
}

func TestOnlyTheClusterProgramLinksTemporalAndTheCloud(t *testing.T) {
	for _, p := range listPackages(t, "./...") {
		linked := slices.ContainsFunc(p.Deps, func(dep string) bool {
			return strings.HasPrefix(dep, "go.temporal.io/") || strings.HasPrefix(dep, "gocloud.dev/")
		})
		assert.Equal(t, strings.HasPrefix(p.ImportPath, module+"cmd/nnc-cluster"), linked, p.ImportPath)
	}
}

func TestFeaturesNeedsOnlyTheStandardLibrary(t *testing.T) {
	for _, p := range listPackages(t, "-deps", "./features") {
		assert.True(t, p.Standard || !p.DepOnly, p.ImportPath)
	}
}
