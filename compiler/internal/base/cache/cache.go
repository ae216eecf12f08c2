// Package cache keeps built files between runs. Entries are named by a hash of what made them, and appear whole or
// not at all, so any number of processes may share a folder.
package cache

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nnc/nnc/internal/cachedir"
)

// Cache is a folder of entries.
type Cache struct {
	dir      string
	readOnly string // if set, it holds more entries
}

// Open returns the cache that [cachedir.Find] finds.
func Open(dir string) (*Cache, error) {
	found, err := cachedir.Find(dir)
	if err != nil {
		return nil, unusable(err)
	}
	c := &Cache{dir: filepath.Join(found.Dir, cachedir.Entries)}
	if found.ReadOnly != "" {
		c.readOnly = filepath.Join(found.ReadOnly, cachedir.Entries)
	}
	c.trimDaily()
	return c, nil
}

func unusable(err error) error {
	return fmt.Errorf("cannot write to the cache (set XDG_CACHE_HOME to a writable folder): %w", err)
}

// Key hashes a list of texts.
func Key(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(append(binary.AppendUvarint(nil, uint64(len(part))), part...))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// Path returns where the entry of this name lies.
func (c *Cache) Path(name string) string { return filepath.Join(c.dir, name) }

// Entry is a cached file. On disk its data is followed by its notes and a checksum, which linkers and loaders ignore.
// The checksum catches what a power failure leaves, at less cost than a flush of every entry.
type Entry struct {
	Path string
	Data []byte
	Notes
}

// Notes say what an entry cost.
type Notes struct {
	TextBytes int64         // of machine code
	CPU       time.Duration // of the command that made it
}

const (
	notesBytes    = 16
	checksumBytes = 4
)

// Get returns an entry, unless it is absent or damaged.
func (c *Cache) Get(name string) (Entry, bool) {
	entry, ok := read(c.Path(name))
	if !ok && c.readOnly != "" {
		return read(filepath.Join(c.readOnly, name))
	}
	return entry, ok
}

func read(path string) (Entry, bool) {
	stored, err := os.ReadFile(path)
	checked := len(stored) - checksumBytes
	if err != nil || checked < notesBytes ||
		crc32.ChecksumIEEE(stored[:checked]) != binary.LittleEndian.Uint32(stored[checked:]) {
		return Entry{}, false
	}
	entry := Entry{Path: path, Data: stored[:checked-notesBytes]}
	if _, err := binary.Decode(stored[len(entry.Data):], binary.LittleEndian, &entry.Notes); err != nil {
		return Entry{}, false
	}
	Touch(path)
	return entry, true
}

// Put stores an entry.
func (c *Cache) Put(name string, data []byte, notes Notes) (Entry, error) {
	stored, err := binary.Append(slices.Clip(data), binary.LittleEndian, notes)
	if err != nil {
		return Entry{}, err
	}
	stored = binary.LittleEndian.AppendUint32(stored, crc32.ChecksumIEEE(stored))
	return Entry{c.Path(name), data, notes}, c.write(name, stored, 0o755)
}

// PutText makes sure that a plain file holds the text, and returns its path. The name may begin with a folder.
func (c *Cache) PutText(name, text string) (string, error) {
	path := c.Path(name)
	if stored, err := os.ReadFile(path); err == nil && string(stored) == text {
		Touch(path)
		Touch(filepath.Dir(path))
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", unusable(err)
	}
	return path, c.write(name, []byte(text), 0o644)
}

func (c *Cache) write(name string, data []byte, mode os.FileMode) error {
	file, err := os.CreateTemp(c.dir, temporaryPrefix)
	if err != nil {
		return unusable(err)
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(mode), file.Close()); err == nil {
		err = os.Rename(file.Name(), c.Path(name))
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return unusable(err)
	}
	return nil
}

// TempDir makes a folder to work in, on the cache's file system.
func (c *Cache) TempDir() (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp(c.dir, temporaryPrefix); err != nil {
		return "", nil, unusable(err)
	}
	return dir, func() { _ = os.RemoveAll(dir) }, nil
}
