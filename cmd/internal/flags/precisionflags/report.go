package precisionflags

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/units"
)

const namesShown = 3

// Report tells on standard error what stayed float and which layers lost most.
func (f *Flags) Report(call *cli.Call, plan *compiler.Plan) {
	if plan.Quantization != nil {
		call.Notef("%s", f.Describe(plan.Quantization))
	}
}

// Describe is Report's text, with no final newline.
func (f *Flags) Describe(q *compiler.Quantization) string {
	if len(q.Layers) == 0 {
		return "no float layer was found to quantise; where shapes depend on the data, only a run finds them all"
	}
	if q.Budget != nil {
		return f.describeMix(q)
	}
	var quantized []compiler.Layer
	var reasons []string
	floats := map[string][]string{}
	for _, l := range q.Layers {
		if l.WhyFloat == "" {
			quantized = append(quantized, l)
			continue
		}
		if floats[l.WhyFloat] == nil {
			reasons = append(reasons, l.WhyFloat)
		}
		floats[l.WhyFloat] = append(floats[l.WhyFloat], fmt.Sprintf("%s (%s)", l.Node, l.Kind))
	}
	text := fmt.Sprintf("%d of %d layers are int8", len(quantized), len(q.Layers))
	if q.SpeedUp > 0 {
		text += fmt.Sprintf(", for an expected %.2f times the speed of float", q.SpeedUp)
	}
	text += "; the operators between layers compute in float\n"
	slices.SortStableFunc(quantized, func(a, b compiler.Layer) int { return cmp.Compare(b.Loss, a.Loss) })
	if f.listLayers {
		return text + strings.TrimSuffix(table(quantized, q.Layers), "\n")
	}
	for _, reason := range reasons {
		text += fmt.Sprintf("  stayed float, since %s: %s\n", reason, firstOf(floats[reason]))
	}
	var losses []string
	for _, l := range quantized[:min(len(quantized), namesShown)] {
		losses = append(losses, fmt.Sprintf("%s (%.1f%%)", l.Node, 100*l.Loss))
	}
	if losses != nil {
		text += "  lost most accuracy: " + strings.Join(losses, ", ") + "; -quantization-report lists all"
	}
	return strings.TrimSuffix(text, "\n")
}

func firstOf(names []string) string {
	if len(names) > namesShown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namesShown], ", "), len(names)-namesShown)
	}
	return strings.Join(names, ", ")
}

func table(quantized, all []compiler.Layer) string {
	rows := [][]string{{"  node", "kind", "type", "accuracy lost"}}
	for _, l := range quantized {
		rows = append(rows, []string{"  " + l.Node, l.Kind, l.Form, fmt.Sprintf("%.2f%%", 100*l.Loss)})
	}
	for _, l := range all {
		if l.WhyFloat != "" {
			rows = append(rows, []string{"  " + l.Node, l.Kind, "float", "none: " + l.WhyFloat})
		}
	}
	return cli.Table(rows)
}

func (f *Flags) describeMix(q *compiler.Quantization) string {
	b, counts := q.Budget, map[string]int{}
	for _, l := range q.Layers {
		counts[l.Form]++
	}
	var forms []string
	for _, form := range slices.Sorted(maps.Keys(counts)) {
		forms = append(forms, fmt.Sprintf("%d %s", counts[form], form))
	}
	text := fmt.Sprintf(
		"the layers are %s, for an expected %.2f times the speed of float\n",
		strings.Join(forms, ", "),
		q.SpeedUp,
	)
	text += fmt.Sprintf(
		"  the error is %.2f%% on %d samples that only judged, and %.2f%% with a margin for new inputs\n",
		100*b.Error,
		b.Judges,
		100*b.ErrorBound,
	)
	const barWidth = 20
	bar := func(share float64) string { return strings.Repeat("#", int(math.Ceil(barWidth*min(share, 1)))) }
	rows := [][]string{{"  at an error of", "expected latency", "weights"}}
	for _, p := range b.Curve {
		rows = append(rows, []string{
			fmt.Sprintf("  %6.2f%%", 100*p.Error),
			fmt.Sprintf("%.2f %s", p.Latency, bar(p.Latency)),
			fmt.Sprintf(
				"%9s %s",
				units.Bytes(p.WeightBytes),
				bar(float64(p.WeightBytes)/float64(b.Curve[0].WeightBytes+1)),
			),
		})
	}
	if text += cli.Table(rows); !f.listLayers {
		return text + "  -quantization-report lists what each layer got"
	}
	rows = [][]string{{"  node", "kind", "form"}}
	for _, l := range q.Layers {
		rows = append(rows, []string{"  " + l.Node, l.Kind, l.Form})
	}
	return text + strings.TrimSuffix(cli.Table(rows), "\n")
}
