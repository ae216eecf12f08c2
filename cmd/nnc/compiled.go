package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/feed"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/units"
)

func printCompiled(call *cli.Call, report compileReport, plans []*compiler.Plan) {
	destination := " (add -o DIR to keep the result)"
	if report.Output != "" {
		destination = " to " + report.Output
	}
	call.Printf("Compiled %s in %.2f s%s\n", report.Model, report.Seconds, destination)
	if report.Needs != nil {
		call.Printf("It needs %s.\n", describeNeeds(*report.Needs))
	}
	isOpen := func(p *compiler.Plan) bool { return openExtents(p) > 0 }
	if len(plans) == 1 || !slices.ContainsFunc(plans, isOpen) {
		for _, plan := range plans {
			call.Printf("\n%s", cli.Table(planRows(plan, plan)))
		}
		return
	}
	// The most general plan of a last stage speaks for the model.
	byReach := func(a, b *compiler.Plan) int {
		return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(openExtents(a), openExtents(b)))
	}
	call.Printf("\n%s", cli.Table(planRows(slices.MaxFunc(plans, byReach), plans...)))
	rows := [][]string{{"  stage", "calls", "arena", "where"}}
	for _, plan := range plans {
		if plan.Calls > 0 {
			rows = append(rows, []string{
				"  " + strconv.Itoa(plan.Stage), strconv.Itoa(plan.Calls), units.Bytes(plan.ArenaBytes), where(plan),
			})
		}
	}
	call.Printf("\n%s", cli.Table(rows))
}

// printOpinion gives no figure, since only a timing tells what the policy gains on one model.
func printOpinion(call *cli.Call, opinion *advisor.SecondOpinion) {
	if opinion != nil && opinion.Differences() > 0 {
		call.Printf(
			"\nThe built-in policy would change %d of these decisions. Add -advisor=release to use it, or measure\n"+
				"its gain with: nnc ab default release MODEL, and the same flags.\n",
			opinion.Differences(),
		)
	}
}

func openExtents(plan *compiler.Plan) (count int) {
	for _, port := range slices.Concat(plan.Inputs, plan.Outputs) {
		for _, extent := range port.Shape {
			if extent < 0 {
				count++
			}
		}
	}
	return count
}

// where leaves the rest of many conditions to -json and the header.
func where(plan *compiler.Plan) string {
	const width = 70
	text := strings.Join(plan.Conditions, ", ")
	if len(text) > width {
		end := max(strings.LastIndex(text[:width], ", "), 0)
		return strings.TrimPrefix(text[:end]+", ...", ", ")
	}
	return text
}

// planRows describes a plan, with the decisions of all that it stands for.
func planRows(plan *compiler.Plan, all ...*compiler.Plan) [][]string {
	rows := slices.Concat(portRows("  input", plan.Inputs), portRows("  output", plan.Outputs))
	code := fmt.Sprintf("%s: %d calls of %d kernels", units.Bytes(plan.CodeBytes), plan.Calls, plan.Kernels)
	memory := fmt.Sprintf("%s of weights, %s of arena (at most %s is alive at once)",
		units.Bytes(plan.WeightBytes), units.Bytes(plan.ArenaBytes), units.Bytes(plan.LeastArenaBytes))
	if len(all) > 1 {
		code = fmt.Sprintf("%s in %d plans", units.Bytes(plan.CodeBytes), len(all))
		memory = units.Bytes(plan.WeightBytes) + " of weights"
	} else if len(plan.Conditions) > 0 {
		rows = append(rows, []string{"  where", where(plan)})
	}
	if plan.Device != nil {
		rows = append(rows, deviceRows(plan)...)
	} else {
		rows = append(rows, []string{"  code", code}, []string{"  memory", memory})
	}

	byKind, changed := map[string]int{}, 0
	for _, plan := range all {
		for kind, count := range reportPlan(plan).Decisions {
			byKind[kind], changed = byKind[kind]+count.Count, changed+count.Changed
		}
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		counts = append(counts, fmt.Sprintf("%d %s", byKind[kind], kind))
	}
	if counts != nil {
		summary := fmt.Sprintf("%s; %d differ from the heuristic", strings.Join(counts, ", "), changed)
		rows = append(rows, []string{"  decisions", summary})
	}
	return rows
}

// portRows shortens a long list, such as a decoder's caches.
func portRows(label string, ports []compiler.Port) (rows [][]string) {
	const most, shown = 12, 6
	for i, port := range ports {
		if i == shown && len(ports) > most {
			return append(rows, []string{"", fmt.Sprintf("and %d more", len(ports)-shown)})
		}
		text := port.Name + " " + feed.Describe(port)
		if port.Scale != 0 {
			text += fmt.Sprintf(", scale %g, zero point %d", port.Scale, port.ZeroPoint)
		}
		rows = append(rows, []string{label, text})
	}
	return rows
}

func describeNeeds(needs compiler.Needs) string {
	text := "any " + needs.Arch + " processor"
	if needs.InstructionSet != "portable" {
		text = needs.Arch + " with " + needs.InstructionSet
	}
	if needs.DotProducts {
		text += " and its dot products"
	}
	if needs.Glibc != "" {
		text += ", and glibc " + needs.Glibc + " or later"
	}
	return text
}
