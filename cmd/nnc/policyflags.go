package main

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/cmd/internal/flags/advisorflags"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/modelrunner"
	"github.com/nnc/nnc/training/pipe"
)

// advisedFlags name a compiler where there is no corpus: the one whose features, or whose release or random, is meant.
type advisedFlags struct{ compiler, objective, command *string }

func registerAdvised(flags *pflag.FlagSet, withObjective bool) advisedFlags {
	var names []string
	for _, compiler := range corpus.Compilers {
		if compiler.Schemas != nil {
			names = append(names, compiler.Name)
		}
	}
	f := advisedFlags{objective: new("")}
	if withObjective {
		objectives, _ := compiler.Objectives()
		f.compiler = cli.Choice(flags, "compiler", "whose release or random is meant", names...)
		f.objective = cli.Choice(flags, "objective", "whose release is meant", objectives...)
	} else {
		f.compiler = cli.Choice(flags, "compiler", "whose decisions to list", names...)
	}
	f.command = flags.String(corpus.ProgramFlag, "",
		"in place of -compiler, a shell `command` that speaks the pipe protocol")
	return f
}

func (f advisedFlags) open(call *cli.Call) (advisorflags.Compiler, error) {
	if *f.command == "" {
		named, err := corpus.Named(*f.compiler)
		if err != nil {
			return advisorflags.Compiler{}, err
		}
		return named.Advised(*f.objective), nil
	}
	if call.Flags.Changed("compiler") {
		return advisorflags.Compiler{}, cli.Usagef("give either -compiler or -env")
	}
	program, err := pipe.Open(call.Context, *f.command, pipe.Options{})
	if err != nil {
		return advisorflags.Compiler{}, err
	}
	return advisorflags.Compiler{Schemas: program.Describe().Schemas}, program.Close()
}

// withPolicy gives use the path of the policy that the first argument names.
func (f advisedFlags) withPolicy(call *cli.Call, use func(path string) error) error {
	advised, err := f.open(call)
	if err != nil {
		return err
	}
	path, remove, err := advisorflags.Locate(call.Args[0], advised)
	if err != nil {
		return err
	}
	return errors.Join(use(path), remove())
}

// withLoaded also loads it.
func (f advisedFlags) withLoaded(
	call *cli.Call, runner *advisorflags.Runner, use func(policy *modelrunner.Policy, path string) error,
) error {
	return f.withPolicy(call, func(path string) error {
		policy, closePolicy, err := runner.Load(path, advisorflags.Compiler{})
		if err != nil {
			return err
		}
		policy.Name = call.Args[0]
		return errors.Join(use(policy, path), closePolicy())
	})
}
