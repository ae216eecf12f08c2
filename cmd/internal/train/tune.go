package train

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/training"
)

// Tune returns the tune command.
func Tune() cli.Command {
	return cli.Command{
		Name:    "tune",
		Args:    "MODEL",
		Summary: "Search one model's decisions, and write a replay file",
		Details: "The best decisions found are then measured afresh against the heuristic's, " +
			"and are dropped if they prove worse. " +
			"Ctrl-C keeps the best so far. " +
			"Given a corpus, tune shares the budget among its modules, and -o is a folder. " +
			"For one model under -objective=memory, it also plots memory against latency, with each point's flags.",
		Examples: []string{
			"nnc tune model.onnx -budget=5m -o model.replay",
			"nnc -replay=model.replay model.onnx -o out",
			"nnc tune model.onnx -objective=memory -o model.replay -html=memory.html",
		},
		InPlaceOfLast: corpus.ProgramFlag,
		Setup:         setUpTune,
	}
}

// tuned is the outcome for one module.
type tuned struct {
	Module string `json:"module"`
	File   string `json:"file"`
	*training.Tuning
	Comparison *training.Comparison `json:"comparison"`
	TradeOffs  training.TradeOffs   `json:"trade_offs,omitempty"`
}

func setUpTune(flags *pflag.FlagSet) func(*cli.Call) error {
	var source corpus.Flags
	var options training.TuneOptions
	source.Register(flags)
	output := flags.StringP("output", "o", "", "the replay `file` to write")
	flags.DurationVar(&options.Budget, "budget", 2*time.Minute, "search for this long")
	flags.IntVar(&options.Episodes, "episodes", 0, "search with at most `N` compilations of a module")
	flags.StringSliceVar(&options.Kinds, "decisions", nil, "the `kinds` of decision to search (default all)")
	flags.Uint64Var(&options.Seed, "seed", 0, "seed of the search")
	page := flags.String(
		"html",
		"",
		"under -objective=memory, build and time each point of the plot, and write it to this `file`",
	)
	cli.Writes(flags, "html")
	return func(call *cli.Call) (err error) {
		switch {
		case *output == "":
			return cli.Usagef("tune needs -o FILE")
		case options.Budget <= 0 || options.Episodes < 0:
			return cli.Usagef("-budget and -episodes must be positive")
		}
		c, err := source.Open(call, call.Args, corpus.Judging)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.Close()) }()
		modules := c.Describe().Modules
		options.Budget = max(options.Budget/time.Duration(len(modules)), 1)
		files, err := replayFiles(call, *output, modules)
		if err != nil {
			return err
		}
		trader, trades := c.Environment.(training.Trader)
		trades = trades && len(modules) == 1 && c.Describe().Objective == "memory"
		if *page != "" && !trades {
			return cli.Usagef("-html plots one model under -objective=memory")
		} else if err := outfile.Check(*page); *page != "" && err != nil {
			return fmt.Errorf("-html: %w", err)
		}
		var results []*tuned
		for i, module := range modules {
			result, err := tuneModule(call, c.Environment, module.Name, files[i], options)
			if err != nil {
				return err
			}
			results = append(results, result)
		}
		if trades {
			if err := results[0].plot(call, trader, *page); err != nil {
				return err
			}
		}
		var value any = map[string]any{"modules": results}
		if len(results) == 1 {
			value = results[0]
		}
		return call.Result(value, func() {
			for _, r := range results {
				call.Printf("%s%s: %d decisions differ from the heuristic's, after %d episodes\n",
					r.Comparison, r.File, len(r.Departures), r.Episodes)
				if r.TradeOffs != nil {
					call.Printf("\n%s", r.TradeOffs.Plot(r.File))
				}
			}
		})
	}
}

// replayFiles names each module's file. A place that cannot be written must show before the search, not after it.
func replayFiles(call *cli.Call, output string, modules []training.Module) (files []string, err error) {
	for _, module := range modules {
		file := output
		if len(modules) > 1 {
			file = filepath.Join(output, url.PathEscape(module.Name)+".replay")
		}
		if info, err := os.Stat(file); err == nil && info.IsDir() {
			return nil, fmt.Errorf("%s is a folder, and a replay is a file", file)
		}
		err := cmp.Or(call.Writes("-o", file), outfile.MkdirAll(filepath.Dir(file)), outfile.Check(file))
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func tuneModule(
	call *cli.Call, environment training.Environment, module, file string, options training.TuneOptions,
) (_ *tuned, err error) {
	began, sometimes := time.Now(), cli.Every(3*time.Second)
	options.Progress = func(t *training.Tuning) {
		if sometimes() {
			call.Notef("%s: %d episodes; cost %s; %v left",
				module, t.Episodes, CostChange(t.Reward), max(options.Budget-time.Since(began), 0).Round(time.Second))
		}
	}
	tuning, err := training.Tune(call.Context, environment, module, options)
	if tuning == nil {
		return nil, err
	}
	// Whatever ends the rest, the file is written, and only once, since it may be a pipe.
	kept := tuning.Decisions
	defer func() { err = errors.Join(err, advisor.WriteReplay(file, kept)) }()
	if err != nil {
		return nil, err
	}
	heuristic := training.Contender{Name: "default", Advisor: advisor.Default()}
	found := training.Contender{Name: "tuned", Advisor: advisor.Replay(tuning.Decisions, advisor.Default())}
	only := training.CompareOptions{Modules: []string{module}}
	comparison, err := training.Compare(call.Context, environment, heuristic, found, only)
	if err == nil && comparison.Verdict == training.Worse && len(tuning.Departures) > 0 {
		call.Notef("%s: what the search found did not hold up, so %s leaves everything to the heuristic", module, file)
		tuning.Departures = []advisor.Decision{}
		kept = nil
	}
	return &tuned{Module: module, File: file, Tuning: tuning, Comparison: comparison}, err
}

func (t *tuned) plot(call *cli.Call, trader training.Trader, path string) (err error) {
	call.Notef("%s: finding what other limits of memory cost", t.Module)
	found := advisor.Replay(t.Departures, advisor.Default())
	if t.TradeOffs, err = trader.TradeOffs(call.Context, t.Module, found, path != ""); err != nil || path == "" {
		return err
	}
	var page bytes.Buffer
	if err := t.TradeOffs.WriteHTML(&page, t.Module, t.File); err != nil {
		return err
	}
	return outfile.Write(path, page.Bytes())
}
