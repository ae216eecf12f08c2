package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/cmd/internal/feed"
	"github.com/nnc/nnc/cmd/internal/flags/compileflags"
	"github.com/nnc/nnc/cmd/internal/train"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/env"
	"github.com/nnc/nnc/compiler/zoo"
	"github.com/nnc/nnc/internal/units"
	"github.com/nnc/nnc/training"
)

func init() {
	register(cli.Command{
		Name:     "demo",
		Summary:  "Go round the whole loop on built-in models: compile, log, train, compare",
		Examples: []string{"nnc demo", "nnc demo -seed=1 -budget=5m -o demo"},
		Setup:    setUpDemo,
	})
}

const (
	demoModel = "zoo:mobilenet_v2"
	// Memory is where a policy gains most, and its episodes need no C compiler.
	demoObjective  = "memory"
	demoIterations = 7
	// A model is compiled for all cores by default, and most machines have about so many.
	demoThreads = 8
)

// These families are left out of training, because a plan for one takes as long as ten others.
var slowFamilies = []string{"dense", "inverted", "pyramid", "inception", "wide"}

// A demo holds its settings, and the results that -json prints.
type demo struct {
	call    *cli.Call
	dir     string
	limit   int
	options training.TrainOptions

	Model      string               `json:"model"`
	Objective  string               `json:"objective"`
	Error      float64              `json:"error"` // against the interpreter, as a share of the largest output
	Latency    float64              `json:"latency_seconds"`
	Collection *training.Collection `json:"collection"`
	Training   *training.Summary    `json:"training"`
	Comparison *training.Comparison `json:"comparison"`
	Gain       gain                 `json:"gain"`
	Report     string               `json:"report"`
}

