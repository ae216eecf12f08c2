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

	"github.com/nnc/nnc/internal/outfile"
)

const (
	temporaryPrefix = ".nnc-"
	stagingName     = "new"

	// claimFile lists the files that a merge may have touched, from before its first change until after its last.
	// So the next merge knows them for its own, wherever this one was killed.
	claimFile = ".nnc.saving"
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
			err = errors.Join(err, outfile.Move(filepath.Join(staging, file.Name()), filepath.Join(dir, file.Name())))
		}
		return err
	})
}

func stage(dir string, write func(staging string) error, merge func(staging, dir string) error) error {
	if dir == "" {
		return errors.New("the output folder has no name")
	}
	path, err := outfile.Resolve(dir)
	if err != nil {
		return fmt.Errorf("cannot save to %s: %w", dir, err)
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
	removeAbandoned(parent)
	temporary, err := os.MkdirTemp(parent, temporaryPrefix)
	if err != nil {
		return fmt.Errorf("cannot save to %s: %w", dir, err)
	}
	defer func() { _ = os.RemoveAll(temporary) }()
	unlock, _ := lockFolder(temporary, unix.LOCK_EX)
	defer unlock()
	// A temporary folder is private, and one made inside it has the usual permissions.
	staging := filepath.Join(temporary, stagingName)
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

// lockFolder reports whether it got the lock, which some file systems lack.
func lockFolder(dir string, how int) (unlock func(), locked bool) {
	folder, err := os.Open(dir)
	if err != nil {
		return func() {}, false
	}
	return func() { _ = folder.Close() }, unix.Flock(int(folder.Fd()), how) == nil
}

// removeAbandoned deletes what killed saves had staged. A live one takes its lock before it stages anything.
func removeAbandoned(parent string) {
	staged, _ := fs.Glob(os.DirFS(parent), temporaryPrefix+"[0-9]*/"+stagingName)
	for _, name := range staged {
		temporary := filepath.Join(parent, filepath.Dir(name))
		unlock, locked := lockFolder(temporary, unix.LOCK_EX|unix.LOCK_NB)
		if locked {
			_ = os.RemoveAll(temporary)
		}
		unlock()
	}
}

func merge(staging, dir string) error {
	// Without the lock, two saves at once leave a mixture that loading refuses.
	unlock, _ := lockFolder(dir, unix.LOCK_EX)
	defer unlock()

	old, fresh := Files(dir), Files(staging)
	for _, name := range fresh {
		_, err := os.Lstat(filepath.Join(dir, name))
		if !errors.Is(err, fs.ErrNotExist) && !slices.Contains(old, name) {
			return fmt.Errorf("it would replace %s, which is not part of a saved model; "+
				"move it or choose another folder", name)
		}
	}
	stale := slices.DeleteFunc(old, func(name string) bool { return slices.Contains(fresh, name) })
	claim, err := json.Marshal(listing{slices.Concat(stale, fresh)})
	if err == nil {
		err = outfile.Write(filepath.Join(dir, claimFile), claim)
	}
	if err != nil {
		return err
	}
	for _, name := range fresh {
		path := filepath.Join(dir, name)
		if err := outfile.MkdirAll(filepath.Dir(path)); err != nil {
			return err
		}
		if err := outfile.Move(filepath.Join(staging, name), path); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	for _, name := range append(stale, claimFile) {
		_ = root.Remove(name) // the user may have done so already
	}
	return root.Close()
}

type listing struct {
	Files []string `json:"files"`
}

// Files names the files of a saved folder of any version, whole or not, with the manifest last.
func Files(dir string) (names []string) {
	for _, name := range []string{claimFile, ManifestFile} {
		var listed listing
		if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil && json.Unmarshal(data, &listed) == nil {
			names = append(names, listed.Files...)
		}
	}
	if names == nil {
		return nil
	}
	return append(names, ManifestFile)
}
