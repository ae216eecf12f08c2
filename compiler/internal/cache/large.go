package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Large entries are plain files that hold weights. They have a folder and a budget of their own.
const (
	largeFolder = "large"
	largeBudget = 4 << 30

	// minLarge is the size from which an entry saves enough time and memory to be worth its disk.
	minLarge = 4 << 20
	maxLarge = largeBudget / 3
)

// Large returns the path of the entry of this name and size, which write makes if need be.
// The entry only saves work, so the result is empty if it is not worth keeping, or cannot be kept.
func (c *Cache) Large(name string, size int64, write func(*os.File) error) string {
	if size < minLarge || size > maxLarge {
		return ""
	}
	folder := c.Path(largeFolder)
	path := filepath.Join(folder, name)
	if info, err := os.Stat(path); err == nil && info.Size() == size {
		Touch(path)
		Touch(folder)
		return path
	}
	if os.MkdirAll(folder, 0o700) != nil {
		return ""
	}
	shrink(folder, largeBudget-size)
	file, err := os.CreateTemp(c.dir, temporaryPrefix)
	if err != nil {
		return ""
	}
	// Nothing reads a checksum of these, so they must be on the disk before they have a name.
	if errors.Join(write(file), file.Truncate(size), file.Sync(), file.Close()) != nil || os.Rename(file.Name(), path) != nil {
		_ = os.Remove(file.Name())
		return ""
	}
	return path
}

// shrink deletes the least recently used files of a folder, down to a total size.
func shrink(folder string, size int64) {
	entries, _ := os.ReadDir(folder)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		if size -= file.Size(); size < 0 || time.Since(file.ModTime()) > keepUnused {
			_ = os.Remove(filepath.Join(folder, file.Name()))
		}
	}
}

// Settled is how long after a change a file's times can be trusted to show the next one, on the coarsest file systems.
var Settled = 3 * time.Second

// Identify returns a key that stands for the files' contents, without reading them. It is empty if one has just changed.
// Besides the size it takes the inode and its change time, which no program can set back.
func Identify(files ...fs.FileInfo) string {
	var identity strings.Builder
	for _, info := range files {
		stat, ok := info.Sys().(*syscall.Stat_t)
		if !ok || !info.Mode().IsRegular() || stat.Ctim.Sec <= 0 || time.Since(time.Unix(stat.Ctim.Unix())) < Settled {
			return ""
		}
		fmt.Fprintln(&identity, info.Name(), stat.Dev, stat.Ino, stat.Size, stat.Mtim, stat.Ctim)
	}
	return Key(identity.String())
}
