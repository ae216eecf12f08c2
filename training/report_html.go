package training

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"

	"github.com/nnc/nnc/internal/units"
)

//go:embed report.html
var reportPage string

const (
	differencesInSight = 15
	differencesInPage  = 500
)

// A plot shows one metric's ratio and interval for each module, on a logarithmic axis about 1.
type plot struct {
	Title       string
	Left, Right string // the ends of the axis
	IsSummed    bool
	Rows        []plotRow
}

type plotRow struct {
	Name, A, B, Interval string
	Verdict              Verdict
	Low, At, High        float64 // in hundredths of the axis
}

// WriteHTML writes the report as one page that needs no other file.
func (c *Comparison) WriteHTML(w io.Writer) error {
	functions := template.FuncMap{"percentage": percentage, "changed": ModuleComparison.changed}
	page, err := template.New("report").Funcs(functions).Parse(reportPage)
	if err != nil {
		return err
	}
	var plots []plot
	for _, r := range c.Overall {
		plots = append(plots, c.plot(r))
	}
	groups, more := c.groups()
	inSight := 0
	for shown := 0; inSight < len(groups) && shown < differencesInSight; inSight++ {
		shown += len(groups[inSight].Differences)
	}
	kinds, totals := c.totals()
	return page.Execute(w, map[string]any{
		"Comparison": c, "Conclusion": c.conclusion(), "Plots": plots, "Kinds": kinds, "Totals": totals,
		"Groups": groups[:inSight], "Folded": groups[inSight:], "More": more, "Scope": c.scope(),
	})
}

// A group is the differences of a module that acted together.
type group struct {
	Module      string
	Differences []Difference
	Total       *float64
}

// groups lists those of all modules, the weightiest first, and counts the differences that the page has no room for.
func (c *Comparison) groups() (groups []group, more int) {
	for _, m := range c.Modules {
		places := map[int]int{}
		for _, d := range m.Differences {
			at, isKnown := places[d.Group]
			if !isKnown {
				at, places[d.Group], groups = len(groups), len(groups), append(groups, group{Module: m.Module})
			}
			groups[at].Differences, groups[at].Total = append(groups[at].Differences, d), plus(groups[at].Total, d.Cost)
		}
		more += len(m.Differences)
	}
	slices.SortStableFunc(groups, func(x, y group) int { return cmp.Compare(weight(y.Total), weight(x.Total)) })
	inPage := 0
	for shown := 0; inPage < len(groups) && shown < differencesInPage; inPage++ {
		shown, more = shown+len(groups[inPage].Differences), more-len(groups[inPage].Differences)
	}
	return groups[:inPage], more
}

type moduleTotal struct {
	ModuleComparison
	ByKind []*float64
	Total  *float64
}

// totals adds up each module's costs, in all and for each kind of decision that has any.
func (c *Comparison) totals() (kinds []string, totals []moduleTotal) {
	for _, d := range c.differences() {
		if d.Cost != nil && !slices.Contains(kinds, d.Kind) {
			kinds = append(kinds, d.Kind)
		}
	}
	slices.Sort(kinds)
	for _, m := range c.Modules {
		total := moduleTotal{ModuleComparison: m, ByKind: make([]*float64, len(kinds))}
		for _, d := range m.Differences {
			if at := slices.Index(kinds, d.Kind); at >= 0 {
				total.ByKind[at], total.Total = plus(total.ByKind[at], d.Cost), plus(total.Total, d.Cost)
			}
		}
		totals = append(totals, total)
	}
	return kinds, totals
}

// plus adds costs, of which nil is unknown.
func plus(a, b *float64) *float64 {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}

func (c *Comparison) plot(overall Ratio) plot {
	names, ratios := []string{"overall"}, []*Ratio{&overall}
	if overall.OverModules != nil { // the verdict's interval comes first, and each row has the verdict of its own bar
		measured := overall
		measured.Verdict = verdictOf(measured.Low, measured.High)
		overall.Low, overall.High = overall.Bounds()
		names, ratios = []string{"overall, over modules", "overall, on these modules"}, append(ratios, &measured)
	}
	for _, m := range c.Modules {
		if r := find(m.Ratios, overall.Name); r != nil {
			names, ratios = append(names, m.Module), append(ratios, r)
		}
	}
	reach := 0.02
	for _, r := range ratios {
		reach = max(reach, -math.Log(r.Low), math.Log(r.High))
	}
	reach *= 1.1
	place := func(ratio float64) float64 { return math.Round(500+500*math.Log(ratio)/reach) / 10 }
	p := plot{
		Title: overall.title(), IsSummed: overall.metric.Summed,
		Left: fmt.Sprintf("%.2f", math.Exp(-reach)), Right: fmt.Sprintf("%.2f", math.Exp(reach)),
	}
	for i, r := range ratios {
		p.Rows = append(p.Rows, plotRow{
			names[i], shortAmount(r.A, r.Unit), shortAmount(r.B, r.Unit),
			r.interval(), r.Verdict, place(r.Low), place(r.Ratio), place(r.High),
		})
	}
	return p
}

func shortAmount(value float64, unit string) string {
	switch {
	case unit == "bytes":
		return units.Bytes(int(value))
	case unit == "s" && value < 1e-3:
		return fmt.Sprintf("%.4g µs", value*1e6)
	}
	return amount(value, unit)
}
