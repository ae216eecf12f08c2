package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/internal/units"
)

// finish lists the stages, each once however many parts went through it, and says what they changed.
func (w *witness) finish(summary *driver.Summary, steps []trace.Step) {
	w.finished, w.Quantization = true, summary.Quantization
	for _, output := range summary.Outputs {
		w.Outputs = append(w.Outputs, portOf(output))
	}
	changes := w.describeStages(summary)
	for name, c := range w.changes {
		changes[name] = c.String()
	}
	decided := map[string]int{}
	for _, d := range w.Decisions {
		decided[d.Stage]++
	}
	for _, step := range steps {
		at := slices.IndexFunc(w.Stages, func(s *stage) bool { return s.Name == step.Name })
		if at < 0 {
			change := changes[step.Name]
			if decisions := decided[step.Name]; decisions > 0 {
				change = cmp.Or(change, "no change") + "; " + count(decisions, "decision")
			}
			at, w.Stages = len(w.Stages), append(w.Stages, &stage{Name: step.Name, Code: step.Code, Change: change})
		}
		w.Stages[at].Time += milliseconds(step.Duration)
	}
}

// describeStages covers all but the passes.
func (w *witness) describeStages(summary *driver.Summary) map[string]string {
	kernels, unshared := len(w.details.Kernels), 0
	for _, b := range w.details.Buffers {
		unshared += b.Size
	}
	parts, code := "", units.Bytes(summary.CodeBytes)+" of machine code"
	if w.Parts > 1 {
		parts, code = fmt.Sprintf(", in %d parts", w.Parts), "a library for each part"
	}
	built := fmt.Sprintf("%s, %d from the cache", count(kernels, "kernel"), max(kernels-w.kernelsBuilt, 0))
	imported := fmt.Sprintf("%d of the model's nodes -> %s%s", len(w.names), count(w.imported, "node"), parts)
	buffers := count(len(w.details.Buffers), "buffer")
	arena := fmt.Sprintf("%s, %s -> %s", buffers, units.Bytes(unshared), units.Bytes(w.ArenaBytes))
	return map[string]string{
		"load":                         count(len(w.Inputs), "input") + ", " + count(len(w.Outputs), "output"),
		"import":                       imported,
		"lower":                        count(len(w.Calls), "call") + " of " + count(kernels, "kernel"),
		"plan the arena":               arena,
		"build C":                      built,
		"build C and write the folder": built,
		"load code":                    code,
		"pack weights":                 units.Bytes(w.WeightBytes),
	}
}

// change adds up what a pass did to the parts.
type change struct {
	before, after, newLines, newConstants int
	ops                                   map[string]int
}

func (c *change) add(before, after snapshot) {
	c.before, c.after = c.before+before.nodes, c.after+after.nodes
	for op, nodes := range before.ops {
		c.ops[op] -= nodes
	}
	for op, nodes := range after.ops {
		c.ops[op] += nodes
	}
	for line := range after.lines {
		if !before.lines[line] {
			c.newLines++
		}
	}
	for contents := range after.constants {
		if !before.constants[contents] {
			c.newConstants++
		}
	}
}

const opsShown = 3

func (c *change) String() string {
	size := func(op string) int { return max(c.ops[op], -c.ops[op]) }
	ops := slices.DeleteFunc(slices.Sorted(maps.Keys(c.ops)), func(op string) bool { return size(op) == 0 })
	switch {
	case len(ops)+c.newLines+c.newConstants == 0:
		return ""
	case len(ops)+c.newLines == 0:
		return "rewrote " + count(c.newConstants, "constant")
	case len(ops) == 0:
		return "rewrote " + count(c.newLines, "line")
	}
	slices.SortStableFunc(ops, func(a, b string) int { return size(b) - size(a) })
	var largest []string
	for _, op := range ops[:min(len(ops), opsShown)] {
		largest = append(largest, fmt.Sprintf("%+d %s", c.ops[op], op))
	}
	if len(ops) > opsShown {
		largest = append(largest, "...")
	}
	return fmt.Sprintf("%d -> %s (%s)", c.before, count(c.after, "node"), strings.Join(largest, ", "))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
