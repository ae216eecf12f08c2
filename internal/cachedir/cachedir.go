// Package cachedir decides where nnc's cache lies.
package cachedir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Entries is the folder within the cache that nnc owns. Whatever grows old in it is deleted.
const Entries = "v1"

// Location is a cache's folder, as an absolute path. Its Entries exist.
type Location struct {
	Dir      string // it can be written, unless no place can
	ReadOnly string // the cache that was asked for, if Dir stands in for it
}

// Find returns the cache in dir, or if that is empty, in the user's cache folder. Where that is missing or cannot be
// written, as in many containers and hermetic builds, a private folder in the temporary folder stands in.
func Find(dir string) (Location, error) {
	dir, refusal := asked(dir)
	if refusal == nil {
		if refusal = prepare(dir); refusal == nil {
			return Location{Dir: dir}, nil
		}
	}
	spare, err := temporary()
	if err == nil {
		return Location{spare, dir}, nil
	}
	// A cache that was filled beforehand may hold all that is needed.
	if _, missing := os.Stat(filepath.Join(dir, Entries)); dir != "" && missing == nil {
		return Location{Dir: dir}, nil
	}
	return Location{}, errors.Join(refusal, err)
}

func asked(dir string) (string, error) {
	if dir != "" {
		return filepath.Abs(dir)
	}
	user, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Abs(filepath.Join(user, "nnc"))
}

func prepare(dir string) error {
	entries := filepath.Join(dir, Entries)
	if err := os.MkdirAll(entries, 0o755); err != nil {
		return err
	}
	if err := unix.Access(entries, unix.W_OK|unix.X_OK); err != nil {
		return fmt.Errorf("%s: %w", entries, err)
	}
	return nil
}

// temporary refuses a folder that another user could fill, since code is loaded from it.
func temporary() (string, error) {
	dir, err := filepath.Abs(filepath.Join(os.TempDir(), fmt.Sprintf("nnc-cache-%d", os.Geteuid())))
	if err != nil {
		return "", err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || info.Mode().Perm()&0o077 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s is not a folder of this user's alone", dir)
	}
	return dir, prepare(dir)
}
