// Package corpusflags turns CORPUS arguments and their flags into a training environment.
package corpusflags

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/clang"
	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/flags/shapeflags"
	"github.com/nnc/nnc/compiler/env"
	"github.com/nnc/nnc/compiler/zoo"
	"github.com/nnc/nnc/training"
)

// Help explains CORPUS.
const Help = "CORPUS is models, folders of them, a part of the built-in corpus (zoo:training, zoo:validation, zoo:held-out), " +
	"or a clang corpus. "

// Flags are those of every command that works on a corpus.
type Flags struct {
	objective *string
	options   env.Options
	shapes    shapeflags.Flags
	limit     uint
}

// Register declares the flags.
func (f *Flags) Register(flags *pflag.FlagSet) {
	f.objective = cli.Choice(flags, "objective", "what to minimise: latency, or machine code within 2% of the best latency", "speed", "size")
	flags.IntSliceVar(&f.options.Threads, "threads", nil, "`number` of threads for a model (default all cores); the models take turns at a list such as 1,4")
	flags.StringSliceVar(&f.options.Targets, "target", nil, "what to compile for (default this machine); the models are dealt out among a `list` such as native,native-avx2")
	flags.StringVar(&f.options.CC, "cc", "", "the C `compiler`, gcc or clang")
	cli.Reads(flags, "cc", nil)
	flags.UintVar(&f.limit, "limit", 0, "use only the first `N` models of each folder or part of the zoo")
	flags.StringVar(&f.options.Weights, "weights", "", "the `file` of a lone Caffe or Caffe2 model's weights (default the one beside it)")
	f.shapes.Register(flags)
}

// Open reads CORPUS arguments, among which "zoo" stands for the given parts of it.
func (f *Flags) Open(call *cli.Call, args []string, zooParts ...zoo.Part) (*Corpus, error) {
	c, err := f.open(call, args, zooParts)
	if err != nil {
		return nil, err
	}
	if err := call.Reads("the corpus", c.files); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (f *Flags) open(call *cli.Call, args []string, zooParts []zoo.Part) (*Corpus, error) {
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
	shapes, err := f.shapes.OneForCorpus()
	if err != nil {
		return nil, err
	}
	f.options.Objective, f.options.Shapes = *f.objective, shapes
	return Recipe{Models: modules, Options: f.options}.Open(call.Context)
}

func (f *Flags) openClang(call *cli.Call, args []string) (*Corpus, error) {
	if at := slices.IndexFunc(args, func(arg string) bool { return !clang.IsCorpus(arg) }); at >= 0 {
		return nil, cli.Usagef("%s is not a clang corpus, so it cannot join one", args[at])
	}
	if call.Flags.Changed("objective") && *f.objective != "size" {
		return nil, cli.Usagef("the objective of a clang corpus is size")
	}
	for _, name := range []string{"threads", "target", "limit", "weights", "shape", "dim"} {
		if call.Flags.Changed(name) {
			return nil, cli.Usagef("-%s does not apply to a clang corpus", name)
		}
	}
	return Recipe{ClangCorpora: args, Options: f.options}.Open(call.Context)
}

func (f *Flags) expand(arg string, zooParts []zoo.Part) (modules []training.Module, err error) {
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
		if err == nil && !entry.IsDir() && env.IsModel(filepath.Join(arg, path)) && !strings.HasPrefix(entry.Name(), ".") {
			modules = append(modules, training.Module{Name: filepath.Join(arg, path)})
		}
		return err
	})
	if len(modules) == 0 {
		err = cmp.Or(err, fmt.Errorf("%s holds no .onnx file, no Caffe or Caffe2 model with its weights, and no clang corpus", arg))
	}
	return f.limited(modules), err
}

func (f *Flags) limited(modules []training.Module) []training.Module {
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
