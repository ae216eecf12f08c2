package layout

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/internal/testenv"
)

// mayRename lists the code that may rename over a path. The first two heed links and devices, in Go and in Python.
// The others rename only to paths that nnc chose.
var mayRename = []string{
	"internal/outfile/", "python/nnc/gym/_export.py",
	"compiler/internal/base/cache/", "compiler/internal/cpu/bundle/install.go",
}

func TestOnlyOutfileReplacesWhatUsersName(t *testing.T) {
	renames := regexp.MustCompile(`google/renameio|\b(os|unix|syscall)\.(Rename\w*|replace|rename)\(|shutil\.move\(`)
	root, found := os.DirFS(testenv.Root(t)), 0
	require.NoError(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		isGo := strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go")
		isPython := strings.HasPrefix(path, "python/nnc/") && strings.HasSuffix(path, ".py")
		if err != nil || !isGo && !isPython {
			return err
		}
		source, err := fs.ReadFile(root, path)
		if renames.Match(source) {
			found++
			covers := func(allowed string) bool { return strings.HasPrefix(path, allowed) }
			assert.True(t, slices.ContainsFunc(mayRename, covers),
				"%s renames files itself: use internal/outfile", path)
		}
		return err
	}))
	assert.NotZero(t, found)
}
