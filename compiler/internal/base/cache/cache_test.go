package cache

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADamagedEntryIsAbsent(t *testing.T) {
	c, err := Open(t.TempDir())
	require.NoError(t, err)
	put, err := c.Put("a", []byte("machine code"), Notes{TextBytes: 7, CPU: time.Second})
	require.NoError(t, err)
	got, ok := c.Get("a")
	require.True(t, ok)
	assert.Equal(t, put, got)

	stored, err := os.ReadFile(put.Path)
	require.NoError(t, err)
	damages := [][]byte{nil, stored[:len(stored)-1], make([]byte, len(stored)), append([]byte("M"), stored[1:]...)}
	for _, damaged := range damages {
		require.NoError(t, os.WriteFile(put.Path, damaged, 0o644))
		_, ok := c.Get("a")
		assert.False(t, ok, "%q", damaged)
	}
}

func TestTrimmingKeepsWhatIsUsed(t *testing.T) {
	dir := t.TempDir()
	c, err := Open(dir)
	require.NoError(t, err)
	users := filepath.Join(dir, "the user's own")
	require.NoError(t, os.WriteFile(users, nil, 0o644))
	age := func(path string, by time.Duration) {
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-by)))
	}
	for name, by := range map[string]time.Duration{
		"unused": 40 * day, "used": 40 * day, "recent": 2 * day, temporaryPrefix + "left": 2 * day,
	} {
		_, err := c.Put(name, nil, Notes{})
		require.NoError(t, err)
		age(c.Path(name), by)
	}
	age(users, 40*day)
	age(c.Path("trimmed"), 2*day)
	c.Get("used")

	_, err = Open(dir)
	require.NoError(t, err)
	left, err := filepath.Glob(c.Path("*"))
	require.NoError(t, err)
	assert.Equal(t, []string{c.Path("recent"), c.Path("trimmed"), c.Path("used")}, left)
	assert.FileExists(t, users)
}

func TestAReadOnlyCacheStillServes(t *testing.T) {
	filled, err := Open(t.TempDir())
	require.NoError(t, err)
	put, err := filled.Put("a", []byte("machine code"), Notes{})
	require.NoError(t, err)
	got, _ := (&Cache{dir: t.TempDir(), readOnly: filled.dir}).Get("a")
	assert.Equal(t, put, got)
}
