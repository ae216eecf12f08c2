package training

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/internal/stats"
)

// A Contender is one side of a comparison.
type Contender struct {
	Name    string
	Advisor advisor.Advisor
}

// CompareOptions are the settings of [Compare].
type CompareOptions struct {
	Modules  []string              // if not empty, compare only these, and measure nothing of the corpus as a whole
	Progress func(done, total int) // in modules
}

// A Verdict says how B did against A.
type Verdict string

// A difference counts if its 95% interval excludes 1. That is the interval over modules, where there is one.
const (
	NoDifference Verdict = "no difference"
	Better       Verdict = "better"
	Worse        Verdict = "worse"
)

// A Comparison is B against A over a corpus. With five modules or more, its verdict is about the modules that they are
// a sample of. With fewer, it is about these modules alone.
type Comparison struct {
	A, B      string
	Objective string
	// Verdict is Worse if any decisive metric is worse beyond its tolerance, or if B fails on a module.
	Verdict Verdict
	Overall []Ratio
	Modules []ModuleComparison
	Changes []Change // the parts of the whole output that changed most, if the environment can tell
}

// A Ratio is one metric of B over A. Low and High are its 95% interval over repeated measurements of the same modules.
type Ratio struct {
	Name    string  `json:"-"`
	Unit    string  `json:"unit,omitempty"`
	A       float64 `json:"a"` // the median; overall, the sum of those
	B       float64 `json:"b"`
	Ratio   float64 `json:"ratio"`
	Low     float64 `json:"low"`
	High    float64 `json:"high"`
	Verdict Verdict `json:"verdict"`
	// OverModules is nil for one module's ratio, for a metric of the corpus as a whole, and if the modules are too few.
	OverModules *ModuleInterval `json:"over_modules,omitempty"`

	metric   Metric
	estimate stats.Estimate
}

// A ModuleComparison is B against A on one module.
type ModuleComparison struct {
	Module      string
	Failure     string // why there are no ratios
	Ratios      []Ratio
	Decisions   int // that B took
	Differences []Difference

	family string
}

// A Difference is a site at which the two chose differently.
type Difference struct {
	Kind string `json:"kind"`
	Site string `json:"site"`
	A    string `json:"a"`
	B    string `json:"b"`
	// Cost is the share of A's cost on this module that B's choice added, or nil if the environment cannot tell.
	// Sites that acted together have equal parts.
	Cost *float64 `json:"cost,omitempty"`
	// Group is equal for the differences of a module that acted together, and counts from 1.
	Group int `json:"group"`
}

// Compare compiles each module under both contenders. If the environment is no [Measurer], the only
// metric is the "cost" that its rewards imply, as a multiple of the heuristic's. Each module is then run
// 5 times under each contender, and 20 to 60 times if the rewards vary.
func Compare(
	ctx context.Context, environment Environment, a, b Contender, options CompareOptions,
) (*Comparison, error) {
	description := environment.Describe()
	if len(options.Modules) > 0 {
		description.Modules = slices.DeleteFunc(slices.Clone(description.Modules), func(m Module) bool {
			return !slices.Contains(options.Modules, m.Name)
		})
	}
	if err := description.validate(); err != nil {
		return nil, err
	}
	measurer, ok := environment.(Measurer)
	if !ok {
		measurer = byReward{environment, len(description.Modules)}
	}
	modules, err := compareModules(ctx, measurer, description, [2]advisor.Advisor{a.Advisor, b.Advisor}, options)
	if err != nil {
		return nil, err
	}
	comparison := &Comparison{A: a.Name, B: b.Name, Objective: description.Objective, Modules: modules}
	if comparison.Overall = overall(comparison.Modules); len(comparison.Overall) == 0 {
		return nil, fmt.Errorf("no module could be compared; %s: %s",
			comparison.Modules[0].Module, comparison.Modules[0].Failure)
	}
	if whole, ok := environment.(CorpusMeasurer); ok && len(options.Modules) == 0 {
		metrics, err := whole.MeasureCorpus(ctx, a.Advisor, b.Advisor)
		if err != nil {
			return nil, err
		}
		ratios, err := ratiosOf(metrics)
		if err != nil {
			return nil, err
		}
		for _, metric := range metrics {
			comparison.Changes = append(comparison.Changes, metric.Changes...)
		}
		// A metric of the whole corpus takes the place of a per-module one of the same name.
		isReplaced := func(r Ratio) bool { return find(ratios, r.Name) != nil }
		comparison.Overall = append(ratios, slices.DeleteFunc(comparison.Overall, isReplaced)...)
	}
	comparison.Verdict = verdict(comparison.Overall)
	for _, module := range comparison.Modules {
		if module.Failure == "" {
			continue
		}
		slog.Warn("a module could not be compared", "module", module.Module, "error", module.Failure)
		if _, err := environment.Run(ctx, module.Module, a.Advisor); err == nil {
			comparison.Verdict = Worse
		}
	}
	return comparison, ctx.Err()
}

