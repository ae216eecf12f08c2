package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/flags/advisorflags"
	"github.com/nnc/nnc/cmd/internal/inspect"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/internal/policyfile"
	"github.com/nnc/nnc/internal/suggest"
	"github.com/nnc/nnc/modelrunner"
)

const policyArgument = "POLICY is " + advisorflags.PolicyHelp + ". "

func init() {
	register(cli.Command{
		Name:     "policy spec",
		Args:     "[KIND]",
		Summary:  "List the features that a policy may use",
		Examples: []string{"nnc policy spec fusion", "nnc policy spec -compiler=clang -json"},
		Setup:    setUpPolicySpec,
	}, cli.Command{
		Name:    "policy show",
		Args:    "POLICY",
		Summary: "Describe a policy, and which features matter to it",
		Details: policyArgument + "A feature's influence is the share of decisions that change " +
			"when it takes its value from another site. " +
			"It is best measured on real sites, with -log.",
		Examples: []string{"nnc policy show policy -log=logs", "nnc policy show release -objective=size"},
		Setup:    setUpPolicyShow,
	}, cli.Command{
		Name:    "policy eval",
		Args:    "POLICY",
		Summary: "Evaluate a policy on lines of JSON",
		Details: policyArgument + "Each line of standard input maps input names to {dtype, shape, data}, " +
			"with the data as one flat list. " +
			"The outputs are printed in the same form.",
		Examples: []string{
			`echo '{"x": {"dtype": "float32", "shape": [1, 2], "data": [1, 2]}}' | ` +
				`nnc policy eval model -signature=serving_default`,
		},
		Setup: setUpPolicyEval,
	}, cli.Command{
		Name:    "policy aot",
		Args:    "POLICY",
		Summary: "Write a policy as Go or C source, to build it into a compiler",
		Details: policyArgument + "The Go file needs a package to itself. Pass its Policy() to advisor.Release. " +
			"The C header needs no library, and explains itself.",
		Examples: []string{
			"nnc policy aot policy -o mypolicy/policy.go",
			"nnc policy aot policy.onnx -language=c -o policy.h",
		},
		Setup: setUpPolicyAOT,
	})
}

func setUpPolicySpec(flags *pflag.FlagSet) func(*cli.Call) error {
	which := registerAdvised(flags, false)
	return func(call *cli.Call) error {
		advised, err := which.open(call)
		if err != nil {
			return err
		}
		schemas := advised.Schemas
		if len(call.Args) > 0 {
			var kinds []string
			for _, schema := range schemas {
				kinds = append(kinds, schema.Kind)
			}
			at := slices.Index(kinds, call.Args[0])
			if at < 0 {
				return cli.Usagef("KIND must be one of %q, not %q%s",
					kinds, call.Args[0], suggest.Hint(call.Args[0], kinds))
			}
			schemas = schemas[at : at+1]
		}
		type decision struct {
			*features.Schema
			Signature string          `json:"signature"`
			Inputs    []features.Spec `json:"inputs"`
			Output    string          `json:"output"`
		}
		var decisions []decision
		for _, s := range schemas {
			decisions = append(decisions, decision{s, s.SignatureName(), s.Inputs(), s.DecisionName()})
		}
		return call.Result(map[string]any{"decisions": decisions}, func() {
			for _, schema := range schemas {
				printSchema(call, schema)
			}
		})
	}
}

func printSchema(call *cli.Call, s *features.Schema) {
	options := fmt.Sprintf("one of up to %d options", s.Width)
	if s.Width == 0 {
		options = fmt.Sprintf("an index into %q", s.Choices)
	}
	call.Printf("%s, version %d: signature %q gives %s (int64), %s\n\n",
		s.Kind, s.Version, s.SignatureName(), s.DecisionName(), options)
	meanings := map[string]string{
		features.MaskName: "1 for each option, 0 for the padding after them",
		s.DefaultName():   "the heuristic's choice",
	}
	for _, f := range slices.Concat(s.Shared, s.PerOption) {
		meanings[f.Name] = f.Meaning
	}
	rows := [][]string{{"input", "dtype", "shape", "meaning"}}
	for _, spec := range s.Inputs() {
		rows = append(rows, []string{spec.Name, inspect.DType(spec.Type), fmt.Sprint(spec.Shape), meanings[spec.Name]})
	}
	call.Printf("%s\n", cli.Table(rows))
}

