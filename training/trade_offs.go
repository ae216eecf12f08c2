package training

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/internal/units"
)

// A Trader is an environment whose cost is memory, which can be bought with latency.
type Trader interface {
	// TradeOffs lists plans for a module from the largest down. One of them follows the tuned advisor. They are also
	// built and timed, if that is asked.
	TradeOffs(ctx context.Context, module string, tuned advisor.Advisor, timed bool) (TradeOffs, error)
}

// A TradeOff is one plan. Its latencies are over that of the default speed build.
type TradeOff struct {
	Objective        string  `json:"objective"`
	Limit            int     `json:"max_ram,omitempty"`
	IsTuned          bool    `json:"tuned,omitempty"`
	Bytes            int     `json:"arena_bytes"`
	EstimatedLatency float64 `json:"estimated_latency"`
	Latency          float64 `json:"latency,omitempty"` // as measured, if it was
}

// Flags returns those that compile the plan.
func (t TradeOff) Flags(replay string) string {
	switch {
	case t.Limit > 0:
		return fmt.Sprint("-max-ram=", t.Limit)
	case t.IsTuned:
		return fmt.Sprintf("-objective=%s -replay=%s", t.Objective, replay)
	}
	return "-objective=" + t.Objective
}

func (t TradeOff) latency() float64 { return cmp.Or(t.Latency, t.EstimatedLatency) }

// TradeOffs are the plans of one module.
type TradeOffs []TradeOff

func (ts TradeOffs) latencyTitle() string {
	if ts[0].Latency == 0 {
		return "estimated latency"
	}
	return "measured latency"
}

// Plot draws the plans as text, with a bar for each one's memory and latency.
func (ts TradeOffs) Plot(replay string) string {
	const barWidth = 16
	slowest := slices.MaxFunc(ts, func(a, b TradeOff) int { return cmp.Compare(a.latency(), b.latency()) }).latency()
	bar := func(share float64) string { return strings.Repeat("#", max(int(barWidth*share+0.5), 1)) }
	var text strings.Builder
	fmt.Fprintf(&text, "%-28s %-22s flags\n", "working memory", ts.latencyTitle())
	for _, t := range ts {
		fmt.Fprintf(&text, "%10s %-17s %5.2f %-16s %s\n", units.Bytes(t.Bytes),
			bar(float64(t.Bytes)/float64(max(ts[0].Bytes, 1))), t.latency(), bar(t.latency()/slowest), t.Flags(replay))
	}
	return text.String()
}

//go:embed trade_offs.html
var tradeOffsPage string

// WriteHTML plots the plans on one page that needs no other file.
func (ts TradeOffs) WriteHTML(w io.Writer, module, replay string) error {
	type mark struct {
		Label, Memory, Flags string
		X, Y                 float64 // in hundredths of the plot
	}
	least, most := math.Log2(float64(max(ts[len(ts)-1].Bytes, 1)))-0.5, math.Log2(float64(max(ts[0].Bytes, 1)))+0.5
	fastest, slowest := 0.9, 1.3
	for _, t := range ts {
		fastest, slowest = min(fastest, t.latency()-0.05), max(slowest, t.latency()*1.05)
	}
	across := func(power float64) float64 { return 100 * (power - least) / (most - least) }
	down := func(latency float64) float64 { return 100 * (slowest - latency) / (slowest - fastest) }
	var points, columns, rows []mark
	for _, t := range ts {
		x, label := across(math.Log2(float64(max(t.Bytes, 1)))), fmt.Sprintf("%.2f", t.latency())
		points = append(points, mark{label, units.Bytes(t.Bytes), t.Flags(replay), x, down(t.latency())})
	}
	for power := max(math.Ceil(least), 0); power < most; power += math.Ceil((most - least) / 5) {
		columns = append(columns, mark{Label: units.Bytes(1 << int(power)), X: across(power)})
	}
	for latency := 1.0; latency < slowest; latency += math.Ceil((slowest-1)*10/5) / 10 {
		rows = append(rows, mark{Label: fmt.Sprintf("%.1f", latency), Y: down(latency)})
	}
	page, err := template.New("page").Parse(tradeOffsPage)
	if err != nil {
		return err
	}
	return page.Execute(w, map[string]any{
		"Module": module, "Latency": ts.latencyTitle(), "Points": points, "Columns": columns, "Rows": rows,
	})
}
