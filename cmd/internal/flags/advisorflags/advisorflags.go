// Package advisorflags turns the flags that every compiling command shares into an advisor.
package advisorflags

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/policyfile"
	"github.com/nnc/nnc/internal/suggest"
	"github.com/nnc/nnc/policies"
)

func checkChoice(flag, value string, choices ...string) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return cli.Usagef("-%s must be one of %s, not %q%s",
		flag, strings.Join(choices, ", "), value, suggest.Hint(value, choices))
}

// Flags holds the choice of advisor. The zero value is the heuristic.
type Flags struct {
	Mode, TrainedModel, TrainingLog, Replay string
	Runner                                  Runner

	// WantsOpinion makes Open set Opinion, if the heuristic decides and a built-in policy could.
	WantsOpinion bool
	Opinion      *advisor.SecondOpinion
}

// Register declares the flags, with the given default for -advisor.
func (f *Flags) Register(flags *pflag.FlagSet, mode string) {
	flags.StringVar(&f.Replay, "replay", "", "repeat the decisions in this `file`, as nnc tune writes it")
	cli.Reads(flags, "replay", nil)
	flags.StringVar(&f.Mode, "advisor", mode,
		"`mode` of deciding: default (the heuristic), release (the built-in policy) or development")
	flags.StringVar(&f.TrainedModel, "trained-model", "", "in development mode, the `policy` that decides: "+PolicyHelp)
	cli.Reads(flags, "trained-model", policyfile.Files)
	flags.StringVar(&f.TrainingLog, "training-log", "",
		"in development mode, add the decisions to logs in this `folder`")
	f.Runner.Register(flags)
}

// LogNames names the files in a folder of training logs.
func LogNames(schemas []*features.Schema) (names []string) {
	for _, schema := range schemas {
		names = append(names, schema.Kind+".log")
	}
	return names
}

// Check returns the usage error in the flags, if there is one.
func (f *Flags) Check() error {
	modeErr := checkChoice("advisor", f.Mode, "default", "release", "development")
	if err := cmp.Or(modeErr, f.Runner.check()); err != nil {
		return err
	}
	switch given := f.TrainedModel != "" || f.TrainingLog != ""; {
	case f.Mode == "development" && !given:
		return cli.Usagef("-advisor=development needs -trained-model, -training-log or both")
	case f.Mode != "development" && given:
		return cli.Usagef("-trained-model and -training-log need -advisor=development")
	}
	return nil
}

// Compiler describes what is to be advised.
type Compiler struct {
	Schemas        []*features.Schema
	Policy         string // for release mode: a name in package policies
	InstructionSet string
}

// Open makes the advisor. The function that it returns writes the training logs and frees the policy.
func (f *Flags) Open(c Compiler) (advisor.Advisor, func() error, error) {
	if err := f.Check(); err != nil {
		return nil, nil, err
	}
	a, closePolicy, err := f.openPolicy(c)
	if err != nil {
		return nil, nil, err
	}
	a, reportReplay, err := f.replay(a)
	var logged *advisor.Development
	if err == nil && f.TrainingLog != "" {
		logged, err = advisor.NewDevelopment(a, f.TrainingLog, c.Schemas)
		a = logged
	}
	if err != nil {
		return nil, nil, errors.Join(err, closePolicy())
	}
	return named{a, f.name(c)}, func() (err error) {
		if reportReplay(); logged != nil {
			err = logged.Close()
		}
		return errors.Join(err, closePolicy())
	}, nil
}

// named is an advisor that reports can name.
type named struct {
	advisor.Advisor
	name string
}

func (n named) String() string { return n.name }

func (f *Flags) name(c Compiler) string {
	name := cmp.Or(f.Mode, "default")
	if f.Mode == "release" {
		name += " (" + c.Policy + ")"
	} else if f.TrainedModel != "" {
		name += " (" + f.TrainedModel + ")"
	}
	if f.Replay != "" {
		name += ", replaying " + f.Replay
	}
	return name
}

func (f *Flags) openPolicy(c Compiler) (advisor.Advisor, func() error, error) {
	if f.Mode == "release" || Word(f.TrainedModel) == Release {
		a, err := policies.Advisor(c.Policy, c.InstructionSet, c.Schemas)
		return a, closeNothing, err
	}
	if f.WantsOpinion && f.Mode == "default" && f.Replay == "" && !policies.IsUntrained(c.Policy) {
		policy, err := policies.Policy(c.Policy)
		if err == nil {
			f.Opinion, err = advisor.NewSecondOpinion(policy, c.InstructionSet, c.Schemas)
		}
		return f.Opinion, closeNothing, err
	}
	if f.TrainedModel == "" {
		return advisor.Default(), closeNothing, nil
	}
	if Word(f.TrainedModel) == Random {
		return advisor.Random(0), closeNothing, nil
	}
	policy, closePolicy, err := f.Runner.Load(f.TrainedModel, c)
	if err != nil {
		return nil, nil, err
	}
	trained, err := advisor.NewTrained(policy, c.Schemas)
	if err != nil {
		return nil, nil, errors.Join(err, closePolicy())
	}
	var rest []string
	for _, schema := range c.Schemas {
		if !trained.Decides(schema.Kind) {
			rest = append(rest, schema.Kind)
		}
	}
	if rest != nil {
		slog.Info(fmt.Sprintf("policy %s leaves %s to the heuristic", policy.Name, strings.Join(rest, ", ")))
	}
	return trained, closePolicy, nil
}

// replay also returns a function that warns of decisions which found no site, as those made for
// another model or machine would.
func (f *Flags) replay(fallback advisor.Advisor) (advisor.Advisor, func(), error) {
	if f.Replay == "" {
		return fallback, func() {}, nil
	}
	decisions, err := advisor.ReadReplay(f.Replay)
	if err != nil {
		return nil, nil, err
	}
	recorder := advisor.NewRecorder(advisor.Replay(decisions, fallback))
	return recorder, func() {
		taken := map[advisor.Decision]bool{}
		for _, d := range recorder.Decisions() {
			taken[d] = true
		}
		unused := slices.DeleteFunc(slices.Clone(decisions), func(d advisor.Decision) bool { return taken[d] })
		if len(unused) > 0 {
			slog.Warn(fmt.Sprintf("%d of the %d decisions in %s did not apply; the first is %s %q at %q",
				len(unused), len(decisions), f.Replay, unused[0].Kind, unused[0].Option, unused[0].Site))
		}
	}, nil
}
