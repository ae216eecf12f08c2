package train

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/internal/savedmodel"
	"github.com/nnc/nnc/training"
)

// Train returns the train command. If cluster is nil, episodes run in this process.
func Train(cluster Cluster) cli.Command {
	return cli.Command{
		Name:    "train",
		Args:    "CORPUS...",
		Summary: "Train a policy",
		Details: corpus.Help(corpus.Training) +
			" Training logs, or a folder of them, can be cloned with no compiler.\n\n" +
			"Training starts from a clone of the heuristic or from the built-in policy, " +
			"and writes the policy that did best on the validation modules. " +
			"Where episodes are fast, its reward on training modules counts too. " +
			"Its checkpoint and learning curves are in POLICY.training. " +
			"With -resume, -budget and -iterations count from the first start.",
		Examples: []string{
			"nnc train zoo -threads=1 -budget=30m -o policy",
			"nnc train zoo -threads=1 -budget=1h -o policy -resume",
			"nnc train zoo -objective=memory -algorithm=ppo -settings=settings.json -o policy",
			"nnc train logs -o policy",
		},
		InPlaceOfLast: corpus.ProgramFlag,
		Setup:         func(flags *pflag.FlagSet) func(*cli.Call) error { return setUpTrain(flags, cluster) },
	}
}

func setUpTrain(flags *pflag.FlagSet, cluster Cluster) func(*cli.Call) error {
	var source corpus.Flags
	var options training.TrainOptions
	source.Register(flags)
	output := flags.StringP("output", "o", "", "the `folder` of the policy")
	algorithm := cli.Choice(flags, "algorithm",
		"how to learn; auto is imitation, or rollout for memory, or ppo for other fast episodes, or bc for logs",
		"auto", "bc", "ppo", "es", "imitation", "rollout")
	flags.DurationVar(&options.Budget, "budget", 0, "stop after this time (default 10m, or none with -iterations)")
	flags.IntVar(&options.Iterations, "iterations", 0, "stop after `N` iterations")
	flags.IntVar(&options.Batch, "batch", 0,
		"learn from `N` modules in each update (default what suits the algorithm on one machine)")
	flags.Uint64Var(&options.Seed, "seed", 0, "seed of all random choices")
	flags.BoolVar(&options.Resume, "resume", false, "continue from the last checkpoint")
	flags.StringVar(&options.Start, "start", "", startHelp())
	flags.StringSliceVar(&options.Kinds, "decisions", nil, "the `kinds` of decision to learn (default all)")
	flags.StringSliceVar(&options.Ignore, "ignore", nil, "`features` that the policy must do without")
	flags.StringVar(&options.Settings, "settings", "", "a JSON `file` of the numbers that steer learning")
	cli.Reads(flags, "settings", nil)
	cli.Writes(flags, "output", savedmodel.Written...)
	registerWorkers(flags, &options.Workers, cluster)
	return func(call *cli.Call) (err error) {
		switch {
		case *output == "":
			return cli.Usagef("train needs -o POLICY")
		case options.Workers < 0 || options.Batch < 0 ||
			flags.Changed("budget") && options.Budget <= 0 ||
			flags.Changed("iterations") && options.Iterations <= 0:
			return cli.Usagef("-budget, -iterations, -batch and -workers must be positive")
		case *algorithm != "auto":
			options.Algorithm = training.Algorithm(*algorithm)
		}
		if logs := logFiles(call.Args); logs != nil {
			return cloneLogs(call, logs, *output, options)
		}
		c, err := source.Open(call, call.Args, corpus.Training)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.Close()) }()
		if options.Start == "" && c.Compiler.StartsFromRelease && options.Algorithm != training.Cloning {
			options.Start = "release"
		}
		if options.Start == "release" {
			var remove func() error
			if remove, err = startFromRelease(c, &options); err != nil {
				return err
			}
			defer func() { err = errors.Join(err, remove()) }()
		}
		if cluster != nil {
			defer func() { err = errors.Join(err, cluster.Close()) }()
			if options.Dispatcher, err = cluster.Join(call, c, options.Workers); err != nil {
				return err
			}
		}
		summary, err := TrainWithProgress(call, c.Environment, *output, options)
		if errors.Is(err, context.Canceled) {
			call.Notef("the same command with -resume continues from the last iteration")
		}
		if err != nil {
			return err
		}
		return call.Result(summary, func() {
			call.Printf("%smetrics: tensorboard --logdir %s\nnext: nnc ab default %s CORPUS\n",
				DescribeTraining(summary, *output), summary.Metrics, *output)
		})
	}
}

