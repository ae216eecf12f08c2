package main

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/inspect"
	"github.com/nnc/nnc/logger"
)

func init() {
	register(cli.Command{
		Name:     "log",
		Args:     "FILE",
		Summary:  "Summarise a training log, or convert it to CSV or JSON Lines",
		Details:  "FILE was written by nnc or by LLVM. To summarise all the logs in a folder, name the folder.",
		Examples: []string{"nnc log logs", "nnc log logs/fusion.log -format=csv > fusion.csv"},
		Setup: func(flags *pflag.FlagSet) func(*cli.Call) error {
			format := cli.Choice(flags, "format", "what to print", "summary", "csv", "jsonl")
			return func(call *cli.Call) error {
				files, err := inspect.LogFiles(call.Args[0])
				switch {
				case err != nil:
					return err
				case *format == "summary":
					return summarizeLogs(call, files)
				case call.JSON:
					return cli.Usagef("-json prints the summary; it cannot go with -format=%s", *format)
				case len(files) > 1:
					return cli.Usagef("logs are converted one at a time; name one of %q", files)
				}
				return convertLog(call, files[0], *format)
			}
		},
	})
}

func convertLog(call *cli.Call, file, format string) error {
	log, err := logger.Read(file)
	if err != nil {
		return err
	}
	write, out := inspect.WriteJSONLines, bufio.NewWriter(call.Stdout)
	if format == "csv" {
		write = inspect.WriteCSV
	}
	return cmp.Or(write(out, log), out.Flush())
}

func summarizeLogs(call *cli.Call, files []string) error {
	var summaries []inspect.Summary
	for _, file := range files {
		log, err := logger.Read(file)
		if err != nil {
			return err
		}
		summaries = append(summaries, inspect.Summarize(file, log))
	}
	var result any = map[string]any{"logs": summaries}
	if files[0] == call.Args[0] {
		result = summaries[0]
	}
	return call.Result(result, func() {
		for i, summary := range summaries {
			if i > 0 {
				call.Printf("\n")
			}
			printLogSummary(call, summary)
		}
	})
}

func printLogSummary(call *cli.Call, s inspect.Summary) {
	call.Printf("%s: decisions %d, contexts %d\n", s.File, s.Records, s.Contexts)
	if s.Records == 0 {
		return
	}
	share := func(n int) string { return fmt.Sprintf("%.1f%%", 100*float64(n)/float64(s.Records)) }
	if s.Agreement != nil {
		call.Printf("same as the heuristic: %s\n", share(*s.Agreement))
	}
	if r := s.Reward; r != nil {
		call.Printf("%s: mean %v, from %v to %v\n", r.Name, r.Mean, r.Min, r.Max)
	}
	if len(s.Choices) > 0 {
		rows := [][]string{{"option", "taken", "share"}}
		byCount := func(a, b string) int { return cmp.Or(s.Choices[b]-s.Choices[a], cmp.Compare(a, b)) }
		for _, name := range slices.SortedFunc(maps.Keys(s.Choices), byCount) {
			rows = append(rows, []string{name, fmt.Sprint(s.Choices[name]), share(s.Choices[name])})
		}
		call.Printf("\n%s", cli.Table(rows))
	}
	rows := [][]string{{"feature", "min", "mean", "max"}}
	for _, f := range s.Features {
		rows = append(rows, []string{f.Name, f.Min.String(), f.Mean.String(), f.Max.String()})
	}
	call.Printf("\n%s", cli.Table(rows))
}
