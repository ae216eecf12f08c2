package cache

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestAVerdictStandsUntilDamageHasHadAWayIn(t *testing.T) {
	defer func(settled time.Duration, boot func() string) { Settled, bootID = settled, boot }(Settled, bootID)
	Settled = 50 * time.Millisecond
	for name, event := range map[string]func(*testing.T, *Large){
		"a write": func(t *testing.T, l *Large) {
			info, err := l.Stat()
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(l.Name(), make([]byte, info.Size()), 0o600))
			require.NoError(t, os.Chtimes(l.Name(), time.Time{}, info.ModTime()))
			time.Sleep(Settled)
		},
		"a restart": func(*testing.T, *Large) { bootID = func() string { return "another" } },
		"leaving memory": func(t *testing.T, l *Large) {
			var system unix.Statfs_t
			require.NoError(t, unix.Statfs(l.Name(), &system))
			if system.Type == unix.TMPFS_MAGIC {
				t.Skip("the temporary folder has no disk")
			}
			require.NoError(t, l.Sync())
			require.NoError(t, unix.Fadvise(int(l.Fd()), 0, 0, unix.FADV_DONTNEED))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := &Cache{dir: t.TempDir()}
			entry := c.Large("entry", minLarge, func(file *os.File) error {
				_, err := file.Write(bytes.Repeat([]byte{1}, minLarge))
				return err
			})
			require.NotNil(t, entry)
			defer entry.Discard()
			isSound := func() bool {
				_, isSound := c.Verify(entry)
				return isSound
			}
			time.Sleep(Settled)
			require.True(t, isSound())
			entry.Checksum++ // from here on, reading the data finds it damaged
			require.True(t, isSound(), "it is not read again")
			event(t, entry)
			require.False(t, isSound())
			require.False(t, isSound(), "the old verdict is gone, though the pages are back")
		})
	}
}
