package explain

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// String lists the stages.
func (r *Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s -> %s\n", r.Model, describePorts(r.Inputs), describePorts(r.Outputs))
	fmt.Fprintf(&text, "%s, %s, %s; advisor: %s\n\n", r.Target, count(r.Threads, "thread"), r.Compiler, r.Advisor)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "stage\t      ms\tfunction\tfile\tchange") // a strings.Builder cannot fail
	for _, s := range r.Stages {
		_, _ = fmt.Fprintf(table, "%s\t%8.2f\t%s\t%s:%d\t%s\n",
			s.Name, s.Time, s.Function, s.File, s.Line, cmp.Or(s.Change, "-"))
	}
	_ = table.Flush()
	departures := 0
	for _, d := range r.Decisions {
		if d.Choice != d.Default {
			departures++
		}
	}
	fmt.Fprintf(&text, "\n%s%s; the policy departs from the heuristic in %d\n",
		r.describePeak(), count(len(r.Decisions), "decision"), departures)
	return text.String()
}

func describePorts(ports []port) string {
	texts := make([]string, len(ports))
	for i, p := range ports {
		texts[i] = fmt.Sprintf("%q %s%v", p.Name, p.DType, tensor.Shape(p.Shape))
	}
	return cmp.Or(strings.Join(texts, ", "), "nothing")
}
