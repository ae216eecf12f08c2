// Package room asks whether a large block of memory can be had. Go ends the process when the system refuses it one.
package room

import (
	"fmt"
	"math"
	"runtime"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sys/unix"

	"github.com/nnc/nnc/internal/units"
)

const (
	// Asking takes microseconds, which is nothing beside clearing this much.
	worthAsking = 32 << 20
	// Go's heap grows in aligned arenas of 64 MiB.
	heapSlack = 128 << 20
)

// Shortage is the error of a block that cannot be had.
type Shortage struct{ Bytes int }

func (s Shortage) Error() string {
	return fmt.Sprintf("not enough memory for %s", units.Bytes(s.Bytes))
}

// Check returns a [Shortage] if Go's heap cannot take a block of this size.
func Check(bytes int) error {
	if bytes < worthAsking || uint64(bytes) <= ceiling() && (canMap(bytes+heapSlack) || heapHolds(bytes)) {
		return nil
	}
	return Shortage{bytes}
}

// Total returns the bytes of memory that the machine or the container has.
func Total() int { return int(min(ceiling(), math.MaxInt)) }

// ceiling is all the memory of the machine or the container. The system may promise more, and kill whoever uses it.
var ceiling = sync.OnceValue(func() uint64 {
	var system unix.Sysinfo_t
	_ = unix.Sysinfo(&system) // fails only for a bad pointer
	memory := system.Totalram * uint64(system.Unit)
	if limit, err := memlimit.FromCgroup(); err == nil && limit > 0 {
		memory = min(memory, limit)
	}
	return memory + system.Totalswap*uint64(system.Unit)
})

func canMap(bytes int) bool {
	mapping, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	return err == nil && unix.Munmap(mapping) == nil
}

// heapHolds covers a limit on address space, which the heap never gives back.
func heapHolds(bytes int) bool {
	runtime.GC()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	return heap.HeapIdle >= uint64(bytes)
}

// Need is Check for code that returns no errors. It panics with the [Shortage], for [Catch].
func Need(bytes int) {
	if err := Check(bytes); err != nil {
		panic(err)
	}
}

// Catch, when deferred, turns the panic of [Need] into an error. Other panics pass through.
func Catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case Shortage:
		*err = caught
	default:
		panic(caught)
	}
}
