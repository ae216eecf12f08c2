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
	ImportPath, Name, Export  string
	Standard, DepOnly         bool
	Deps, CgoFiles            []string
	TestImports, XTestImports []string
}

func listPackages(t *testing.T, args ...string) (packages []goPackage) {
	const fields = "ImportPath,Name,Export,Standard,DepOnly,Deps,CgoFiles,TestImports,XTestImports"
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

// folders lists the top-level folders that hold Go, from the top down, with those below it that each may depend on,
// even through internal/. Training and those under it know no compiler.
var folders = []struct {
	name   string
	mayUse []string
}{
	{"cmd", libraries},
	{"examples", libraries},
	{"bench", libraries},
	{"scripts", libraries},
	{"compiler", []string{"advisor", "modelrunner", "logger", "features"}},
	{"clang", []string{"training", "advisor", "modelrunner", "logger", "features"}},
	{"policies", []string{"advisor", "modelrunner", "logger", "features"}},
	{"training", []string{"advisor", "modelrunner", "logger", "features"}},
	{"advisor", []string{"modelrunner", "logger", "features"}},
	{"modelrunner", []string{"features"}},
	{"logger", []string{"features"}},
	{"features", nil},
}

var libraries = []string{"compiler", "clang", "policies", "training", "advisor", "modelrunner", "logger", "features"}

// leavesMayUse is all that internal/ may depend on. Its packages for the files of policies need these types.
var leavesMayUse = []string{"modelrunner", "features"}

// tiers lists the folders of compiler/internal from the top down.
var tiers = []string{"test", "tools", "run", "cpu", "front", "opt", "ir", "base"}

// folderUnder returns the folder directly under parent that holds a package, if it lies under parent.
func folderUnder(parent, path string) (string, bool) {
	path, isUnder := strings.CutPrefix(path, module+parent)
	folder, _, _ := strings.Cut(path, "/")
	return folder, isUnder
}

func TestImportsPointDownTheFolders(t *testing.T) {
	mayUse := map[string][]string{"internal": leavesMayUse}
	for _, folder := range slices.Backward(folders) {
		for _, used := range folder.mayUse {
			require.Contains(t, mayUse, used, "%s may use only folders that are listed below it", folder.name)
		}
		mayUse[folder.name] = folder.mayUse
	}
	for _, p := range listPackages(t, "./...") {
		folder, _ := folderUnder("", p.ImportPath)
		require.Contains(t, mayUse, folder, "a new top-level folder needs a row")
		allowed := append([]string{folder, "internal"}, mayUse[folder]...)
		if p.ImportPath == module+"compiler/env" { // so that a program that only runs models links no training
			allowed = append(allowed, "training")
		}
		for _, dep := range p.Deps {
			if used, ours := folderUnder("", dep); ours {
				assert.Contains(t, allowed, used, "%s must not depend on %s", p.ImportPath, dep)
			}
		}
	}
}

// Tests keep to the order too, but any may use the tier "test", whose own tests may use the whole compiler.
func TestImportsPointDownTheCompilersTiers(t *testing.T) {
	const parent = "compiler/internal/"
	for _, p := range listPackages(t, "./"+parent+"...") {
		tier, _ := folderUnder(parent, p.ImportPath)
		require.Contains(t, tiers, tier, "%s lies in no tier", p.ImportPath)
		check := func(imports, allowed []string) {
			for _, path := range imports {
				if folder, _ := folderUnder("", path); folder == "compiler" {
					used, isInternal := folderUnder(parent, path)
					assert.True(t, isInternal && slices.Contains(allowed, used),
						"%s must not depend on %s, which is above it", p.ImportPath, path)
				}
			}
		}
		below := tiers[slices.Index(tiers, tier):]
		check(p.Deps, below)
		if tier != "test" {
			check(slices.Concat(p.TestImports, p.XTestImports), append([]string{"test"}, below...))
		}
	}
}

func TestNothingUsesCgo(t *testing.T) {
	for _, p := range listPackages(t, "./...") {
		assert.Empty(t, p.CgoFiles, "%s must build without cgo", p.ImportPath)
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
