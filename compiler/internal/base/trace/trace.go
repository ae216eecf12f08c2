// Package trace records what the compiler and the kernels did, and when, in Chrome's trace format.
package trace

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// maxEvents keeps a long benchmark's trace to what a viewer can open. Later events are counted and dropped.
const maxEvents = 200_000

// The lanes of everything but kernels, whose lanes are their threads' numbers.
const (
	Compiler  = -2
	CCompiler = -1
)

// Recorder collects events. It is safe for concurrent use, and a nil one ignores them.
type Recorder struct {
	*log
	process int
}

type log struct {
	start int64

	mu      sync.Mutex
	events  []event
	groups  []string // the names of the processes after the first
	dropped int
}

type lane struct{ process, number int }

type event struct {
	lane           lane
	category, name string
	start, end     int64
	args           map[string]any
	code           *runtime.Func // of a step
}

// New starts a trace.
func New() *Recorder { return &Recorder{&log{start: Now()}, 1} }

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

// Begin starts a step that the calling function carries out. Calling the result ends it.
func (r *Recorder) Begin(category, name string) (end func()) {
	if r == nil {
		return func() {}
	}
	caller, _, _, _ := runtime.Caller(1)
	return r.BeginIn(runtime.FuncForPC(caller), category, name)
}

// BeginIn is Begin for a step that another function carries out.
func (r *Recorder) BeginIn(code *runtime.Func, category, name string) (end func()) {
	start := Now()
	return func() { r.add(Compiler, event{category: category, name: name, start: start, end: Now(), code: code}) }
}

// Ended records a step that the time package measured.
func (r *Recorder) Ended(code *runtime.Func, category, name string, start time.Time, duration time.Duration) {
	begin := Now() - int64(time.Since(start))
	r.add(Compiler, event{category: category, name: name, start: begin, end: begin + int64(duration), code: code})
}

// Add records an event between two readings of Now.
func (r *Recorder) Add(number int, category, name string, start, end int64, args map[string]any) {
	r.add(number, event{category: category, name: name, start: start, end: end, args: args})
}

func (r *Recorder) add(number int, e event) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.events) >= maxEvents {
		r.dropped++
		return
	}
	e.lane = lane{r.process, number}
	r.events = append(r.events, e)
}

// inOrder returns the events by their start, each before those inside it. The caller holds the lock.
func (r *Recorder) inOrder() []event {
	return slices.SortedStableFunc(slices.Values(r.events), func(a, b event) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end))
	})
}

// Step is a stage of the compiler that has run.
type Step struct {
	Name string
	Code
	Duration time.Duration // without the steps inside it
}

// Steps returns the steps so far, in order.
func (r *Recorder) Steps() (steps []Step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	events := slices.DeleteFunc(r.inOrder(), func(e event) bool { return e.code == nil })
	var around []int
	for i, e := range events {
		steps = append(steps, Step{e.name, CodeOf(e.code), time.Duration(e.end - e.start)})
		around = slices.DeleteFunc(around, func(outer int) bool { return events[outer].end < e.end })
		if len(around) > 0 {
			steps[around[len(around)-1]].Duration -= steps[i].Duration
		}
		around = append(around, i)
	}
	return steps
}
