package train

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/cmd/internal/flags/advisorflags"
	"github.com/nnc/nnc/internal/onnxfile"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/internal/policyfile"
	"github.com/nnc/nnc/internal/suggest"
	"github.com/nnc/nnc/training"
)

// AB returns the ab command.
func AB() cli.Command {
	return cli.Command{
		Name:    "ab",
		Args:    "A B CORPUS...",
		Summary: "Compare two advisors by measurement",
		Details: "A and B are default, release, random, a policy's folder or ONNX file, or a replay file. " +
			corpus.Help(corpus.Judging) + "\n\n" +
			"Each ratio is B over A, with a 95% interval over measurements and one over modules. " +
			"With five modules or more, the second gives the verdict. " +
			"Latency comes from alternating runs, so keep the machine otherwise idle.",
		Examples: []string{
			"nnc ab default release model.onnx",
			"nnc ab default policy zoo -limit=8 -threads=1 -html=report.html -fail-on-regression",
			`nnc ab default policy -env="python3 jobs.py --first=1000"`,
		},
		InPlaceOfLast: corpus.ProgramFlag,
		Setup:         setUpAB,
	}
}

func setUpAB(flags *pflag.FlagSet) func(*cli.Call) error {
	var source corpus.Flags
	var sides Contenders
	source.Register(flags)
	sides.runner.Register(flags)
	flags.Uint64Var(&sides.seed, "seed", 0, "seed of the random advisor")
	page := flags.String("html", "", "also write a report with plots to this `file`")
	cli.Writes(flags, "html")
	strict := flags.Bool("fail-on-regression", false, "exit with status 1 if B is worse")
	return func(call *cli.Call) (err error) {
		if _, err := os.Stat(filepath.Dir(*page)); err != nil {
			return fmt.Errorf("-html: %w", err)
		}
		for _, name := range call.Args[:2] {
			if err := call.Reads("an advisor", func() []string { return policyfile.Files(name) }); err != nil {
				return err
			}
		}
		c, err := source.Open(call, call.Args[2:], corpus.Judging)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.Close(), sides.Close()) }()
		a, err := sides.Open(call.Args[0], c)
		if err != nil {
			return err
		}
		b, err := sides.Open(call.Args[1], c)
		if err != nil {
			return err
		}
		call.Notef("comparing on %d modules", len(c.Describe().Modules))
		options := training.CompareOptions{Progress: call.Countdown("modules")}
		comparison, err := training.Compare(call.Context, c.Environment, a, b, options)
		if err != nil {
			return err
		}
		printErr := call.Result(comparison, func() { call.Printf("%s", comparison) })
		err = errors.Join(printErr, WriteComparison(*page, comparison))
		if err == nil && *strict && comparison.Verdict == training.Worse {
			return fmt.Errorf("%s is worse than %s", b.Name, a.Name)
		}
		return err
	}
}

// WriteComparison writes a report with plots, unless path is empty.
func WriteComparison(path string, comparison *training.Comparison) error {
	if path == "" {
		return nil
	}
	var page bytes.Buffer
	if err := comparison.WriteHTML(&page); err != nil {
		return err
	}
	return outfile.Write(path, page.Bytes())
}

// Contenders opens the sides of a comparison.
type Contenders struct {
	runner  advisorflags.Runner
	seed    uint64
	closers []func() error
}

// Open takes default, release, random, a policy or a replay file.
func (s *Contenders) Open(name string, c *corpus.Corpus) (training.Contender, error) {
	flags := advisorflags.Flags{Mode: "default", Runner: s.runner}
	switch info, err := os.Stat(name); {
	case name == "random":
		return training.Contender{Name: name, Advisor: advisor.Random(s.seed)}, nil
	case name == "default" || name == "release":
		flags.Mode = name
	case err != nil:
		hint := suggest.Hint(name, []string{"default", "release", "random"})
		return training.Contender{}, fmt.Errorf("%q is not default, release, random, a policy or a replay file%s",
			name, hint)
	case info.IsDir() || filepath.Ext(name) == ".pb" || onnxfile.Is(name):
		flags.Mode, flags.TrainedModel = "development", name
	default:
		flags.Replay = name
	}
	a, closer, err := flags.Open(c.Advised())
	if err == nil {
		s.closers = append(s.closers, closer)
	}
	return training.Contender{Name: name, Advisor: a}, err
}

// Close frees the policies.
func (s *Contenders) Close() (err error) {
	for _, closer := range s.closers {
		err = errors.Join(err, closer())
	}
	return err
}
