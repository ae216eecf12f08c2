// Package outfile writes the files that users name. A plain file appears whole or not at all, and keeps its permissions
// and owner. Nothing else is ever replaced: links are followed, and pipes, devices and descriptors are written to.
package outfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// Write makes data the contents of path.
func Write(path string, data []byte) error {
	return Stream(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Stream makes what write writes the contents of path. If that fails, a plain file stays as it was.
func Stream(path string, write func(io.Writer) error) error {
	to, err := locate(path)
	if err == nil {
		err = to.stream(write, 0o666)
	}
	return describe(path, err)
}

// Move is [Write] for contents that are in a finished file, which it may take away.
func Move(finished, path string) error {
	to, err := locate(path)
	if err == nil {
		err = to.move(finished)
	}
	return describe(path, err)
}

// MkdirAll makes a folder and those above it, also where a link leads to one that is not there yet.
func MkdirAll(dir string) error {
	real, err := Resolve(dir)
	if err == nil {
		err = os.MkdirAll(real, 0o777)
	}
	if err != nil {
		return fmt.Errorf("cannot make the folder %s: %w", dir, cause(err))
	}
	return nil
}

// Check returns the error that writing path would meet, so that it can show before long work. It opens nothing.
func Check(path string) error {
	to, err := locate(path)
	if err == nil && to.isReplaced() {
		err = unix.Faccessat(unix.AT_FDCWD, filepath.Dir(to.path)+"/", unix.W_OK, unix.AT_EACCESS)
	}
	return describe(path, err)
}

func describe(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", path, cause(err))
}

// cause drops the name from a system call's error, since it may be that of a temporary file.
func cause(err error) error {
	switch named := err.(type) { //nolint:errorlint // an error that wraps one of these has more to say
	case *fs.PathError:
		return named.Err
	case *os.LinkError:
		return named.Err
	}
	return err
}

// A destination is what a path leads to.
type destination struct {
	path     string
	existing fs.FileInfo // or nil
}

func locate(path string) (destination, error) {
	// The kernel goes first, since it refuses the links that strangers plant in shared folders.
	existing, err := os.Stat(path)
	_, name := filepath.Split(path)
	switch {
	case err == nil && existing.IsDir():
		return destination{}, errors.New("it is a folder")
	case err != nil && (name == "" || !errors.Is(err, fs.ErrNotExist)):
		return destination{}, err
	}
	real, err := Resolve(path)
	return destination{real, existing}, err
}

func (d destination) isReplaced() bool {
	return !isDescriptor(d.path) && (d.existing == nil || d.existing.Mode().IsRegular())
}

func (d destination) stream(write func(io.Writer) error, mode fs.FileMode) error {
	if !d.isReplaced() {
		file, err := d.open()
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	file, err := renameio.NewPendingFile(d.path, renameio.WithTempDir(filepath.Dir(d.path)),
		renameio.WithPermissions(mode), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if err := write(file); err != nil {
		return err
	}
	d.handOn(file.Name())
	return file.CloseAtomicallyReplace()
}

func (d destination) open() (*os.File, error) {
	if number, ours := ownDescriptor(d.path); ours {
		// A copy shares its position, so that what the program prints does not overwrite this, nor this a shell's >>.
		copied, err := unix.FcntlInt(uintptr(number), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		return os.NewFile(uintptr(copied), d.path), nil
	}
	return os.OpenFile(d.path, os.O_WRONLY|os.O_APPEND|syscall.O_NOCTTY, 0)
}

// handOn gives a file the owner, group and permissions of the one that it replaces, as far as this user may.
func (d destination) handOn(successor string) {
	if d.existing == nil {
		return
	}
	if stat, ok := d.existing.Sys().(*syscall.Stat_t); ok && os.Chown(successor, int(stat.Uid), int(stat.Gid)) != nil {
		_ = os.Chown(successor, -1, int(stat.Gid))
	}
	_ = os.Chmod(successor, d.existing.Mode().Perm())
}

func (d destination) move(finished string) error {
	source, err := os.Open(finished)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if d.isReplaced() {
		d.handOn(finished)
		if err := os.Rename(finished, d.path); !errors.Is(err, syscall.EXDEV) {
			return err
		}
	}
	return d.stream(func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	}, info.Mode())
}
