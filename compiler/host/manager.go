// Package host serves many compiled networks from one process, on devices: groups of cores with a memory limit.
//
// A [Manager] adds and removes networks while it serves others. It cuts a network that no device can hold into parts,
// which run as a pipeline. Requests wait in one bounded queue, in order of priority.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/internal/base/trace"
)

// The refusals that a server may want to tell apart, with [errors.Is].
var (
	ErrQueueFull      = errors.New("the queue is full")
	ErrUnknownNetwork = errors.New("no such network")
	ErrNoRoom         = errors.New("the devices have too little free memory")
	ErrClosed         = errors.New("the host manager is closed")
)

const defaultQueue = 100

// Config describes a host. The zero value is one device, with all cores and no memory limit.
type Config struct {
	Devices []Device
	Queue   int    // the most requests that wait to begin, over all networks; 0 means 100
	Trace   string // a file that [Manager.Close] writes a Chrome trace to
}

// Network says what to serve.
type Network struct {
	Path string // as for [compiler.Load]
	// Threads can only lower a device's own number; Trace, Precision.Record and the interpreter are refused.
	Options compiler.Options
	Shapes  compiler.Shapes // the only ones that it will take
	Copies  int             // on separate devices, which share its requests; 0 means 1
}

// Placement says where a network lies.
type Placement struct {
	Inputs, Outputs []compiler.Port
	Copies          [][]Part // each copy's parts, in the order that they run
}

// Part is a compiled function on a device: a whole network, or a piece of one.
type Part struct {
	Device int // an index in [Config.Devices]
	Memory int // the bytes that count against the device's limit
}

// Manager serves networks. All its methods are safe from many goroutines.
type Manager struct {
	devices    []*device
	queueLimit int
	trace      *trace.Recorder
	tracePath  string

	// placing is held while a network is fitted to the free memory, which meanwhile can only grow.
	placing chan struct{}

	closing       context.Context // it ends the Adds in progress
	startClosing  context.CancelFunc
	close         func() error
	changes       sync.WaitGroup // Adds and Removes in progress
	deviceThreads sync.WaitGroup

	// mu guards the fields below, and all that changes in devices, networks, parts and jobs.
	mu       sync.Mutex
	networks map[string]*network // nil while one is being added
	waiting  int
	arrivals uint64
	stopped  bool // the devices are to end
}

// New starts a thread for each device, and pins it to the device's cores.
func New(config Config) (*Manager, error) {
	if config.Queue < 0 {
		return nil, fmt.Errorf("the queue cannot hold %d requests", config.Queue)
	}
	if len(config.Devices) == 0 {
		config.Devices = []Device{{}}
	}
	m := &Manager{
		queueLimit: cmp.Or(config.Queue, defaultQueue), tracePath: config.Trace,
		placing: make(chan struct{}, 1), networks: map[string]*network{},
	}
	m.closing, m.startClosing = context.WithCancel(context.Background())
	m.close = sync.OnceValue(m.shutDown)
	if config.Trace != "" {
		// Close is too late to learn that all that was traced is lost.
		if err := unix.Access(filepath.Dir(config.Trace), unix.W_OK); err != nil {
			return nil, fmt.Errorf("cannot write the trace %s: %w", config.Trace, err)
		}
		m.trace = trace.New()
	}
	for index, wanted := range config.Devices {
		if err := m.startDevice(index, wanted); err != nil {
			m.stopDevices()
			return nil, fmt.Errorf("device %d: %w", index, err)
		}
	}
	return m, nil
}

// Add compiles a network, places it on the devices, and starts serving it under a name. A failure changes nothing.
func (m *Manager) Add(ctx context.Context, name string, wanted Network) (*Placement, error) {
	openWanted := func(ctx context.Context) (blueprint, error) { return open(ctx, wanted, m.trace) }
	return m.add(ctx, name, wanted.Copies, openWanted)
}

func (m *Manager) add(
	ctx context.Context, name string, copies int, open func(context.Context) (blueprint, error),
) (*Placement, error) {
	if err := m.claim(name); err != nil {
		return nil, err
	}
	defer m.changes.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.closing, cancel)()
	n, err := m.provision(ctx, name, copies, open)

	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		delete(m.networks, name)
		if m.closing.Err() != nil {
			err = ErrClosed
		}
		return nil, fmt.Errorf("network %q: %w", name, err)
	}
	m.networks[name] = n
	return n.placement(), nil
}

// claim reserves a name, and counts a change in progress.
func (m *Manager) claim(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closing.Err() != nil {
		return ErrClosed
	}
	if _, isTaken := m.networks[name]; isTaken {
		return fmt.Errorf("there is a network named %q already", name)
	}
	m.networks[name] = nil
	m.changes.Add(1)
	return nil
}

// Remove refuses further requests for a network, waits for those that were accepted, and frees its memory.
func (m *Manager) Remove(name string) error {
	m.mu.Lock()
	n, err := m.find(name)
	if err != nil {
		m.mu.Unlock()
		return err
	}
	delete(m.networks, name)
	m.changes.Add(1)
	m.mu.Unlock()
	defer m.changes.Done()
	return m.retire(n)
}

// find needs the lock.
func (m *Manager) find(name string) (*network, error) {
	if m.closing.Err() != nil {
		return nil, ErrClosed
	}
	if n := m.networks[name]; n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("%w: %q", ErrUnknownNetwork, name)
}

// Close refuses further requests, waits for those that were accepted, frees everything and writes the trace.
// It may be called again.
func (m *Manager) Close() error { return m.close() }

func (m *Manager) shutDown() (err error) {
	m.mu.Lock()
	m.startClosing()
	m.mu.Unlock()
	m.changes.Wait()
	for _, n := range m.networks {
		err = errors.Join(err, m.retire(n))
	}
	m.stopDevices()
	if m.trace != nil {
		err = errors.Join(err, m.trace.WriteFile(m.tracePath))
	}
	return err
}
