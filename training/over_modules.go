package training

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/nnc/nnc/internal/stats"
)

// fewestModules is the least that tell how modules differ. Among fewer, a few that happen to agree would give a narrow
// interval, and any that do not would give one too wide to say anything.
const fewestModules = 5

// A ModuleInterval is the 95% interval of a ratio over all the modules that the compared ones are a sample of.
// It says whether a result will hold on the next modules.
type ModuleInterval struct {
	Low     float64 `json:"low"`
	High    float64 `json:"high"`
	Modules int     `json:"modules"`
	// Families is 0 unless there are enough of them for the interval to cover how families differ, too.
	Families int `json:"families,omitempty"`
}

// overModules returns nil if the modules are too few. The spread of their ratios already holds the noise of measuring,
// and that of families holds both. But each may by chance show less than the one below it, so the widest counts.
func overModules(whole Ratio, modules []ModuleComparison) *ModuleInterval {
	var influences []float64 // the overall logarithm moves, to first order, by the sum of these
	var byFamily []float64
	places := map[string]int{}
	for _, module := range modules {
		r, n := find(module.Ratios, whole.Name), float64(len(modules))
		influence := (r.estimate.Value - whole.estimate.Value) / n
		if whole.metric.Summed && whole.A > 0 && whole.B > 0 {
			influence = r.B/whole.B - r.A/whole.A
		}
		if _, isKnown := places[module.family]; !isKnown || module.family == "" {
			places[module.family], byFamily = len(byFamily), append(byFamily, 0)
		}
		byFamily[places[module.family]] += influence
		influences = append(influences, influence)
	}
	if len(influences) < fewestModules {
		return nil
	}
	interval := &ModuleInterval{Low: whole.Low, High: whole.High, Modules: len(modules)}
	interval.widen(whole.estimate.Value, influences)
	if len(byFamily) >= fewestModules && len(byFamily) < len(modules) {
		interval.Families = len(byFamily)
		interval.widen(whole.estimate.Value, byFamily)
	}
	return interval
}

func (i *ModuleInterval) widen(logarithm float64, influences []float64) {
	n := float64(len(influences))
	spread := stats.Estimate{Value: logarithm, Variance: n * stat.Variance(influences, nil), Freedom: n - 1}
	_, low, high := spread.Ratio()
	i.Low, i.High = math.Min(i.Low, low), math.Max(i.High, high)
}

// Bounds returns the interval that the verdict follows.
func (r *Ratio) Bounds() (low, high float64) {
	if r.OverModules != nil {
		return r.OverModules.Low, r.OverModules.High
	}
	return r.Low, r.High
}

func verdictOf(low, high float64) Verdict {
	switch {
	case high < 1:
		return Better
	case low > 1:
		return Worse
	}
	return NoDifference
}

// isOverModules reports whether the verdict rests on intervals over modules.
func isOverModules(ratios []Ratio) bool {
	for _, r := range ratios {
		if r.metric.Decisive && r.OverModules != nil {
			return true
		}
	}
	return false
}

// verdict lets a metric of the corpus as a whole show a regression. Having no interval over modules, it cannot show
// a gain that will hold, so beside metrics that have one it does not make B better.
func verdict(ratios []Ratio) Verdict {
	result := NoDifference
	for _, r := range ratios {
		switch low, _ := r.Bounds(); {
		case !r.metric.Decisive:
		case low > 1+r.metric.Tolerance:
			return Worse
		case r.Verdict == Better && (r.OverModules != nil) == isOverModules(ratios):
			result = Better
		}
	}
	return result
}
