package main

import (
	"cmp"
	"errors"
	"runtime"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/corpus"
)

var workerCommand = cli.Command{
	Name:    "worker",
	Summary: "Run trainers' episodes on this machine",
	Details: "A worker may join or leave at any time, and works until Ctrl-C. " +
		"It runs the compiler command lines that a corpus holds, and any trainer's -env, " +
		"so it trusts whoever can reach both the server and the store.\n\n" + serverHelp,
	Examples: []string{
		"nnc-cluster worker -temporal=localhost:7233 -store=/shared/store",
		"nnc-cluster worker -temporal=head:7233 -store='s3://bucket/nnc?region=us-east-1' -cc=clang-22",
	},
	Setup: setUpWorker,
}

func setUpWorker(flags *pflag.FlagSet) func(*cli.Call) error {
	var where clusterFlags
	where.register(flags)
	compilers := flags.StringSlice("cc", nil, "the C `compilers` to serve (default "+corpus.OffersHelp()+")")
	slots := flags.Int("workers", 0, "episodes at a time (default one for each core)")
	return func(call *cli.Call) (err error) {
		if *slots < 0 {
			return cli.Usagef("-workers must be positive")
		}
		connection, err := where.connect(call)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, connection.Close()) }()
		episodes, err := connection.Work(call.Context, *compilers, cmp.Or(*slots, runtime.GOMAXPROCS(0)))
		if err != nil {
			return err
		}
		return call.Result(map[string]int64{"episodes": episodes}, func() { call.Printf("%d episodes\n", episodes) })
	}
}