func startHelp() string {
	var fromRelease []string
	for _, compiler := range corpus.Compilers {
		if compiler.StartsFromRelease {
			fromRelease = append(fromRelease, compiler.Name)
		}
	}
	return "the first `policy`: heuristic, release, random, first (never inline or fuse) " +
		"or a folder that train wrote (default release for " + strings.Join(fromRelease, " and ") +
		", and otherwise heuristic)"
}

// TrainWithProgress is [training.Train] with notes on standard error.
func TrainWithProgress(
	call *cli.Call, environment training.Environment, dir string, options training.TrainOptions,
) (*training.Summary, error) {
	call.Notef("training on %d modules", len(environment.Describe().Modules))
	sometimes := cli.Every(2 * time.Second)
	heard, stop := call.Heartbeat(15*time.Second, "still training")
	defer stop()
	options.Progress = func(i training.Iteration) {
		heard()
		if isDue := sometimes(); !isDue && !i.Best {
			return
		}
		mark := ""
		if i.Best {
			mark = ", the best so far"
		}
		call.Notef("%s iteration %d: %d episodes; validation cost %s%s; %v left",
			curvePoint(i.Validation), i.Number, i.Episodes, CostChange(i.Validation), mark, i.Left.Round(time.Second))
	}
	return training.Train(call.Context, environment, dir, options)
}

// curvePoint draws one line of a curve that runs down the screen. Gains lie to the right of the axis. The scale is
// logarithmic past half a percent, so that it serves gains of any size.
func curvePoint(reward float64) string {
	const left, right, knee, cellsPerDoubling = 6, 20, 0.005, 4
	cells := math.Copysign(cellsPerDoubling*math.Log2(1+math.Abs(reward)/knee), reward)
	end := left + int(math.Round(min(max(cells, -left), right)))
	line := bytes.Repeat([]byte(" "), left+1+right)
	for at := min(left, end); at <= max(left, end); at++ {
		line[at] = '#'
	}
	line[left] = '|'
	return string(line)
}

// CostChange spells a reward as the change from the heuristic's cost.
func CostChange(reward float64) string { return fmt.Sprintf("%+.2f%%", 100*(math.Exp(-reward)-1)) }

// DescribeTraining sums up a run that wrote its policy to dir.
func DescribeTraining(summary *training.Summary, dir string) string {
	last := summary.History[len(summary.History)-1]
	updates := ""
	if last.Updates != last.Number {
		updates = fmt.Sprintf(" with %d updates", last.Updates)
	}
	text := fmt.Sprintf("%s: %d iterations of %s%s in %v; %d episodes, of which %d failed\n",
		dir, last.Number, summary.Algorithm, updates, last.Elapsed.Round(time.Second), last.Episodes, last.Failures)
	text += fmt.Sprintf("kept iteration %d, whose cost on %d validation modules is %s against the heuristic\n",
		summary.Best.Number, len(summary.Validation), CostChange(summary.Best.Validation))
	if last.Number > 0 {
		text += "that figure chose the iteration, so it flatters and has no interval; nnc ab gives one\n"
	}
	if last.Number == 0 && summary.Algorithm != training.Cloning {
		text = dir + ": the budget ran out within the first iteration, so this is only the starting policy; " +
			"give a larger -budget\n"
	}
	if summary.Stalled {
		text += fmt.Sprintf("stopped, since %d updates did not improve on it; the setting \"patience\" allows more\n",
			last.Updates-summary.Best.Updates)
	}
	if summary.ValidatedOnTraining {
		text += "no module was held back, so it was validated on what it was trained on\n"
	}
	if len(summary.SetAside) > 0 {
		text += fmt.Sprintf("set aside, since they fail even under the heuristic: %s\n",
			strings.Join(summary.SetAside, ", "))
	}
	if summary.Algorithm == training.Cloning {
		agreement := map[string]float64{}
		for name, share := range summary.Best.Figures {
			agreement[strings.TrimPrefix(name, "agreement/")] = share
		}
		text += describeAgreement(agreement)
	}
	return text
}

func describeAgreement(agreement map[string]float64) (text string) {
	for _, kind := range slices.Sorted(maps.Keys(agreement)) {
		text += fmt.Sprintf("%s: the clone agrees on %.1f%% of decisions\n", kind, 100*agreement[kind])
	}
	return text
}
