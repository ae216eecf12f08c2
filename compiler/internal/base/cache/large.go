package cache

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/nnc/nnc/compiler/internal/base/checksum"
)

// Large entries are plain files that hold weights. They have a folder and a budget of their own.
const (
	largeFolder = "large"
	largeBudget = 4 << 30

	// minLarge is the size from which an entry saves enough time and memory to be worth its disk.
	minLarge = 4 << 20
	maxLarge = largeBudget / 3
)

// Large is an open entry. On disk its data is followed by a checksum.
// Whoever reads it must compare that, or call [Cache.Verify].
type Large struct {
	*os.File
	Checksum uint64
	size     int64
}

const largeChecksumBytes = 8

// Large opens the entry of this name and size, which write makes if need be.
// The entry only saves work, so the result is nil if it is not worth keeping, or cannot be kept.
func (c *Cache) Large(name string, size int64, write func(*os.File) error) *Large {
	if size < minLarge || size > maxLarge {
		return nil
	}
	folder := c.Path(largeFolder)
	path := filepath.Join(folder, name)
	if entry := openLarge(path, size); entry != nil {
		Touch(path)
		Touch(folder)
		return entry
	}
	if os.MkdirAll(folder, 0o700) != nil {
		return nil
	}
	shrink(folder, largeBudget-size)
	file, err := os.CreateTemp(c.dir, temporaryPrefix)
	if err != nil {
		return nil
	}
	if err = write(file); err == nil {
		err = appendChecksum(file, name, size)
	}
	if errors.Join(err, file.Close()) != nil || os.Rename(file.Name(), path) != nil {
		_ = os.Remove(file.Name())
		return nil
	}
	return openLarge(path, size)
}

// appendChecksum mixes in the name, so that no entry passes for another.
func appendChecksum(file *os.File, name string, size int64) error {
	if err := file.Truncate(size); err != nil {
		return err
	}
	sum, err := checksum.Of(file, size)
	if err == nil {
		_, err = file.WriteAt(binary.LittleEndian.AppendUint64(nil, sum^xxhash.Sum64String(name)), size)
	}
	return err
}

func openLarge(path string, size int64) *Large {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	var stored [largeChecksumBytes]byte
	if _, err := file.ReadAt(stored[:], size); err != nil {
		_ = file.Close()
		return nil
	}
	return &Large{file, binary.LittleEndian.Uint64(stored[:]) ^ xxhash.Sum64String(filepath.Base(path)), size}
}

// Discard closes and removes an entry that is damaged.
func (l *Large) Discard() {
	_ = l.Close()
	_ = os.Remove(l.Name()) // if it stays, the next reader finds the damage too
}

// Unnamed returns a new file on the cache's disk, which nobody else can reach, and which goes when it is closed.
func (c *Cache) Unnamed() (*os.File, error) {
	file, err := os.CreateTemp(c.dir, temporaryPrefix)
	if err == nil {
		_ = os.Remove(file.Name()) // or else trimming does
	}
	return file, err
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

// Identify returns a key that stands for the files' contents, without reading them. It is empty if one has just
// changed. Besides the size it takes the inode and its change time, which no program can set back.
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
