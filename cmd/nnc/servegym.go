package main

import (
	"errors"
	"os"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/cmd/internal/gym"
)

func init() {
	register(cli.Command{
		Name:          "serve-gym",
		Args:          "CORPUS...",
		Summary:       "Run episodes for nnc.gym, which starts this itself",
		Examples:      []string{"nnc serve-gym -objective=memory zoo"},
		Hidden:        true,
		InPlaceOfLast: corpus.ProgramFlag,
		Setup:         setUpServeGym,
	})
}

func setUpServeGym(flags *pflag.FlagSet) func(*cli.Call) error {
	var source corpus.Flags
	source.Register(flags)
	return func(call *cli.Call) (err error) {
		c, err := source.Open(call, call.Args, corpus.Collecting)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.Close()) }()
		if err := gym.Greet(call.Stdout, c.Describe()); err != nil {
			return err
		}
		return gym.Serve(call.Context, c.Environment, os.Stdin)
	}
}
