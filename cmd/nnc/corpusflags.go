package main

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/clang"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/env"
	"github.com/nnc/nnc/compiler/zoo"
	"github.com/nnc/nnc/internal/cli"
	"github.com/nnc/nnc/training"
)

const corpusHelp = "CORPUS is models, folders of them, a part of the built-in corpus (zoo:training, zoo:validation, zoo:held-out), " +
	"or a clang corpus. "

// corpusFlags are those of every command that works on a corpus.
type corpusFlags struct {
	objective *string
	options   env.Options
	shapes    shapeFlags
	limit     uint
}

func (f *corpusFlags) register(flags *pflag.FlagSet) {
	f.objective = cli.Choice(flags, "objective", "what to minimise: latency, or machine code within 2% of the best latency", "speed", "size")
	flags.IntSliceVar(&f.options.Threads, "threads", nil, "`number` of threads for a model (default all cores); the models take turns at a list such as 1,4")
	flags.StringVar(&f.options.CC, "cc", "", "the C `compiler`, gcc or clang")
	flags.UintVar(&f.limit, "limit", 0, "use only the first `N` models of each folder or part of the zoo")
	f.shapes.register(flags)
}

// A corpus is an open environment.
type corpus struct {
	training.Environment
	releasePolicy string // the name of the built-in policy that suits it
}

// open reads CORPUS arguments, among which "zoo" stands for the given parts of it.
func (f *corpusFlags) open(call *cli.Call, args []string, zooParts ...zoo.Part) (*corpus, error) {
	if slices.ContainsFunc(args, clang.IsCorpus) {
		return f.openClang(call, args)
	}
	var modules []training.Module
	for _, arg := range args {
		found, err := f.expand(arg, zooParts)
		if err != nil {
			return nil, err
		}
		for _, module := range found {
			if !slices.ContainsFunc(modules, func(m training.Module) bool { return m.Name == module.Name }) {
				modules = append(modules, module)
			}
		}
	}
	// Each model takes the shapes that name its own inputs, so every name passes here.
	var ports []compiler.Port
	for name := range f.shapes.inputs {
		if name == "" {
			return nil, cli.Usagef("-shape needs NAME= for a corpus")
		}
		ports = append(ports, compiler.Port{Name: name})
	}
	shapes, err := f.shapes.one(ports)
	if err != nil {
		return nil, err
	}
	f.options.Objective, f.options.Shapes = *f.objective, shapes
	environment, err := env.New(call.Context, modules, f.options)
	return &corpus{environment, *f.objective}, err
}

func (f *corpusFlags) openClang(call *cli.Call, args []string) (*corpus, error) {
	if at := slices.IndexFunc(args, func(arg string) bool { return !clang.IsCorpus(arg) }); at >= 0 {
		return nil, cli.Usagef("%s is not a clang corpus, so it cannot join one", args[at])
	}
	if call.Flags.Changed("objective") && *f.objective != "size" {
		return nil, cli.Usagef("the objective of a clang corpus is size")
	}
	for _, name := range []string{"threads", "limit", "shape", "dim"} {
		if call.Flags.Changed(name) {
			return nil, cli.Usagef("-%s does not apply to a clang corpus", name)
		}
	}
	environment, err := clang.NewEnvironment(call.Context, args, f.options.CC)
	return &corpus{environment, "clang"}, err
}

func (c *corpus) close() error {
	if closer, ok := c.Environment.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

func (f *corpusFlags) expand(arg string, zooParts []zoo.Part) (modules []training.Module, err error) {
	name, isBuiltIn := strings.CutPrefix(arg, "zoo:")
	if part := zoo.Part(name); isBuiltIn && slices.Contains([]zoo.Part{zoo.Training, zoo.Validation, zoo.HeldOut}, part) {
		arg, zooParts = "zoo", []zoo.Part{part}
	}
	switch {
	case arg == "zoo":
		for _, part := range zooParts {
			modules = append(modules, f.limited(zooModules(part))...)
		}
		return modules, nil
	case isBuiltIn:
		return []training.Module{{Name: arg}}, nil
	}
	if info, err := os.Stat(arg); err != nil || !info.IsDir() {
		return []training.Module{{Name: filepath.Clean(arg)}}, err
	}
	err = fs.WalkDir(os.DirFS(arg), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.EqualFold(filepath.Ext(path), ".onnx") && !strings.HasPrefix(entry.Name(), ".") {
			modules = append(modules, training.Module{Name: filepath.Join(arg, path)})
		}
		return err
	})
	if len(modules) == 0 {
		err = cmp.Or(err, fmt.Errorf("%s holds no .onnx file and no clang corpus", arg))
	}
	return f.limited(modules), err
}

func (f *corpusFlags) limited(modules []training.Module) []training.Module {
	if f.limit == 0 || f.limit >= uint(len(modules)) {
		return modules
	}
	return modules[:f.limit]
}

func zooModules(part zoo.Part) (modules []training.Module) {
	for _, model := range zoo.Corpus() {
		if model.Part == part {
			modules = append(modules, training.Module{Name: model.Name, Family: model.Family, Validation: part == zoo.Validation})
		}
	}
	return modules
}

// countdown reports work that takes more than a few seconds, with the time left at its pace so far.
func countdown(call *cli.Call, units string) func(done, total int) {
	began, sometimes := time.Now(), cli.Every(3*time.Second)
	return func(done, total int) {
		if done < total && sometimes() {
			left := time.Since(began) / time.Duration(done) * time.Duration(total-done)
			call.Notef("%d of %d %s; about %v left", done, total, units, left.Round(time.Second))
		}
	}
}