// A gain is the policy's cost over the heuristic's, with its interval over modules.
type gain struct {
	Ratio float64 `json:"ratio"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

func setUpDemo(flags *pflag.FlagSet) func(*cli.Call) error {
	d := &demo{Model: demoModel, Objective: demoObjective}
	d.options = training.TrainOptions{Kinds: []string{"band"}, Resume: true}
	flags.StringVarP(&d.dir, "output", "o", "",
		"keep the logs, the policy and the report in this `folder` (default a new temporary one)")
	flags.DurationVar(&d.options.Budget, "budget", time.Minute,
		fmt.Sprintf("train for this long; by default it also ends after %d iterations", demoIterations))
	flags.Uint64Var(&d.options.Seed, "seed", 0, "seed of all random choices")
	flags.IntVar(&d.limit, "limit", 0, "take only `N` models of each family (default all)")
	return func(call *cli.Call) (err error) {
		if d.call = call; d.options.Budget <= 0 || flags.Changed("limit") && d.limit <= 0 {
			return cli.Usagef("-budget and -limit must be positive")
		}
		if !flags.Changed("budget") {
			d.options.Iterations = demoIterations
		}
		if d.dir == "" {
			if d.dir, err = os.MkdirTemp("", "nnc-demo-"); err != nil {
				return err
			}
		}
		for _, step := range []func() error{d.compile, d.log, d.learn, d.compare} {
			if err := step(); err != nil {
				return err
			}
		}
		return call.Result(d, d.conclude)
	}
}

func (d *demo) sayf(format string, args ...any) {
	if !d.call.JSON {
		d.call.Printf(format, args...)
	}
}

func (d *demo) compile() error {
	d.sayf("1. Compile %s to native code, for the least working memory\n", d.Model)
	options := compiler.Options{Threads: 1, Objective: d.Objective}
	return compileflags.WithLoaded(d.Model, options, func(model *compiler.Model) error {
		began := time.Now()
		plan, inputs, err := prepare(d.call, model, compiler.Shapes{}, 0)
		if err != nil {
			return err
		}
		d.sayf("%d kernels, %s of working memory and %d decisions, in %v\n",
			plan.Kernels, units.Bytes(plan.ArenaBytes), len(plan.Decisions), time.Since(began).Round(time.Millisecond))
		if err := d.check(model, inputs); err != nil {
			return err
		}
		times, err := timeRuns(d.call, model, inputs, time.Second/4, 0)
		if err != nil {
			return err
		}
		d.Latency = middle(times).Seconds()
		d.sayf("it agrees with the interpreter to %.0e of the largest output, and a run takes %.3g ms\n",
			d.Error, d.Latency*1e3)
		return nil
	})
}

func (d *demo) check(model *compiler.Model, inputs []*compiler.Tensor) error {
	options := compiler.Options{Backend: "interpreter"}
	return compileflags.WithLoaded(d.Model, options, func(reference *compiler.Model) error {
		got, gotErr := model.Run(d.call.Context, inputs...)
		want, err := reference.Run(d.call.Context, inputs...)
		if err := cmp.Or(gotErr, err); err != nil {
			return err
		}
		if d.Error, err = feed.Compare(got[0], want[0], feed.DefaultTolerance); err != nil {
			return fmt.Errorf("%s differs from the interpreter: %w", d.Model, err)
		}
		return nil
	})
}

// models takes at most so many of each family, or all for 0.
func (d *demo) models(most int, parts ...zoo.Part) (modules []training.Module) {
	taken := map[string]int{}
	for _, m := range zoo.Corpus() {
		isSlow := m.Part != zoo.HeldOut && slices.Contains(slowFamilies, m.Family)
		if taken[m.Family]++; slices.Contains(parts, m.Part) && !isSlow && (most == 0 || taken[m.Family] <= most) {
			modules = append(modules,
				training.Module{Name: m.Name, Family: m.Family, Validation: m.Part == zoo.Validation})
		}
	}
	return modules
}

// with plans for one fixed machine, so that a seed gives the same policy everywhere.
func (d *demo) with(modules []training.Module, use func(*corpus.Corpus) error) error {
	options := env.Options{Objective: d.Objective, Threads: []int{demoThreads}, Targets: []string{"avx2"}}
	c, err := corpus.OpenModels(d.call.Context, modules, options)
	if err != nil {
		return err
	}
	return errors.Join(use(c), c.Close())
}

func (d *demo) policy() string { return filepath.Join(d.dir, "policy") }

func (d *demo) log() error {
	modules, logs := d.models(1, zoo.Training), filepath.Join(d.dir, "logs")
	d.sayf("\n2. Log the heuristic's decisions on %d other models\n", len(modules))
	return d.with(modules, func(c *corpus.Corpus) (err error) {
		if d.Collection, err = training.Collect(
			d.call.Context,
			c.Environment,
			logs,
			training.CollectOptions{},
		); err == nil {
			d.sayf("%s", train.DescribeCollection(d.Collection, logs))
		}
		return err
	})
}

func (d *demo) learn() error {
	modules := d.models(d.limit, zoo.Training, zoo.Validation)
	d.sayf(
		"\n3. Clone the heuristic, then try other decisions on %d models and learn from their rewards\n",
		len(modules),
	)
	return d.with(modules, func(c *corpus.Corpus) (err error) {
		if d.Training, err = train.TrainWithProgress(d.call, c.Environment, d.policy(), d.options); err == nil {
			d.sayf("%s", train.DescribeTraining(d.Training, d.policy()))
		}
		return err
	})
}

func (d *demo) compare() error {
	modules := d.models(d.limit, zoo.HeldOut)
	d.sayf("\n4. Compare the policy with the heuristic, on %d models of families that it never saw\n", len(modules))
	return d.with(modules, func(c *corpus.Corpus) (err error) {
		var sides train.Contenders
		defer func() { err = errors.Join(err, sides.Close()) }()
		trained, err := sides.Open(d.policy(), c)
		if err != nil {
			return err
		}
		trained.Name = "policy"
		heuristic := training.Contender{Name: "default", Advisor: advisor.Default()}
		options := training.CompareOptions{Progress: d.call.Countdown("modules")}
		if d.Comparison, err = training.Compare(
			d.call.Context,
			c.Environment,
			heuristic,
			trained,
			options,
		); err != nil {
			return err
		}
		cost := metric(d.Comparison.Overall, "cost")
		d.Gain.Ratio, d.Report = cost.Ratio, filepath.Join(d.dir, "report.html")
		d.Gain.Low, d.Gain.High = cost.Bounds()
		return train.WriteComparison(d.Report, d.Comparison)
	})
}

// metric gives no change for a module that failed.
func metric(ratios []training.Ratio, name string) training.Ratio {
	if at := slices.IndexFunc(ratios, func(r training.Ratio) bool { return r.Name == name }); at >= 0 {
		return ratios[at]
	}
	return training.Ratio{Ratio: 1}
}

func (d *demo) conclude() {
	change := func(ratio float64) string { return fmt.Sprintf("%+.1f%%", 100*(ratio-1)) }
	modules, better, worse := d.Comparison.Modules, 0, 0
	cost := func(m training.ModuleComparison) float64 { return metric(m.Ratios, "cost").Ratio }
	for _, m := range modules {
		if cost(m) < 0.99 {
			better++
		} else if cost(m) > 1.01 {
			worse++
		}
	}
	slices.SortStableFunc(modules, func(a, b training.ModuleComparison) int { return cmp.Compare(cost(a), cost(b)) })
	best, worst := modules[0], modules[len(modules)-1]
	d.call.Printf("%d models gain over 1%% and %d lose as much, from %s on %s to %s on %s\n", better, worse,
		change(cost(best)), best.Module, change(cost(worst)), worst.Module)
	d.call.Printf("working memory %s, for %s of estimated latency\n",
		change(metric(d.Comparison.Overall, "arena").Ratio),
		change(metric(d.Comparison.Overall, "estimated_latency").Ratio))
	d.call.Printf("\nCost, which is memory with a price on latency: %s (95%% interval %s to %s). Verdict: %s.\n",
		change(d.Gain.Ratio), change(d.Gain.Low), change(d.Gain.High), d.Comparison.Verdict)
	d.call.Printf("The report is %s. Try next, with a model of your own:\n%s\n", d.Report, `
  nnc train zoo -objective=memory -decisions=band -budget=3m -o policy
  nnc ab default policy model.onnx -objective=memory
  nnc model.onnx -objective=memory -advisor=development -trained-model=policy -o out`)
}
