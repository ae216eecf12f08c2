package bundle

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// filler writes a folder of empty files that a manifest lists, leaving out one.
func filler(missing string, names ...string) func(string) error {
	return func(staging string) error {
		manifest, err := json.Marshal(listing{names})
		err = errors.Join(err, os.WriteFile(filepath.Join(staging, ManifestFile), manifest, 0o666))
		for _, name := range names {
			if name != missing {
				err = errors.Join(err, os.WriteFile(filepath.Join(staging, name), nil, 0o666))
			}
		}
		return err
	}
}

func namesIn(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// A staged file that is missing stops the merge there, and like a kill it undoes nothing.
func TestAMergeThatStoppedAnywhereCanBeFollowed(t *testing.T) {
	for _, stop := range []string{"a", "b", "c"} {
		for _, next := range [][]string{{"a", "b", "c"}, {"d"}} {
			dir := t.TempDir()
			require.NoError(t, os.WriteFile(filepath.Join(dir, "mine"), nil, 0o666))
			require.NoError(t, install(dir, filler("", "b", "old")))
			require.Error(t, install(dir, filler(stop, "a", "b", "c")))
			require.ErrorContains(t, install(dir, filler("", "mine")), "it would replace mine")
			require.NoError(t, install(dir, filler("", next...)))
			assert.Equal(t, append(next, "mine", ManifestFile), namesIn(t, dir))
		}
	}
}

func TestOnlyAbandonedStagingIsRemoved(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{".nnc-1", ".nnc-2"} {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, name, stagingName), 0o777))
	}
	unlock, locked := lockFolder(filepath.Join(dir, ".nnc-2"), unix.LOCK_EX)
	defer unlock()
	require.True(t, locked)
	require.NoError(t, install(dir, filler("", "a")))
	assert.Equal(t, []string{".nnc-2", "a", ManifestFile}, namesIn(t, dir))
}
