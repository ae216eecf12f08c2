// Package native runs compiled code in this process, without cgo.
package native

import (
	"fmt"
	"unsafe"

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
func Allocate(size int) (*Memory, error) { return allocate(size, true) }

func allocate(size int, mayRoundUp bool) (*Memory, error) {
	size = max(size, 1)
	used, slack := size, 0
	if size >= hugeFrom && mayRoundUp {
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

// Borrow returns a block that is another's to free.
func Borrow(bytes []byte) *Memory { return &Memory{Bytes: bytes} }

// Free gives the block back. A nil one is ignored.
func (m *Memory) Free() {
	if m != nil {
		_ = unix.Munmap(m.mapping) // fails only for what was never mapped
		*m = Memory{}
	}
}
