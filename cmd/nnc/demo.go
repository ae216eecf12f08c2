package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	"github.com/nnc/nnc/internal/units"
	"github.com/nnc/nnc/training"
)

func init() {
	register(cli.Command{
		Name:     "demo",
		Summary:  "Go round the whole loop on built-in models: compile, log, train, compare",
		Examples: []string{"nnc demo", "nnc demo -budget=5m -o demo"},
		Setup:    setUpDemo,
	})
}

// Models with few kernels, since building those is what takes the time.
var (
	demoCorpus = []training.Module{
		{Name: "zoo:plain-0"}, {Name: "zoo:plain-1"}, {Name: "zoo:residual-0"}, {Name: "zoo:perceptron-0"},
	}
	demoModel = "zoo:lenet"
)

// A demo holds its settings, and the results that -json prints.
type demo struct {
	call   *cli.Call
	dir    string
	budget time.Duration

	Model      string               `json:"model"`
	Error      float64              `json:"error"` // against the interpreter, as a share of the largest output
	Latency    float64              `json:"latency_seconds"`
	Collection *training.Collection `json:"collection"`
	Training   *training.Summary    `json:"training"`
	Comparison *training.Comparison `json:"comparison"`
}

func setUpDemo(flags *pflag.FlagSet) func(*cli.Call) error {
	d := &demo{Model: demoModel}
	flags.StringVarP(&d.dir, "output", "o", "",
		"keep the logs, the policy and the report in this `folder` (default a new temporary one)")
	flags.DurationVar(&d.budget, "budget", 40*time.Second, "train for this long")
	return func(call *cli.Call) (err error) {
		if d.call = call; d.budget <= 0 {
			return cli.Usagef("-budget must be positive")
		}
		if d.dir == "" {
			if d.dir, err = os.MkdirTemp("", "nnc-demo-"); err != nil {
				return err
			}
		}
		for _, step := range []func() error{d.compile, d.learn, d.compare} {
			if err := step(); err != nil {
				return err
			}
		}
		return call.Result(d, d.suggest)
	}
}

func (d *demo) sayf(format string, args ...any) {
	if !d.call.JSON {
		d.call.Printf(format, args...)
	}
}

func (d *demo) compile() error {
	d.sayf("1. Compile %s to native code, for one thread\n", d.Model)
	return compileflags.WithLoaded(d.Model, compiler.Options{Threads: 1}, func(model *compiler.Model) error {
		began := time.Now()
		plan, inputs, err := prepare(d.call, model, compiler.Shapes{}, 0)
		if err != nil {
			return err
		}
		d.sayf("%d kernels, %s of code and %d decisions, in %v\n",
			plan.Kernels, units.Bytes(plan.CodeBytes), len(plan.Decisions), time.Since(began).Round(time.Millisecond))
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

func (d *demo) open(modules []training.Module) (*corpus.Corpus, error) {
	return corpus.OpenModels(d.call.Context, modules, env.Options{Objective: "speed", Threads: []int{1}})
}

func (d *demo) policy() string { return filepath.Join(d.dir, "policy") }

func (d *demo) learn() (err error) {
	c, err := d.open(demoCorpus)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	d.sayf("\n2. Log the heuristic's decisions on %d other models\n", len(demoCorpus))
	logs := filepath.Join(d.dir, "logs")
	collecting := training.CollectOptions{Progress: d.call.Countdown("episodes")}
	if d.Collection, err = training.Collect(d.call.Context, c.Environment, logs, collecting); err != nil {
		return err
	}
	d.sayf("%s", train.DescribeCollection(d.Collection, logs))
	d.sayf("\n3. Clone the heuristic, then try other decisions on those models for %v and learn from their timings\n",
		d.budget)
	options := training.TrainOptions{Budget: d.budget, Resume: true}
	if d.Training, err = train.TrainWithProgress(d.call, c.Environment, d.policy(), options); err != nil {
		return err
	}
	d.sayf("%s", train.DescribeTraining(d.Training, d.policy()))
	return nil
}

func (d *demo) compare() (err error) {
	c, err := d.open(append([]training.Module{{Name: d.Model}}, demoCorpus[:2]...))
	if err != nil {
		return err
	}
	var sides train.Contenders
	defer func() { err = errors.Join(err, c.Close(), sides.Close()) }()
	trained, err := sides.Open(d.policy(), c)
	if err != nil {
		return err
	}
	d.sayf("\n4. Compare the policy with the heuristic, on %s, which it never saw, and on two models that it did\n",
		d.Model)
	trained.Name = "policy"
	heuristic := training.Contender{Name: "default", Advisor: advisor.Default()}
	options := training.CompareOptions{Progress: d.call.Countdown("modules")}
	d.Comparison, err = training.Compare(d.call.Context, c.Environment, heuristic, trained, options)
	if err != nil {
		return err
	}
	d.sayf("%s", d.Comparison)
	return train.WriteComparison(filepath.Join(d.dir, "report.html"), d.Comparison)
}

func (d *demo) suggest() {
	d.call.Printf("\nSo short a training sees few kernels, and may well change nothing. "+
		"The report is %s. Try next:\n%s",
		filepath.Join(d.dir, "report.html"), cli.Table([][]string{
			{"  nnc bench zoo:resnet18", "time a real architecture, or an ONNX file of your own"},
			{"  nnc tune zoo:mobilenet_v2 -o tuned.replay", "see how much better decisions can win on one model"},
			{"  nnc train zoo -budget=30m -o policy", "train on hundreds of networks"},
			{"  nnc ab default policy zoo -limit=8", "judge that policy on families that it never saw"},
		}))
}
