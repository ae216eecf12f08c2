package native

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"structs"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// exports mirrors nnc_exports.
type exports struct {
	_         structs.HostLayout
	functions *functions
	kernels   *uintptr
	tables    **int64
	runsHere  uintptr
	chooser   *chooser
	plans     *record
}

// chooser mirrors nnc_chooser.
type chooser struct {
	_                         structs.HostLayout
	start, proceed, copyNeeds uintptr
}

// functions mirrors nnc_functions.
type functions struct {
	_                                structs.HostLayout
	execute, createPool, destroyPool uintptr
}

// Library is a loaded shared library that nnc built.
type Library struct {
	handle  uintptr
	exports *exports
	copied  *os.File // if set, the library was loaded from it
}

// OpenLibrary loads a library, given the name of its nnc_exports.
func OpenLibrary(path, symbol string) (*Library, error) {
	if unix.Access(path, unix.X_OK) == nil {
		return openInPlace(path, symbol)
	}
	// No code can be mapped from a file system that is mounted noexec.
	contents, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot load compiled code: %w", err)
	}
	return OpenCopy(filepath.Base(path), contents, symbol)
}

func openInPlace(path, symbol string) (*Library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("cannot load compiled code: %w", err)
	}
	library := &Library{handle: handle}
	address, err := purego.Dlsym(handle, symbol)
	if err != nil {
		library.Close()
		return nil, fmt.Errorf("cannot load compiled code: %w", err)
	}
	library.exports = *(**exports)(unsafe.Pointer(&address))
	return library, nil
}

// OpenCopy loads a library from its contents. The system maps a library's file, so one that is written over would
// change or crash the code that runs.
func OpenCopy(name string, contents []byte, symbol string) (*Library, error) {
	descriptor, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot load compiled code: %w", err)
	}
	// The system's loader knows a library by its path, so the descriptor stays taken for as long as that is loaded.
	file := os.NewFile(uintptr(descriptor), name)
	_, writeErr := file.Write(contents)
	process, linkErr := os.Readlink("/proc/self") // a debugger opens the path too, and would find its own self
	if err := errors.Join(writeErr, linkErr); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot load compiled code: %w", err), file.Close())
	}
	library, err := openInPlace(fmt.Sprintf("/proc/%s/fd/%d", process, descriptor), symbol)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	library.copied = file
	return library, nil
}

// Kernels returns the addresses of the library's first count kernels.
func (l *Library) Kernels(count int) []uintptr { return unsafe.Slice(l.exports.kernels, count) }

// RunsHere asks a saved folder's library whether this processor has its instructions.
func (l *Library) RunsHere() bool {
	result, _, _ := purego.SyscallN(l.exports.runsHere)
	return int32(result) != 0
}

// Close unloads the library. A nil one is ignored.
func (l *Library) Close() {
	if l != nil {
		_ = purego.Dlclose(l.handle) // fails only for what was never opened
		_ = l.copied.Close()         // nil is harmless
	}
}
