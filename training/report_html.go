package training

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"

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
	page, err := template.New("report").Funcs(template.FuncMap{"cost": moduleDifference.cost, "changed": ModuleComparison.changed}).Parse(reportPage)
	if err != nil {
		return err
	}
	var plots []plot
	for _, r := range c.Overall {
		plots = append(plots, c.plot(r))
	}
	differences := c.differences()
	inSight, inPage := min(len(differences), differencesInSight), min(len(differences), differencesInPage)
	return page.Execute(w, map[string]any{
		"Comparison": c, "Conclusion": c.conclusion(), "Plots": plots,
		"Differences": differences[:inSight], "Folded": differences[inSight:inPage], "More": len(differences) - inPage,
	})
}

func (c *Comparison) plot(overall Ratio) plot {
	names, ratios := []string{"overall"}, []*Ratio{&overall}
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
	p := plot{Title: overall.title(), IsSummed: overall.metric.Summed, Left: fmt.Sprintf("%.2f", math.Exp(-reach)), Right: fmt.Sprintf("%.2f", math.Exp(reach))}
	for i, r := range ratios {
		p.Rows = append(p.Rows, plotRow{names[i], shortAmount(r.A, r.Unit), shortAmount(r.B, r.Unit), r.interval(), r.Verdict, place(r.Low), place(r.Ratio), place(r.High)})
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