func compareModules(
	ctx context.Context, measurer Measurer, d Description, sides [2]advisor.Advisor, options CompareOptions,
) ([]ModuleComparison, error) {
	var group errgroup.Group
	if group.SetLimit(1); d.Exact {
		group.SetLimit(runtime.GOMAXPROCS(0))
	}
	var reporting sync.Mutex
	modules, done := make([]ModuleComparison, len(d.Modules)), 0
	for i, module := range d.Modules {
		group.Go(func() error {
			if ctx.Err() == nil {
				modules[i] = compareModule(ctx, measurer, module.Name, sides[0], sides[1])
				modules[i].family = module.Family
			}
			reporting.Lock()
			defer reporting.Unlock()
			if done++; options.Progress != nil && ctx.Err() == nil {
				options.Progress(done, len(modules))
			}
			return ctx.Err()
		})
	}
	return modules, group.Wait()
}

func compareModule(ctx context.Context, measurer Measurer, module string, a, b advisor.Advisor) ModuleComparison {
	first, second := newWitness(a), newWitness(b)
	measurement, err := measurer.Measure(ctx, module, first, second)
	compared := ModuleComparison{Module: module, Decisions: len(second.steps)}
	if err == nil {
		compared.Ratios, err = ratiosOf(measurement.Metrics)
	}
	if err != nil {
		return ModuleComparison{Module: module, Failure: err.Error()}
	}
	index := map[Site]int{}
	for _, step := range second.steps {
		site := Site{step.Kind, step.Site}
		// Where only B was asked, it differs if it left the heuristic.
		other := step.Choices[step.Default]
		if at, asked := first.index[site]; asked {
			other = first.steps[at].Choices[first.steps[at].Choice]
		}
		if other != step.Choices[step.Choice] {
			index[site] = len(compared.Differences)
			compared.Differences = append(compared.Differences, Difference{
				Kind: step.Kind, Site: step.Site, A: other, B: step.Choices[step.Choice],
				Group: len(compared.Differences),
			})
		}
	}
	for _, credit := range measurement.Credits {
		var differing []int
		for _, site := range credit.Sites {
			if at, differs := index[site]; differs && !slices.Contains(differing, at) {
				differing = append(differing, at)
			}
		}
		compared.charge(differing, -credit.Reward)
	}
	compared.numberGroups()
	return compared
}

// charge divides a cost among some of the differences, and joins their groups.
func (m *ModuleComparison) charge(differing []int, cost float64) {
	for _, at := range differing {
		difference := &m.Differences[at]
		difference.Cost = cmp.Or(difference.Cost, new(0.0))
		*difference.Cost += cost / float64(len(differing))
		if from, to := difference.Group, m.Differences[differing[0]].Group; from != to {
			for i := range m.Differences {
				if m.Differences[i].Group == from {
					m.Differences[i].Group = to
				}
			}
		}
	}
}

// numberGroups closes the gaps that joining left.
func (m *ModuleComparison) numberGroups() {
	numbers := map[int]int{}
	for i, d := range m.Differences {
		numbers[d.Group] = cmp.Or(numbers[d.Group], len(numbers)+1)
		m.Differences[i].Group = numbers[d.Group]
	}
}

func weight(cost *float64) float64 { return math.Abs(*cmp.Or(cost, new(0.0))) }

func ratiosOf(metrics []Metric) (ratios []Ratio, err error) {
	for _, m := range metrics {
		if len(m.A) == 0 || len(m.A) != len(m.B) {
			return nil, fmt.Errorf("%s has %d samples of A and %d of B", m.Name, len(m.A), len(m.B))
		}
		estimate := stats.LogRatio(m.A, m.B)
		if sum := estimate.Value + estimate.Variance; math.IsNaN(sum) || math.IsInf(sum, 0) {
			return nil, fmt.Errorf("%s has no ratio: A is %v and B is %v", m.Name, m.A, m.B)
		}
		ratios = append(ratios, newRatio(m, stats.Median(m.A), stats.Median(m.B), estimate))
	}
	return ratios, nil
}

func newRatio(metric Metric, a, b float64, estimate stats.Estimate) Ratio {
	r := Ratio{Name: metric.Name, Unit: metric.Unit, A: a, B: b, metric: metric, estimate: estimate}
	r.Ratio, r.Low, r.High = estimate.Ratio()
	r.Verdict = verdictOf(r.Low, r.High)
	return r
}

func find(ratios []Ratio, name string) *Ratio {
	if at := slices.IndexFunc(ratios, func(r Ratio) bool { return r.Name == name }); at >= 0 {
		return &ratios[at]
	}
	return nil
}

func overall(modules []ModuleComparison) (ratios []Ratio) {
	for _, module := range modules {
		for _, first := range module.Ratios {
			if find(ratios, first.Name) == nil {
				ratios = append(ratios, combine(modules, first.metric))
			}
		}
	}
	return ratios
}

func combine(modules []ModuleComparison, metric Metric) Ratio {
	var estimates []stats.Estimate
	var weights []float64
	var measured []ModuleComparison
	var a, b float64
	for _, module := range modules {
		if r := find(module.Ratios, metric.Name); r != nil {
			a, b, estimates, weights = a+r.A, b+r.B, append(estimates, r.estimate), append(weights, 1)
			if measured = append(measured, module); metric.Summed {
				weights[len(weights)-1] = r.A + math.SmallestNonzeroFloat32
			}
		}
	}
	floats.Scale(1/floats.Sum(weights), weights)
	mean := stats.Mean(estimates, weights)
	if metric.Summed && a > 0 {
		mean.Value = math.Log(b / a)
	}
	whole := newRatio(metric, a, b, mean)
	whole.OverModules = overModules(whole, measured)
	whole.Verdict = verdictOf(whole.Bounds())
	return whole
}
