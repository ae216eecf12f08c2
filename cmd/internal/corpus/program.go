package corpus

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/internal/suggest"
	"github.com/nnc/nnc/training"
	"github.com/nnc/nnc/training/pipe"
)

// ProgramFlag names the flag that stands in for CORPUS.
const ProgramFlag = "env"

// anyProgram is whatever speaks the pipe protocol. Its schemas are known only once it runs.
var anyProgram = Compiler{
	Name: "program",

	noun:          "the program that -env runs",
	holds:         func(string) bool { return false },
	register:      registerProgramFlags,
	releasePolicy: func(training.Description) string { return "" },

	newRecipe:    func() recipe { return &programRecipe{} },
	needs:        func(training.Description) string { return "any processor; the program of -env" },
	offers:       func(context.Context, []string) ([]offer, error) { return []offer{{cc: "/bin/sh"}}, nil },
	workerSearch: "none for -env",
}

type programFlags struct {
	flags  *pflag.FlagSet
	recipe programRecipe
}

func registerProgramFlags(flags *pflag.FlagSet) reader {
	f := &programFlags{flags: flags}
	flags.StringVar(&f.recipe.Command, ProgramFlag, "", "in place of CORPUS, a shell `command` "+
		"that speaks the pipe protocol; any arguments then pick among its modules")
	flags.DurationVar(&f.recipe.Timeout, "env-timeout", pipe.DefaultTimeout,
		"fail an episode if that program takes this long over a line")
	return f
}

func (f *programFlags) claims([]string) bool { return f.flags.Changed(ProgramFlag) }

func (f *programFlags) read(r request) (recipe, error) {
	switch {
	case strings.TrimSpace(f.recipe.Command) == "":
		return nil, cli.Usagef("-env needs a command")
	case f.recipe.Timeout <= 0:
		return nil, cli.Usagef("-env-timeout must be positive")
	case r.objectiveGiven || r.cc != "":
		return nil, cli.Usagef("-objective and -cc do not apply to the program that -env runs")
	}
	f.recipe.Modules = r.args
	return &f.recipe, nil
}

type programRecipe struct {
	Command string
	Timeout time.Duration
	Modules []string // empty for all
	Digest  string   // of the trainer's description, which a worker's program must match
}

// someModules is a program with only some of its modules.
type someModules struct {
	*pipe.Environment
	description training.Description
}

func (s someModules) Describe() training.Description { return s.description }

func (r *programRecipe) open(ctx context.Context) (training.Environment, error) {
	environment, err := pipe.Open(ctx, r.Command, pipe.Options{Timeout: r.Timeout})
	if err != nil {
		return nil, err
	}
	description := environment.Describe()
	description.Modules, err = r.pick(description.Modules)
	if err == nil && r.Digest != "" && r.Digest != digestOf(description) {
		err = fmt.Errorf("the greeting of %#q is not the same here as on the trainer", r.Command)
	}
	if err != nil {
		return nil, errors.Join(err, environment.Close())
	}
	return someModules{environment, description}, nil
}

func (r *programRecipe) pick(modules []training.Module) ([]training.Module, error) {
	var names []string
	for _, module := range modules {
		names = append(names, module.Name)
	}
	for _, name := range r.Modules {
		if !slices.Contains(names, name) {
			return nil, cli.Usagef("the program that -env runs has no module %q%s", name, suggest.Hint(name, names))
		}
	}
	return slices.DeleteFunc(slices.Clone(modules), func(m training.Module) bool {
		return len(r.Modules) > 0 && !slices.Contains(r.Modules, m.Name)
	}), nil
}

func digestOf(description training.Description) string {
	text, _ := json.Marshal(description) // it is plain data
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// inputs can only guess: it lists the words of the command that name files, such as the program's script.
func (r *programRecipe) inputs(training.Environment) (files []string) {
	for word := range strings.FieldsSeq(r.Command) {
		word = strings.Trim(word, `'"`)
		if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() {
			files = append(files, word)
		}
	}
	return files
}

// pack sends no files, since only the program knows which it needs.
func (r *programRecipe) pack(environment training.Environment, _ *Parcel) (recipe, error) {
	packed := *r
	packed.Digest = digestOf(environment.Describe())
	return &packed, nil
}

func (r *programRecipe) unpack(string, string) error { return nil }
