package trace

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEventsThatOverlapGetRowsOfTheirOwn(t *testing.T) {
	r := New()
	add := func(lane int, name string, start, end int64) { r.Add(lane, "", name, r.start+start, r.start+end, nil) }
	add(Compiler, "inner", 10, 20)
	add(Compiler, "outer", 0, 50)
	add(Compiler, "across", 40, 60)
	add(CCompiler, "long", 0, 30)
	add(CCompiler, "short", 10, 20)
	add(CCompiler, "later", 30, 40)
	add(1, "kernel", 0, 5)
	path := filepath.Join(t.TempDir(), "trace.json")
	require.NoError(t, r.WriteFile(path))

	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var file struct{ TraceEvents []chromeEvent }
	require.NoError(t, json.Unmarshal(data, &file))
	threads, rows := map[int][]string{}, map[any][]string{}
	for _, e := range file.TraceEvents {
		if e.Phase == "X" {
			threads[e.Thread] = append(threads[e.Thread], e.Name)
		} else {
			rows[e.Args["name"]] = threads[e.Thread]
		}
	}
	require.Equal(t, map[any][]string{
		"compiler": {"outer", "inner"}, "compiler (2)": {"across"},
		"C compiler": {"long", "later"}, "C compiler (2)": {"short"}, "kernels, thread 1": {"kernel"},
	}, rows)
}

func TestAStepLeavesOutTheTimeOfThoseInsideIt(t *testing.T) {
	r := New()
	for _, span := range [][2]int64{{0, 100}, {10, 40}, {20, 25}, {50, 60}, {100, 107}} {
		r.add(Compiler, event{start: span[0], end: span[1], code: Func(New)})
	}
	var durations []time.Duration
	for _, step := range r.Steps() {
		durations = append(durations, step.Duration)
	}
	require.Equal(t, []time.Duration{60, 25, 5, 10, 7}, durations)
}

func TestAStepKnowsItsFunction(t *testing.T) {
	r := New()
	r.Begin("compile", "here")()
	r.BeginIn(Func((*Recorder).WriteFile), "compile", "there")()
	steps := r.Steps()
	require.Len(t, steps, 2)
	require.Equal(t, "trace.TestAStepKnowsItsFunction", steps[0].Function)
	require.Equal(t, "trace.(*Recorder).WriteFile", steps[1].Function)
	require.Equal(t, "compiler/internal/base/trace/chrome.go", steps[1].File)
}
