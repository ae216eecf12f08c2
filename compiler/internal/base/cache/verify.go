package cache

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nnc/nnc/compiler/internal/base/checksum"
)

// Verify reports whether an entry's data matches its checksum, and the change time for which that holds.
//
// Most of a model's copy is never used once its weights are packed, and reading it all would add a third to a warm
// start. So a verdict is kept, and stands until damage has had a way in: a write, which moves the change time; a power
// failure, which ends the boot; or a fault of the disk, which can reach only the pages that have left memory.
func (c *Cache) Verify(l *Large) (changed syscall.Timespec, isSound bool) {
	info, err := l.Stat()
	if err != nil {
		return changed, false
	}
	changed = info.Sys().(*syscall.Stat_t).Ctim
	name, identity := filepath.Base(l.Name())+".sound", Identify(info)
	state, canKeep := Key(identity, bootID()), identity != "" && bootID() != ""
	if verdict, found := c.Get(name); found && canKeep && string(verdict.Data) == state && l.isInMemory() {
		return changed, true
	}
	if sum, err := checksum.Of(l, l.size); err != nil || sum != l.Checksum {
		_ = os.Remove(c.Path(name)) // there is seldom one
		return changed, false
	}
	if canKeep {
		_, _ = c.Put(name, []byte(state), Notes{}) // it only saves reading again
	}
	return changed, true
}

// bootID is empty if the system does not tell.
var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
})

func (l *Large) isInMemory() bool {
	mapping, err := unix.Mmap(int(l.Fd()), 0, int(l.size), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Munmap(mapping) }()
	pages := make([]byte, (len(mapping)-1)/os.Getpagesize()+1)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE,
		uintptr(unsafe.Pointer(&mapping[0])), uintptr(len(mapping)), uintptr(unsafe.Pointer(&pages[0])))
	return errno == 0 && !slices.ContainsFunc(pages, func(flags byte) bool { return flags&1 == 0 })
}
