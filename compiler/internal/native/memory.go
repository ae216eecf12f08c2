// Package native runs compiled code in this process, without cgo.
package native

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	hugePage = 2 << 20
	// From this size on, a block gets huge pages. They spare the TLB, and being contiguous they fill a physically
	// indexed cache evenly; below it, clearing one costs more than that saves.
	hugeFrom = 256 << 10
)

// Memory is a block outside the Go heap.
type Memory struct {
	Bytes   []byte
	mapping []byte
}

// Allocate returns a zeroed, page-aligned block of at least one byte.
func Allocate(size int) (*Memory, error) {
	size = max(size, 1)
	used, slack := size, 0
	if size >= hugeFrom {
		used, slack = (size+hugePage-1)&^(hugePage-1), hugePage
	}
	mapping, err := unix.Mmap(-1, 0, used+slack, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("cannot get %d MiB of memory: %w", size>>20, err)
	}
	block := mapping
	if slack > 0 {
		block = mapping[-uintptr(unsafe.Pointer(&mapping[0]))%hugePage:][:used]
		// Only a hint, which a kernel without huge pages refuses.
		_ = unix.Madvise(block, unix.MADV_HUGEPAGE)
	}
	return &Memory{block[:size], mapping}, nil
}

// ReadFile returns a copy of a file. Unlike a mapping it gets huge pages, and outlives any change to the file.
func ReadFile(path string) (*Memory, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	memory, err := Allocate(int(info.Size()))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// Clearing and filling fresh pages is the cost, and all cores can share it.
	const chunk = 2 * hugePage
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for offset := int64(0); offset < info.Size(); offset += chunk {
		group.Go(func() error {
			_, err := file.ReadAt(memory.Bytes[offset:min(offset+chunk, info.Size())], offset)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		memory.Free()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return memory, nil
}

// MapFile returns a part of a file, read-only. Only the pages that are used take memory.
func MapFile(path string, offset int64, size int) (*Memory, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	before := int(offset % int64(os.Getpagesize()))
	mapping, err := unix.Mmap(int(file.Fd()), offset-int64(before), before+size, unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("cannot map %s: %w", path, err)
	}
	return &Memory{mapping[before:], mapping}, nil
}

// Free gives the block back. A nil one is ignored.
func (m *Memory) Free() {
	if m != nil {
		_ = unix.Munmap(m.mapping) // fails only for what was never mapped
		*m = Memory{}
	}
}
