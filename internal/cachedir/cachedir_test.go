package cachedir

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPrivateTemporaryFolderStandsIn(t *testing.T) {
	home, temporary := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("HOME", home)
	usual, err := Find("")
	require.NoError(t, err)
	assert.Equal(t, Location{Dir: filepath.Join(home, ".cache", "nnc")}, usual)

	t.Setenv("HOME", "")
	homeless, err := Find("")
	require.NoError(t, err)
	assert.Equal(t, temporary, filepath.Dir(homeless.Dir))

	// Even root cannot make a folder in a file.
	blocked := filepath.Join(home, "file")
	require.NoError(t, os.WriteFile(blocked, nil, 0o666))
	instead, err := Find(blocked)
	require.NoError(t, err)
	assert.Equal(t, Location{homeless.Dir, blocked}, instead)

	require.NoError(t, os.Chmod(homeless.Dir, 0o777))
	_, err = Find("")
	require.ErrorContains(t, err, "this user's alone")
	require.NoError(t, os.RemoveAll(homeless.Dir))
	require.NoError(t, os.Symlink(t.TempDir(), homeless.Dir))
	_, err = Find("")
	require.ErrorContains(t, err, "this user's alone")
}
