package corpus

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/compiler"
)

// Help explains CORPUS.
func Help(use Use) string {
	var nouns []string
	var hints string
	for _, compiler := range Compilers {
		nouns = append(nouns, compiler.noun)
		if hint := compiler.hints[use]; hint != "" {
			hints += " " + hint
		}
	}
	return "CORPUS is " + strings.Join(nouns, ", or ") + "." + hints
}

// Flags are those of every command that works on a corpus.
type Flags struct {
	objective *string
	cc        string
	compilers []compilerFlags
}

type compilerFlags struct {
	*Compiler
	reader
	own *pflag.FlagSet
}

// Register declares the flags.
func (f *Flags) Register(flags *pflag.FlagSet) {
	objectives, costs := compiler.Objectives()
	f.objective = cli.Choice(flags, "objective", "what to minimise: "+strings.Join(costs, ", or "), objectives...)
	flags.StringVar(&f.cc, "cc", "", "the C `compiler`, gcc or clang")
	cli.Reads(flags, "cc", nil)
	for _, compiler := range Compilers {
		own := pflag.NewFlagSet(compiler.Name, pflag.ContinueOnError)
		own.SortFlags = false
		f.compilers = append(f.compilers, compilerFlags{compiler, compiler.register(own), own})
		flags.AddFlagSet(own)
	}
}

// Open reads CORPUS arguments. The caller closes the corpus.
func (f *Flags) Open(call *cli.Call, args []string, use Use) (*Corpus, error) {
	chosen := f.choose(args)
	r, err := chosen.read(request{
		args: args, use: use, cc: f.cc, objective: *f.objective, objectiveGiven: call.Flags.Changed("objective"),
	})
	if err != nil {
		return nil, err
	}
	if err := f.refuseOthersFlags(chosen.Compiler); err != nil {
		return nil, err
	}
	c, err := chosen.open(call.Context, r)
	if err != nil {
		return nil, err
	}
	if err := call.Reads("the corpus", func() []string { return r.inputs(c.Environment) }); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (f *Flags) choose(args []string) compilerFlags {
	for _, compiler := range f.compilers {
		if compiler.claims(args) {
			return compiler
		}
	}
	return f.compilers[0]
}

func (f *Flags) refuseOthersFlags(chosen *Compiler) (err error) {
	for _, other := range f.compilers {
		other.own.VisitAll(func(flag *pflag.Flag) {
			if err == nil && flag.Changed && other.Compiler != chosen {
				err = cli.Usagef("-%s does not apply to %s", flag.Name, chosen.noun)
			}
		})
	}
	return err
}
