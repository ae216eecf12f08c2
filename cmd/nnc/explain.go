package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/flags/compileflags"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/outfile"
)

func init() {
	register(cli.Command{
		Name:    "explain",
		Args:    "MODEL",
		Summary: "Show a model's way through the compiler, and each decision",
		Details: `Prints the stages in order, each with its Go function and file, its time and what it changed.
The page that -o writes adds the graph before and after, the IR after each pass, the decisions,
each kernel's C, the arena and a profile. Inputs that are not given are generated.`,
		Examples: []string{
			"nnc explain zoo:resnet18",
			"nnc explain bert.onnx -dim sequence=128 -advisor=release -o bert.html",
		},
		Setup: setUpExplain,
	})
}

func setUpExplain(flags *pflag.FlagSet) func(*cli.Call) error {
	page := flags.StringP("output", "o", "", "write a page that needs no other file to `FILE.html`")
	cli.Writes(flags, "output")
	modelFlags := registerModelFlags(flags)
	inputFlags := modelFlags.inputs
	return func(call *cli.Call) error {
		if *modelFlags.backend != "cpu" {
			return cli.Usagef("only compiled code can be explained, not -backend=%s", *modelFlags.backend)
		}
		extension := strings.ToLower(filepath.Ext(*page))
		if flags.Changed("output") && !slices.Contains([]string{".html", ".htm"}, extension) {
			return cli.Usagef("-o %s: want a name that ends in .html", *page)
		}
		if _, err := os.Stat(filepath.Dir(*page)); err != nil {
			return fmt.Errorf("-o: %w", err)
		}
		var explanation *compiler.Explanation
		err := modelFlags.withOptions(call, func(options compiler.Options) error {
			inputs, err := inputsWithoutCompiling(call, options, modelFlags, inputFlags)
			if err == nil {
				explanation, err = compiler.Explain(call.Context, call.Args[0], options, inputs...)
			}
			return err
		})
		if err != nil {
			return err
		}
		if *page != "" {
			var html bytes.Buffer
			if err := explanation.WriteHTML(&html); err != nil {
				return err
			}
			if err := outfile.Write(*page, html.Bytes()); err != nil {
				return err
			}
		}
		return call.Result(explanation, func() { call.Printf("%s", explanation) })
	}
}

// inputsWithoutCompiling settles the shapes on the interpreter, which asks the advisor nothing and builds no C.
func inputsWithoutCompiling(
	call *cli.Call, options compiler.Options, modelFlags *modelFlags, inputFlags *inputFlags,
) (inputs []*compiler.Tensor, err error) {
	options.Backend, options.Trace, options.DumpDir, options.Precision = "interpreter", "", "", compiler.Precision{}
	err = compileflags.WithLoaded(call.Args[0], options, func(model *compiler.Model) error {
		shapes, err := inputFlags.settle(call, model, modelFlags)
		if err == nil {
			_, inputs, err = prepare(call, model, shapes, 0)
		}
		return err
	})
	return inputs, err
}
