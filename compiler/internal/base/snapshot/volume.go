package snapshot

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/checksum"
)

// Volume holds the copies of some files. It is an entry of the cache, or else a file with no name.
type Volume struct {
	Size int64

	IsCached  bool // and so within the reach of others
	Checksum  uint64
	CheckedAt syscall.Timespec // its change time when it was last found sound

	file    *os.File
	mapping []byte
}

func (v *Volume) isSound() bool {
	if !v.IsCached {
		return true
	}
	var stat syscall.Stat_t
	if syscall.Fstat(int(v.file.Fd()), &stat) != nil {
		return false
	}
	if stat.Ctim != v.CheckedAt {
		if sum, err := checksum.Of(v.file, v.Size); err != nil || sum != v.Checksum {
			return false
		}
		v.CheckedAt = stat.Ctim
	}
	return true
}

const (
	// blockBytes aligns each copy, so that a file system that can share blocks between files need not copy any.
	blockBytes = 4096
	// onDiskFrom is the size from which a volume is worth keeping out of memory.
	onDiskFrom = 4 << 20
	// maxStreamBytes is the most that a protocol buffer can take.
	maxStreamBytes = 2 << 30
)

var errChanging = errors.New("is being written")

// batch is the files for one volume.
type batch struct {
	paths          []string
	infos          []fs.FileInfo
	offsets, sizes []int64
	size           int64
	identity       string
}

func newBatch(paths []string) (*batch, error) {
	b := &batch{paths: paths}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		offset := (b.size + blockBytes - 1) / blockBytes * blockBytes
		b.infos, b.offsets, b.sizes = append(b.infos, info), append(b.offsets, offset), append(b.sizes, info.Size())
		b.size = offset + info.Size()
	}
	b.identity = cache.Identify(b.infos...)
	return b, nil
}

func (b *batch) copy(store *cache.Cache) (*Volume, error) {
	if !b.infos[0].Mode().IsRegular() {
		return b.fill(memoryFile, b.drain)
	}
	if store != nil && b.size >= onDiskFrom {
		if v := b.cached(store); v != nil {
			return v, nil
		}
		// The disk may be full.
		if v, err := b.fill(store.Unnamed, b.write); err == nil || errors.Is(err, errChanging) {
			return v, err
		}
	}
	return b.fill(memoryFile, b.write)
}

// cached makes a damaged entry anew.
func (b *batch) cached(store *cache.Cache) *Volume {
	for tries := 2; tries > 0 && b.identity != ""; tries-- {
		entry := store.Large(b.identity+".copy", b.size, b.write)
		if entry == nil {
			break
		}
		if checkedAt, isSound := store.Verify(entry); isSound {
			return &Volume{
				Size: b.size, IsCached: true, Checksum: entry.Checksum, CheckedAt: checkedAt, file: entry.File,
			}
		}
		entry.Discard()
	}
	return nil
}

func memoryFile() (*os.File, error) {
	const name = "a copy of the model"
	descriptor, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot make %s: %w", name, err)
	}
	return os.NewFile(uintptr(descriptor), name), nil
}

func (b *batch) fill(create func() (*os.File, error), write func(*os.File) error) (*Volume, error) {
	file, err := create()
	if err != nil {
		return nil, err
	}
	if err := write(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Volume{Size: b.size, file: file}, nil
}

// drain copies a pipe or the like, whose size is known only afterwards.
func (b *batch) drain(volume *os.File) error {
	stream, err := os.Open(b.paths[0])
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	// A copy by the system would blame the volume for a failure to read.
	b.size, err = io.Copy(struct{ io.Writer }{volume}, io.LimitReader(stream, maxStreamBytes+1))
	if b.sizes[0] = b.size; b.size > maxStreamBytes {
		return fmt.Errorf("%s is past the limit of 2 GiB for a model's file", b.paths[0])
	}
	return err
}

func (b *batch) write(volume *os.File) error {
	for i := range b.paths {
		if err := b.writeOne(volume, i); err != nil {
			return err
		}
	}
	return volume.Truncate(b.size)
}

func (b *batch) writeOne(volume *os.File, i int) error {
	original, err := os.Open(b.paths[i])
	if err != nil {
		return err
	}
	defer func() { _ = original.Close() }()
	copyErr := copyData(volume, b.offsets[i], original, b.sizes[i])
	before := b.infos[i]
	after, err := original.Stat()
	switch {
	case err != nil:
		return err
	case !os.SameFile(before, after) || before.Size() != after.Size() || !before.ModTime().Equal(after.ModTime()),
		b.identity != "" && cache.Identify(before) != cache.Identify(after):
		return fmt.Errorf("%s %w", b.paths[i], errChanging)
	case copyErr != nil:
		return fmt.Errorf("cannot copy %s: %w", b.paths[i], copyErr)
	}
	return nil
}

// copyData leaves the holes of a sparse file as holes.
func copyData(to *os.File, offset int64, from *os.File, size int64) error {
	for end := int64(0); end < size; {
		start, err := from.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || err == nil && start >= size {
			return nil
		} else if err != nil {
			return err
		}
		if end, err = from.Seek(start, unix.SEEK_HOLE); err != nil {
			return err
		}
		_, fromErr := from.Seek(start, io.SeekStart)
		_, toErr := to.Seek(offset+start, io.SeekStart)
		if err := errors.Join(fromErr, toErr); err != nil {
			return err
		}
		if _, err := io.CopyN(to, from, min(end, size)-start); err != nil {
			return err
		}
	}
	return nil
}
