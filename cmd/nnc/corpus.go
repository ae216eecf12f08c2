package main

import (
	"github.com/spf13/pflag"

	"github.com/nnc/nnc/clang"
	"github.com/nnc/nnc/cmd/internal/cli"
)

func init() {
	register(cli.Command{
		Name:    "corpus extract",
		Args:    "compile_commands.json",
		Summary: "Make a clang corpus from a C or C++ project",
		Details: "Each source is compiled once, and its bitcode is stored with its command. " +
			"collect, train, ab and tune then take the folder as their corpus.",
		Examples: []string{
			"nnc corpus extract build/compile_commands.json -o corpus",
			"nnc corpus extract build -cc=clang-22 -o corpus",
		},
		Setup: setUpCorpusExtract,
	})
}

func setUpCorpusExtract(flags *pflag.FlagSet) func(*cli.Call) error {
	output := flags.StringP("output", "o", "", "the `folder` to write")
	cli.Writes(flags, "output", "corpus_description.json", "*.bc", "*.cmd")
	compiler := flags.String("cc", "", "the `clang` to use instead of the build's own compiler")
	return func(call *cli.Call) error {
		if *output == "" {
			return cli.Usagef("corpus extract needs -o DIR")
		}
		if err := call.Reads("the database", func() []string { return call.Args }); err != nil {
			return err
		}
		result, err := clang.Extract(call.Context, call.Args[0], *output, *compiler, call.Countdown("sources"))
		if err != nil {
			return err
		}
		return call.Result(result, func() {
			call.Printf("%s: %d modules, made by %s\n", *output, result.Modules, result.Clang)
		})
	}
}
