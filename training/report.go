package training

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
)

const differencesInText = 10

// MarshalJSON gives each metric a key of its own, overall and in each module.
func (c *Comparison) MarshalJSON() ([]byte, error) {
	object := func(ratios []Ratio, fields map[string]any) map[string]any {
		for _, r := range ratios {
			fields[r.Name] = r
		}
		return fields
	}
	var modules []any
	for _, m := range c.Modules {
		fields := map[string]any{
			"name": m.Module, "decisions": m.Decisions, "differences": append([]Difference{}, m.Differences...),
		}
		if m.Failure != "" {
			fields["failure"] = m.Failure
		}
		modules = append(modules, object(m.Ratios, fields))
	}
	basis := "measurements"
	if isOverModules(c.Overall) {
		basis = "modules"
	}
	return json.Marshal(object(c.Overall, map[string]any{
		"a": c.A, "b": c.B, "objective": c.Objective, "verdict": c.Verdict, "modules": modules,
		"verdict_over": basis, "scope": c.scope(), "changes": append([]Change{}, c.Changes...),
	}))
}

// String is the report as plain text.
func (c *Comparison) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { _, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) }
	row(fmt.Sprintf("B = %s over A = %s; under 1 is better; 95%% intervals in brackets\n", c.B, c.A))
	header := []string{"module"}
	for _, r := range c.perModule() {
		header = append(header, r.title())
	}
	row(append(header, "decisions changed")...)
	for _, m := range c.Modules {
		cells := []string{m.Module}
		for _, column := range c.perModule() {
			cells = append(cells, find(m.Ratios, column.Name).interval())
		}
		row(append(cells, m.changed())...)
	}
	row("\noverall", "A", "B", "B over A", "over modules", "verdict")
	for _, r := range c.Overall {
		row(r.title(), amount(r.A, r.Unit), amount(r.B, r.Unit), r.interval(), r.OverModules.text(), string(r.Verdict))
	}
	if len(c.Changes) > 0 {
		row("\nA", "B", "changed most")
		for _, change := range c.Changes {
			row(amount(change.A, ""), amount(change.B, ""), change.Name)
		}
	}
	if differences := c.differences(); len(differences) > 0 {
		row("\nmodule", "decision", "site", "A", "B", "cost")
		for _, d := range differences[:min(len(differences), differencesInText)] {
			row(d.Module, d.Kind, d.Site, d.A, d.B, d.cost())
		}
		if more := len(differences) - differencesInText; more > 0 {
			row(fmt.Sprintf("and %d more", more))
		}
	}
	row("\n" + c.scope())
	row(c.conclusion())
	_ = table.Flush()
	return text.String()
}

// perModule lists the overall metrics that modules have too.
func (c *Comparison) perModule() (columns []Ratio) {
	for _, r := range c.Overall {
		for _, m := range c.Modules {
			if find(m.Ratios, r.Name) != nil {
				columns = append(columns, r)
				break
			}
		}
	}
	return columns
}

// scope says which modules the verdict is about.
func (c *Comparison) scope() string {
	compared := 0
	for _, m := range c.Modules {
		if m.Failure == "" {
			compared++
		}
	}
	if !isOverModules(c.Overall) {
		return fmt.Sprintf("Too few modules (%d, and it takes %d) for an interval over modules: "+
			"the verdict says nothing about others.", compared, fewestModules)
	}
	sample := fmt.Sprintf("%d modules", compared)
	for _, r := range c.Overall {
		if r.metric.Decisive && r.OverModules != nil && r.OverModules.Families > 0 {
			sample = fmt.Sprintf("%d modules in %d families", compared, r.OverModules.Families)
		}
	}
	text := fmt.Sprintf("The verdict follows the interval over %s, so it is about others like them.", sample)
	for _, r := range c.Overall {
		if measured := verdictOf(r.Low, r.High); r.metric.Decisive && measured != r.Verdict {
			text += fmt.Sprintf(" On these, B's %s is %s, but too unevenly to expect that of others.",
				r.title(), measured)
		}
	}
	return text
}

func (c *Comparison) conclusion() string {
	var reasons []string
	for _, r := range c.Overall {
		if r.metric.Decisive {
			reasons = append(reasons, r.title()+" "+r.change())
		}
	}
	for _, m := range c.Modules {
		if m.Failure != "" {
			reasons = append(reasons, m.Module+" failed")
		}
	}
	if c.Verdict == NoDifference {
		return fmt.Sprintf("Verdict: no difference between %s and %s (%s).", c.A, c.B, strings.Join(reasons, ", "))
	}
	return fmt.Sprintf("Verdict: %s is %s than %s (%s).", c.B, c.Verdict, c.A, strings.Join(reasons, ", "))
}

type moduleDifference struct {
	Module string
	Difference
}

// differences lists those of all modules, the weightiest first.
func (c *Comparison) differences() (all []moduleDifference) {
	for _, m := range c.Modules {
		for _, d := range m.Differences {
			all = append(all, moduleDifference{m.Module, d})
		}
	}
	slices.SortStableFunc(all, func(x, y moduleDifference) int { return cmp.Compare(weight(y.Cost), weight(x.Cost)) })
	return all
}

func (m ModuleComparison) changed() string {
	if m.Failure != "" {
		reason, _, _ := strings.Cut(m.Failure, "\n")
		return "failed: " + reason
	}
	return fmt.Sprintf("%d of %d", len(m.Differences), m.Decisions)
}

func (d Difference) cost() string { return percentage(d.Cost) }

func percentage(share *float64) string {
	if share == nil {
		return "-"
	}
	return fmt.Sprintf("%+.2f%%", 100**share)
}

func (r *Ratio) title() string { return strings.ReplaceAll(r.Name, "_", " ") }

func (r *Ratio) interval() string {
	switch {
	case r == nil:
		return "-"
	case r.Low == r.High:
		return fmt.Sprintf("%.3f", r.Ratio)
	}
	return fmt.Sprintf("%.3f [%.3f, %.3f]", r.Ratio, r.Low, r.High)
}

func (i *ModuleInterval) text() string {
	if i == nil {
		return "-"
	}
	return fmt.Sprintf("[%.3f, %.3f]", i.Low, i.High)
}

// change gives the ratio as a percentage, with the interval that the verdict follows.
func (r *Ratio) change() string {
	text := fmt.Sprintf("%+.1f%%", 100*(r.Ratio-1))
	if low, high := r.Bounds(); low != high {
		text += fmt.Sprintf(" [%+.1f%%, %+.1f%%]", 100*(low-1), 100*(high-1))
	}
	return text
}

func amount(value float64, unit string) string {
	switch {
	case unit == "s" && value < 1:
		return fmt.Sprintf("%.4g ms", value*1e3)
	case value == math.Trunc(value):
		return strings.TrimSpace(fmt.Sprintf("%.0f %s", value, unit))
	}
	return strings.TrimSpace(fmt.Sprintf("%.4g %s", value, unit))
}
