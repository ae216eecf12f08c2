package glow

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/outfile"
)

// dumps holds the flags that each ask for one of the files of -dump.
type dumps struct {
	firstDot, lastDot string
	graph, program    bool
}

func (d *dumps) register(flags *pflag.FlagSet) {
	flags.StringVar(&d.firstDot, "dump-graph-DAG-before-compile", "",
		"write the imported graph to `FILE`, for Graphviz")
	flags.StringVar(&d.lastDot, "dump-graph-DAG", "", "write the optimised graph to `FILE`, for Graphviz")
	cli.Writes(flags, "dump-graph-DAG-before-compile")
	cli.Writes(flags, "dump-graph-DAG")
	flags.BoolVar(&d.graph, "dump-graph", false, "print the optimised graph")
	flags.BoolVar(&d.program, "dump-ir", false, "print the instructions")
}

// around has compile dump into a folder of its own, and then hands over what was asked for.
func (d *dumps) around(call *cli.Call, options *compiler.Options, compile func() error) (err error) {
	switch {
	case *d == dumps{}:
		return compile()
	case options.DumpDir != "":
		return cli.Usagef("-dump writes every graph, so it excludes -dump-graph, -dump-graph-DAG and -dump-ir")
	case options.Backend == "interpreter":
		return cli.Usagef("-dump-graph, -dump-graph-DAG and -dump-ir need -backend=CPU")
	case call.JSON && (d.graph || d.program):
		return cli.Usagef("-dump-graph and -dump-ir print text, so they exclude -json")
	}
	if options.DumpDir, err = os.MkdirTemp("", "nnc-dump-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(options.DumpDir) }()
	if err := compile(); err != nil {
		return err
	}
	return d.deliver(call, filepath.Join(options.DumpDir, "plan1"))
}

func (d *dumps) deliver(call *cli.Call, dir string) error {
	var dots []string
	var program string
	files, _ := os.ReadDir(dir) // they are numbered in order
	for _, file := range files {
		if path := filepath.Join(dir, file.Name()); strings.HasSuffix(path, ".dot") {
			dots = append(dots, path)
		} else if strings.HasSuffix(path, "-program.txt") {
			program = path
		}
	}
	if len(dots) == 0 {
		return errors.New("nothing was compiled, so there is no graph to dump")
	}
	last := dots[len(dots)-1]
	for _, dump := range []struct {
		from, to string
		print    bool
	}{
		{from: dots[0], to: d.firstDot},
		{from: last, to: d.lastDot},
		{from: strings.TrimSuffix(last, ".dot") + ".txt", print: d.graph},
		{from: program, print: d.program},
	} {
		text, err := os.ReadFile(dump.from)
		if err == nil && dump.to != "" {
			err = outfile.Write(dump.to, text)
		}
		if err != nil {
			return err
		}
		if dump.print {
			call.Printf("%s", text)
		}
	}
	return nil
}