func setUpPolicyShow(flags *pflag.FlagSet) func(*cli.Call) error {
	var runner advisorflags.Runner
	runner.Register(flags)
	which := registerAdvised(flags, true)
	logs := flags.String("log", "", "measure influences on this training log, or folder of logs (`path`)")
	return func(call *cli.Call) (err error) {
		var files []string
		if *logs != "" {
			if files, err = inspect.LogFiles(*logs); err != nil {
				return err
			}
		}
		return which.withLoaded(call, &runner, func(policy *modelrunner.Policy, path string) error {
			description, err := inspect.Describe(policy, path, files)
			if err != nil {
				return err
			}
			return call.Result(description, func() { printPolicy(call, description) })
		})
	}
}

func printPolicy(call *cli.Call, d *inspect.Description) {
	rows := [][]string{
		{"policy", d.Name}, {"compiler", d.Compiler}, {"objective", d.Objective}, {"instruction set", d.InstructionSet},
	}
	for _, key := range slices.Sorted(maps.Keys(d.Training)) {
		rows = append(rows, []string{key, d.Training[key]})
	}
	call.Printf("%s", cli.Table(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })))
	for _, s := range d.Signatures {
		call.Printf("\nsignature %s", s.Name)
		if s.Parameters > 0 {
			call.Printf(": hidden layers %v, %d parameters", s.Hidden, s.Parameters)
		}
		influence, rank := map[string]string{}, map[string]int{}
		for i, f := range s.Influences {
			influence[f.Feature], rank[f.Feature] = fmt.Sprintf("%.1f%%", 100*f.Changed), len(s.Influences)-i
		}
		rows := [][]string{{"", "name", "dtype", "shape", "influence"}}
		for _, spec := range s.Outputs {
			rows = append(rows, []string{"out", spec.Name, inspect.DType(spec.Type), fmt.Sprint(spec.Shape), ""})
		}
		byRank := func(a, b features.Spec) int { return rank[b.Name] - rank[a.Name] }
		for _, spec := range slices.SortedStableFunc(slices.Values(s.Inputs), byRank) {
			rows = append(rows, []string{
				"in", spec.Name, inspect.DType(spec.Type), fmt.Sprint(spec.Shape), influence[spec.Name],
			})
		}
		call.Printf("\n%s", cli.Table(rows))
		switch {
		case s.Problem != "":
			call.Printf("It cannot be run: %s\n", s.Problem)
		case s.MeasuredOn != "":
			call.Printf("Influence was measured on %s.\n", s.MeasuredOn)
		default:
			call.Printf("To measure influence, give -log a training log of this decision.\n")
		}
	}
}

func setUpPolicyEval(flags *pflag.FlagSet) func(*cli.Call) error {
	var runner advisorflags.Runner
	runner.Register(flags)
	which := registerAdvised(flags, true)
	name := flags.String("signature", "", "`name` of the signature to run; needless if there is only one")
	return func(call *cli.Call) error {
		return which.withLoaded(call, &runner, func(policy *modelrunner.Policy, _ string) error {
			names := policy.SignatureNames()
			if *name == "" && len(names) == 1 {
				*name = names[0]
			}
			signature := policy.Signature(*name)
			if signature == nil {
				return cli.Usagef("-signature must be one of %q, the signatures of %s%s",
					names, policy.Name, suggest.Hint(*name, names))
			}
			if err := inspect.Evaluate(signature, call.Stdin, call.Stdout); err != nil {
				return fmt.Errorf("policy %s: %w", policy.Name, err)
			}
			return nil
		})
	}
}

func setUpPolicyAOT(flags *pflag.FlagSet) func(*cli.Call) error {
	output := flags.StringP("output", "o", "", "write the source to this `file` instead of standard output")
	language := cli.Choice(flags, "language", "what to write: a Go package, or one C header", "go", "c")
	packageName := flags.String("package", "policy", "`name` of the Go package, or the start of each name in C")
	which := registerAdvised(flags, true)
	cli.Writes(flags, "output")
	return func(call *cli.Call) error {
		if err := call.Reads("the policy", func() []string { return policyfile.Files(call.Args[0]) }); err != nil {
			return err
		}
		generate := modelrunner.Generate
		if *language == "c" {
			generate = modelrunner.GenerateC
		}
		var source []byte
		err := which.withPolicy(call, func(path string) (err error) {
			source, err = generate(path, *packageName)
			return err
		})
		if err != nil {
			return err
		}
		if *output == "" {
			return call.Result(map[string]string{"source": string(source)}, func() { call.Printf("%s", source) })
		}
		if err := outfile.MkdirAll(filepath.Dir(*output)); err != nil {
			return err
		}
		if err := outfile.Write(*output, source); err != nil {
			return err
		}
		return call.Result(map[string]string{"file": *output}, func() {})
	}
}
