package train

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/cmd/internal/flags/advisorflags"
	"github.com/nnc/nnc/internal/policyfile"
	"github.com/nnc/nnc/policies"
	"github.com/nnc/nnc/training"
)

// Collect returns the collect command. If cluster is nil, episodes run in this process.
func Collect(cluster Cluster) cli.Command {
	return cli.Command{
		Name:    "collect",
		Args:    "CORPUS...",
		Summary: "Write training logs with rewards",
		Details: corpus.Help(corpus.Collecting) + " Decisions are added to DIR/KIND.log. " +
			"The heuristic decides, and earns 0 by definition, unless -trained-model names a policy to sample from.",
		Examples: []string{
			"nnc collect zoo -o logs",
			"nnc collect models/ -trained-model=policy -episodes=8 -o logs",
		},
		InPlaceOfLast: corpus.ProgramFlag,
		Setup:         func(flags *pflag.FlagSet) func(*cli.Call) error { return setUpCollect(flags, cluster) },
	}
}

func setUpCollect(flags *pflag.FlagSet, cluster Cluster) func(*cli.Call) error {
	var source corpus.Flags
	var options training.CollectOptions
	source.Register(flags)
	output := flags.StringP("output", "o", "", "the `folder` of the logs")
	flags.StringVar(&options.Policy, "trained-model", "", "sample decisions from this `policy`: "+
		advisorflags.PolicyHelp)
	cli.Reads(flags, "trained-model", policyfile.Files)
	flags.BoolVar(&options.Greedy, "greedy", false, "take the policy's best option instead of sampling")
	flags.IntVar(&options.Episodes, "episodes", 1, "compilations of each module")
	flags.Uint64Var(&options.Seed, "seed", 0, "seed of the sampling")
	registerWorkers(flags, &options.Workers, cluster)
	return func(call *cli.Call) (err error) {
		switch {
		case *output == "":
			return cli.Usagef("collect needs -o DIR")
		case options.Episodes < 1 || options.Workers < 0:
			return cli.Usagef("-episodes and -workers must be positive")
		case options.Greedy && advisorflags.Word(options.Policy) == advisorflags.Random:
			return cli.Usagef("-greedy takes a policy's best option, and random has none")
		}
		c, err := source.Open(call, call.Args, corpus.Collecting)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.Close()) }()
		if err := call.Writes("-o", *output, advisorflags.LogNames(c.Describe().Schemas)...); err != nil {
			return err
		}
		if advisorflags.Word(options.Policy) == advisorflags.Release && policies.IsUntrained(c.ReleasePolicy()) {
			call.Notef("there is no built-in policy for %s; using the heuristic", c.ReleasePolicy())
			options.Policy = ""
		}
		var remove func() error
		if options.Policy, remove, err = advisorflags.Locate(options.Policy, c.Advised()); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, remove()) }()
		if cluster != nil {
			defer func() { err = errors.Join(err, cluster.Close()) }()
			if options.Dispatcher, err = cluster.Join(call, c, options.Workers); err != nil {
				return err
			}
		}
		options.Progress = call.Countdown("episodes")
		collection, err := training.Collect(call.Context, c.Environment, *output, options)
		if err != nil {
			return err
		}
		return call.Result(collection, func() { call.Printf("%s", DescribeCollection(collection, *output)) })
	}
}

// DescribeCollection sums up what was logged to dir.
func DescribeCollection(collection *training.Collection, dir string) (text string) {
	for _, kind := range slices.Sorted(maps.Keys(collection.Decisions)) {
		text += fmt.Sprintf("%s: %d decisions added\n", filepath.Join(dir, kind+".log"), collection.Decisions[kind])
	}
	return text + fmt.Sprintf("%d episodes, of which %d failed; mean reward %+.4f\n",
		collection.Episodes, collection.Failures, collection.MeanReward)
}
