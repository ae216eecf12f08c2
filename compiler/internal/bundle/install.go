package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// install has write fill an empty folder, and only then makes its files those of dir.
// A new folder appears in one rename. In one that exists each file is renamed into place, the manifest last,
// so the user's own files stay, and so do the library and weights that a running process has open.
func install(dir string, write func(staging string) error) error { return stage(dir, write, merge) }

// installFiles is install for files with no manifest, which replace any of the same names.
func installFiles(dir string, write func(staging string) error) error {
	return stage(dir, write, func(staging, dir string) error {
		files, err := os.ReadDir(staging)
		for _, file := range files {
			err = errors.Join(err, os.Rename(filepath.Join(staging, file.Name()), filepath.Join(dir, file.Name())))
		}
		return err
	})
}

func stage(dir string, write func(staging string) error, merge func(staging, dir string) error) error {
	if dir == "" {
		return errors.New("the output folder has no name")
	}
	path, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	parent := filepath.Dir(path)
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return fmt.Errorf("cannot save to %s: it is a file, not a folder", dir)
	} else if err == nil {
		parent = path
	}
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return fmt.Errorf("cannot save to %s: %w", dir, err)
	}
	temporary, err := os.MkdirTemp(parent, ".nnc-")
	if err != nil {
		return fmt.Errorf("cannot save to %s: %w", dir, err)
	}
	defer func() { _ = os.RemoveAll(temporary) }()
	// A temporary folder is private, and one made inside it has the usual permissions.
	staging := filepath.Join(temporary, "new")
	if err := os.Mkdir(staging, 0o777); err != nil {
		return err
	}
	if err := write(staging); err != nil {
		return err
	}
	if parent != path && os.Rename(staging, path) == nil {
		return nil
	}
	if err := merge(staging, path); err != nil {
		return fmt.Errorf("cannot save to %s: %w", dir, err)
	}
	return nil
}

func merge(staging, dir string) error {
	lock, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	// Without a lock, which some file systems lack, two saves at once leave a mixture that loading refuses.
	_ = unix.Flock(int(lock.Fd()), unix.LOCK_EX)

	old, fresh := listedFiles(dir), listedFiles(staging)
	for _, name := range fresh {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && !slices.Contains(old, name) {
			return fmt.Errorf("it would replace %s, which is not part of a saved model; move it or choose another folder", name)
		}
	}
	for _, name := range fresh {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.Rename(filepath.Join(staging, name), path)); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	for _, name := range old {
		if !slices.Contains(fresh, name) {
			_ = root.Remove(name) // the user may have done so already
		}
	}
	return root.Close()
}

// listedFiles returns the files of a saved folder of any version, with the manifest last.
func listedFiles(dir string) []string {
	var listing struct{ Files []string }
	data, err := os.ReadFile(filepath.Join(dir, ManifestFile))
	if err != nil || json.Unmarshal(data, &listing) != nil || listing.Files == nil {
		return nil
	}
	return append(listing.Files, ManifestFile)
}
