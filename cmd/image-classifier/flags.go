package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/glow"
)

type options struct {
	shared  glow.Flags
	images  glow.ImageFlags
	bundle  glow.Bundle
	ranking glow.Ranking

	dirs, lists        []string
	labels, output     string
	expected           []int
	minibatch, workers int
	iterations, warmup int
	time               bool
}

func setUp(flags *pflag.FlagSet) func(*cli.Call) error {
	o := new(options)
	flags.StringArrayVar(&o.dirs, "input-image-dir", nil, "classify the files in `DIR`")
	flags.StringSliceVar(&o.lists, "input-image-list-file", nil,
		"classify the files that `LIST` has on its lines; one list for each input")
	o.images.Register(flags)
	flags.IntVar(&o.ranking.Count, "topk", 1, "print the best `K` classes")
	flags.BoolVar(&o.ranking.Softmax, "compute-softmax", false, "turn the scores into probabilities")
	flags.IntVar(&o.ranking.Offset, "label-offset", 0, "subtract `N` from each class's index")
	flags.StringVar(&o.labels, "labels", "", "print the classes' names, from a `FILE` with one on each line")
	flags.IntSliceVar(&o.expected, "expected-labels", nil,
		"count the images whose best K classes lack these `LABELS`, one for each")
	flags.StringVar(&o.output, "output-name", "", "`NAME` of the output to rank, if there are several")
	flags.IntVar(&o.minibatch, "minibatch", 1, "run `N` images at once if the model's batch is open; 0 means all")
	flags.IntVar(&o.workers, "minibatch-threads", 1, "work on `N` batches at the same time")
	flags.BoolVar(&o.time, "time", false, "print how long the model takes")
	flags.IntVar(&o.iterations, "iterations", 0, "afterwards, run the first batch for `N` more images")
	flags.IntVar(&o.warmup, "warmup", 0, "run `N` times before those iterations")
	o.shared.Register(flags)
	flags.StringVar(&o.shared.Options.Trace, "trace-path", "", "the same as -trace=`FILE`")
	cli.Writes(flags, "trace-path")
	cli.Reads(flags, "labels", nil)
	cli.Reads(flags, "input-image-list-file", func(string) []string { return o.lists })
	flags.Bool("auto-instrument", false, "a trace shows every kernel, with or without it")
	o.bundle.Register(flags)
	return o.classify
}

func isStream(call *cli.Call) bool { return slices.Equal(call.Args, []string{"-"}) }

func (o *options) check(call *cli.Call) error {
	for _, flag := range []string{"topk", "label-offset", "minibatch", "minibatch-threads", "iterations", "warmup"} {
		if value, _ := call.Flags.GetInt(flag); value < 0 {
			return cli.Usagef("-%s=%d: want a whole number that is not negative", flag, value)
		}
	}
	isProfiling := o.shared.Precision.DumpProfile != ""
	switch {
	case len(call.Args)+len(o.dirs)+len(o.lists) == 0:
		return cli.Usagef("name some images, or use -input-image-dir or -input-image-list-file")
	case isStream(call) && (len(o.dirs)+len(o.lists)+len(o.expected)+o.iterations > 0 || o.bundle.Dir != ""):
		return cli.Usagef("reading names from standard input excludes other images, -expected-labels, " +
			"-iterations and -emit-bundle")
	case len(o.lists) > 1 && len(call.Args)+len(o.dirs) > 0:
		return cli.Usagef("with a list for each of several inputs, there can be no other images")
	case o.expected != nil && o.ranking.Count == 0:
		return cli.Usagef("-expected-labels needs a -topk of 1 or more")
	case isProfiling && o.iterations > 0:
		return cli.Usagef("-iterations would count some images many times in -dump-profile")
	}
	return o.bundle.Check(call, &o.shared)
}

// gather lists the images that the command line names.
func (o *options) gather(call *cli.Call) (images []glow.Image, _ error) {
	if isStream(call) {
		return nil, nil
	}
	for _, path := range call.Args {
		if _, err := os.Stat(path); err != nil {
			return nil, err
		}
	}
	columns := make([][]string, max(len(o.lists), 1))
	columns[0] = slices.Clone(call.Args)
	for _, dir := range o.dirs {
		paths, err := glow.ListFolder(dir)
		if err != nil {
			return nil, err
		}
		columns[0] = append(columns[0], paths...)
	}
	for i, list := range o.lists {
		paths, err := glow.ReadImageList(list)
		if err != nil {
			return nil, err
		}
		if columns[i] = append(columns[i], paths...); len(columns[i]) != len(columns[0]) {
			return nil, fmt.Errorf("%s lists %d images, but %s lists %d",
				list, len(columns[i]), o.lists[0], len(columns[0]))
		}
	}
	images = make([]glow.Image, len(columns[0]))
	for _, column := range columns {
		for i, path := range column {
			images[i] = append(images[i], path)
		}
	}
	if o.expected != nil && len(o.expected) != len(images) {
		return nil, cli.Usagef("-expected-labels has %d labels for %d images", len(o.expected), len(images))
	}
	return images, nil
}
