package outfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func contents(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func modeOf(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Lstat(path)
	require.NoError(t, err)
	return info.Mode()
}

// eachWriter runs a test in an empty folder, with each way to put "new" at a path.
func eachWriter(t *testing.T, test func(t *testing.T, put func(path string) error)) {
	t.Run("Write", func(t *testing.T) {
		t.Chdir(t.TempDir())
		test(t, func(path string) error { return Write(path, []byte("new")) })
	})
	t.Run("Move", func(t *testing.T) {
		t.Chdir(t.TempDir())
		test(t, func(path string) error {
			finished := t.TempDir() + "/finished"
			require.NoError(t, os.WriteFile(finished, []byte("new"), 0o666))
			return Move(finished, path)
		})
	})
}

func TestLinksAreFollowed(t *testing.T) {
	eachWriter(t, func(t *testing.T, put func(string) error) {
		require.NoError(t, os.MkdirAll("a/b", 0o777))
		require.NoError(t, os.WriteFile("a/old", []byte("old"), 0o666))
		links := map[string]string{
			"live": "a/old", "dangling": "a/absent", "deep": "a/b", "a/b/up": "../up", "chain": "deep/up",
		}
		for link, target := range links {
			require.NoError(t, os.Symlink(target, link))
		}
		for path, real := range map[string]string{
			"live": "a/old", "dangling": "a/absent", "chain": "a/up", "deep/../x": "a/x",
		} {
			require.NoError(t, put(path))
			assert.Equal(t, "new", contents(t, real), path)
		}
		for link := range links {
			assert.Equal(t, fs.ModeSymlink, modeOf(t, link).Type(), link)
		}
	})
}

func TestWhatCannotBeWrittenIsNamedAndKept(t *testing.T) {
	eachWriter(t, func(t *testing.T, put func(string) error) {
		require.NoError(t,
			errors.Join(os.Mkdir("folder", 0o777), os.Symlink("folder", "link"), os.Symlink("loop", "loop")))
		for path, reason := range map[string]string{
			"folder": "it is a folder", "link": "it is a folder", "loop": "too many levels of symbolic links",
			"absent/file": "no such file or directory", "absent/": "no such file or directory",
		} {
			assert.EqualError(t, put(path), "cannot write "+path+": "+reason)
			assert.EqualError(t, Check(path), "cannot write "+path+": "+reason)
		}
		assert.Equal(t, fs.ModeSymlink, modeOf(t, "link").Type())
		assert.NoError(t, Check("link/file"))
	})
}

func TestAPipeIsWrittenTo(t *testing.T) {
	eachWriter(t, func(t *testing.T, put func(string) error) {
		require.NoError(t, errors.Join(syscall.Mkfifo("pipe", 0o666), os.Symlink("pipe", "link")))
		reader, err := os.OpenFile("pipe", os.O_RDONLY|syscall.O_NONBLOCK, 0)
		require.NoError(t, err)
		require.NoError(t, errors.Join(put("pipe"), put("link")))
		got, err := io.ReadAll(reader)
		require.NoError(t, errors.Join(err, reader.Close()))
		assert.Equal(t, "newnew", string(got))
		assert.Equal(t, fs.ModeNamedPipe, modeOf(t, "pipe").Type())
	})
}

func TestADescriptorIsWrittenWhereItStands(t *testing.T) {
	eachWriter(t, func(t *testing.T, put func(string) error) {
		file, err := os.Create("redirected")
		require.NoError(t, err)
		require.NoError(t, os.Symlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd()), "stdout"))
		_, before := file.WriteString("before ")
		require.NoError(t, put("stdout"))
		_, after := file.WriteString(" after")
		require.NoError(t, errors.Join(before, after, file.Close()))
		assert.Equal(t, "before new after", contents(t, "redirected"))
	})
}

func TestPermissionsAndOwnerStay(t *testing.T) {
	eachWriter(t, func(t *testing.T, put func(string) error) {
		owner := os.Geteuid()
		if owner == 0 {
			owner = 12345
		}
		for _, mode := range []fs.FileMode{0o600, 0o666, 0o755} {
			require.NoError(t,
				errors.Join(os.WriteFile("file", nil, mode), os.Chmod("file", mode), os.Chown("file", owner, -1)))
			require.NoError(t, put("file"))
			info, err := os.Stat("file")
			require.NoError(t, err)
			assert.Equal(t, mode, info.Mode())
			assert.EqualValues(t, owner, info.Sys().(*syscall.Stat_t).Uid)
		}
	})
}

func TestAFailedWriteLeavesTheOldFileAndNoOther(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, Write("file", []byte("old")))
	assert.EqualError(t, Stream("file", func(w io.Writer) error {
		_, err := w.Write([]byte("half"))
		return errors.Join(err, errors.New("no more"))
	}), "cannot write file: no more")
	assert.Equal(t, "old", contents(t, "file"))
	files, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Len(t, files, 1)
}

func TestAFolderIsMadeBehindADanglingLink(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Symlink("real/folder", "link"))
	require.NoError(t, MkdirAll("link/inner"))
	assert.DirExists(t, "real/folder/inner")
}
