// Package trace records what the compiler and the kernels did, and when, in Chrome's trace format.
package trace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// maxEvents keeps a long benchmark's trace to what a viewer can open. Later events are counted and dropped.
const maxEvents = 200_000

// Compiler is the lane of everything but kernels, whose lanes are their threads' numbers.
const Compiler = -1

// Recorder collects events. It is safe for concurrent use, and a nil one ignores them.
type Recorder struct {
	*log
	process int
}

type log struct {
	start int64

	mu      sync.Mutex
	events  []event
	lanes   map[lane]bool
	groups  []string // the names of the processes after the first
	dropped int
}

type lane struct{ process, number int }

type event struct {
	Name     string         `json:"name"`
	Category string         `json:"cat,omitempty"`
	Phase    string         `json:"ph"`
	Start    float64        `json:"ts"` // in microseconds
	Duration float64        `json:"dur"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Args     map[string]any `json:"args,omitempty"`
}

// New starts a trace.
func New() *Recorder { return &Recorder{&log{start: Now(), lanes: map[lane]bool{}}, 1} }

// Group returns a recorder into the same trace with lanes of its own, which a viewer shows as a process of that name.
func (r *Recorder) Group(name string) *Recorder {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.groups = append(r.groups, name)
	return &Recorder{r.log, 1 + len(r.groups)}
}

// Now returns the nanoseconds of the clock that the C runtime reads.
func Now() int64 {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // every kernel has this clock
	return t.Nano()
}

// Begin starts a step of the compiler, which calling the result ends.
func (r *Recorder) Begin(category, name string) (end func()) {
	if r == nil {
		return func() {}
	}
	start := Now()
	return func() { r.Add(Compiler, category, name, start, Now(), nil) }
}

// Ended records a step of the compiler that the time package measured.
func (r *Recorder) Ended(category, name string, start time.Time, duration time.Duration, args map[string]any) {
	begin := Now() - int64(time.Since(start))
	r.Add(Compiler, category, name, begin, begin+int64(duration), args)
}

// Add records an event between two readings of Now.
func (r *Recorder) Add(number int, category, name string, start, end int64, args map[string]any) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.events) >= maxEvents {
		r.dropped++
		return
	}
	r.lanes[lane{r.process, number}] = true
	r.events = append(r.events, event{name, category, "X", float64(start-r.start) / 1e3, float64(end-start) / 1e3, r.process, threadOf(number), args})
}

func threadOf(lane int) int { return lane - Compiler + 1 }

// WriteFile writes the events so far.
func (r *Recorder) WriteFile(path string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	events := append([]event{}, r.events...)
	inOrder := func(a, b lane) int { return cmp.Or(a.process-b.process, a.number-b.number) }
	for _, l := range slices.SortedFunc(maps.Keys(r.lanes), inOrder) {
		name := "compiler"
		if l.number != Compiler {
			name = fmt.Sprint("kernels, thread ", l.number)
		}
		events = append(events, event{Name: "thread_name", Phase: "M", Process: l.process, Thread: threadOf(l.number), Args: map[string]any{"name": name}})
	}
	for i, name := range r.groups {
		events = append(events, event{Name: "process_name", Phase: "M", Process: 2 + i, Args: map[string]any{"name": name}})
	}
	data, err := json.Marshal(map[string]any{"traceEvents": events, "otherData": map[string]int{"dropped_events": r.dropped}})
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o666)
}
