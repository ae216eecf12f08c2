package host

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nnc/nnc/compiler/internal/base/trace"
)

// Device is a group of cores with a memory limit. It runs one part of one request at a time, on all its cores.
type Device struct {
	Cores  []int // as the system numbers them; none means all that the process may use
	Memory int   // the most bytes of weights, arenas and tensors in use; 0 means no limit
}

type device struct {
	index   int
	threads int // 0 leaves the number to the compiler, which heeds a container's limit
	limit   int
	trace   *trace.Recorder

	used  int
	parts []*part
	wake  sync.Cond // a part may have become ready
}

func (d *device) free() int { return d.limit - d.used }

// pinnable returns the set of some cores, and the set that the process may use.
func pinnable(cores []int) (set, allowed unix.CPUSet, _ error) {
	if err := unix.SchedGetaffinity(0, &allowed); err != nil || len(cores) == 0 {
		return allowed, allowed, err
	}
	for _, core := range cores {
		if core < 0 || !allowed.IsSet(core) {
			return set, allowed, fmt.Errorf("there is no core %d among those that this process may use, %v",
				core, listCores(allowed))
		}
		if set.IsSet(core) {
			return set, allowed, fmt.Errorf("core %d is listed twice", core)
		}
		set.Set(core)
	}
	return set, allowed, nil
}

func listCores(set unix.CPUSet) (cores []int) {
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores
}

func (m *Manager) startDevice(index int, wanted Device) error {
	if wanted.Memory < 0 {
		return fmt.Errorf("its memory cannot be %d bytes", wanted.Memory)
	}
	cores, allowed, err := pinnable(wanted.Cores)
	if err != nil {
		return err
	}
	d := &device{
		index: index, threads: len(wanted.Cores), limit: cmp.Or(wanted.Memory, math.MaxInt),
		trace: m.trace.Group(fmt.Sprintf("device %d, cores %v", index, listCores(cores))),
	}
	d.wake.L = &m.mu
	m.devices = append(m.devices, d)
	pinned := make(chan error)
	m.deviceThreads.Go(func() {
		// A part's first run starts its pool from this thread, so the workers inherit these cores.
		runtime.LockOSThread()
		err := unix.SchedSetaffinity(0, &cores)
		if pinned <- err; err == nil {
			m.serve(d)
		}
		// Go ends a thread that stays locked, so other goroutines never inherit the pinning.
		if unix.SchedSetaffinity(0, &allowed) == nil {
			runtime.UnlockOSThread()
		}
	})
	if err := <-pinned; err != nil {
		return fmt.Errorf("cannot pin a thread to the cores %v: %w", listCores(cores), err)
	}
	return nil
}

func (m *Manager) stopDevices() {
	m.mu.Lock()
	m.stopped = true
	for _, d := range m.devices {
		d.wake.Signal()
	}
	m.mu.Unlock()
	m.deviceThreads.Wait()
}

// room is a device with the memory that it had free.
type room struct {
	*device
	bytes int
}

// rooms lists the devices that hold no part of n, the roomiest first.
func (m *Manager) rooms(n *network) (rooms []room) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, d := range m.devices {
		if !slices.ContainsFunc(n.parts, func(p *part) bool { return p.device == d }) {
			rooms = append(rooms, room{d, d.free()})
		}
	}
	slices.SortStableFunc(rooms, func(a, b room) int { return cmp.Compare(b.bytes, a.bytes) })
	return rooms
}
