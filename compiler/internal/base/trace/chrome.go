package trace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/nnc/nnc/internal/outfile"
)

type chromeEvent struct {
	Name     string         `json:"name"`
	Category string         `json:"cat,omitempty"`
	Phase    string         `json:"ph"`
	Start    float64        `json:"ts"` // in microseconds
	Duration float64        `json:"dur"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Args     map[string]any `json:"args,omitempty"`
}

// row is what a viewer shows as a thread. Events there must nest, so a lane whose events overlap has several.
type row struct {
	open   []int64 // the ends of the events in progress, outermost first
	events []event
}

func (r *row) take(e event) bool {
	for len(r.open) > 0 && r.open[len(r.open)-1] <= e.start {
		r.open = r.open[:len(r.open)-1]
	}
	// Only the compiler's steps have parts.
	if len(r.open) > 0 && (e.lane.number != Compiler || r.open[len(r.open)-1] < e.end) {
		return false
	}
	r.open, r.events = append(r.open, e.end), append(r.events, e)
	return true
}

func rowsOf(events []event) map[lane][]*row {
	lanes := map[lane][]*row{}
	for _, e := range events {
		if !slices.ContainsFunc(lanes[e.lane], func(r *row) bool { return r.take(e) }) {
			lanes[e.lane] = append(lanes[e.lane], &row{[]int64{e.end}, []event{e}})
		}
	}
	return lanes
}

func (l lane) compare(other lane) int { return cmp.Or(l.process-other.process, l.number-other.number) }

func (l lane) rowName(number int) string {
	name := fmt.Sprint("kernels, thread ", l.number)
	switch l.number {
	case Compiler:
		name = "compiler"
	case CCompiler:
		name = "C compiler"
	}
	if number > 0 {
		name += fmt.Sprintf(" (%d)", number+1)
	}
	return name
}

// WriteFile writes the events so far.
func (r *Recorder) WriteFile(path string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A viewer takes a thread with a process's number for that process's own.
	lanes, thread := rowsOf(r.inOrder()), 1+len(r.groups)
	written := []chromeEvent{}
	var names []chromeEvent
	for _, lane := range slices.SortedFunc(maps.Keys(lanes), lane.compare) {
		for number, row := range lanes[lane] {
			thread++
			names = append(names, chromeEvent{
				Name: "thread_name", Phase: "M", Process: lane.process,
				Thread: thread, Args: map[string]any{"name": lane.rowName(number)},
			})
			for _, e := range row.events {
				if e.code != nil {
					code := CodeOf(e.code)
					e.args = map[string]any{"function": code.Function, "file": code.File}
				}
				start, duration := float64(e.start-r.start)/1e3, float64(e.end-e.start)/1e3
				written = append(written, chromeEvent{
					e.name, e.category, "X", start, duration, lane.process, thread, e.args,
				})
			}
		}
	}
	for i, name := range r.groups {
		names = append(names, chromeEvent{
			Name: "process_name", Phase: "M", Process: 2 + i, Args: map[string]any{"name": name},
		})
	}
	data, err := json.Marshal(map[string]any{
		"traceEvents": append(written, names...), "otherData": map[string]int{"dropped_events": r.dropped},
	})
	if err != nil {
		return err
	}
	return outfile.Write(path, data)
}
