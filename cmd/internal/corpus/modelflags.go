package corpus

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/flags/shapeflags"
	"github.com/nnc/nnc/compiler/env"
	"github.com/nnc/nnc/compiler/zoo"
	"github.com/nnc/nnc/training"
)

// plainZoo is what the argument "zoo" stands for.
var plainZoo = map[Use][]zoo.Part{
	Collecting: {zoo.Training},
	Training:   {zoo.Training, zoo.Validation},
	Judging:    {zoo.HeldOut},
}

type modelFlags struct {
	options env.Options
	shapes  shapeflags.Flags
	limit   uint
}

func registerModelFlags(flags *pflag.FlagSet) reader {
	f := &modelFlags{}
	flags.IntSliceVar(&f.options.Threads, "threads", nil,
		"`number` of threads for a model (default all cores); the models take turns at a list such as 1,4")
	flags.StringSliceVar(&f.options.Targets, "target", nil, "what to compile for (default this machine); "+
		"the models are dealt out among a `list` such as native,native-avx2")
	flags.UintVar(&f.limit, "limit", 0, "use only the first `N` models of each folder or part of the zoo")
	flags.StringVar(&f.options.Weights, "weights", "",
		"the `file` of a lone Caffe or Caffe2 model's weights (default the one beside it)")
	flags.BoolVar(&f.options.Estimate, "estimate", false,
		"reward episodes by the cost model's latency, and time nothing; a comparison still measures")
	flags.Var(
		(*cli.Share)(&f.options.MaxError),
		"max-error",
		"decide only each layer's precision, within this `share` "+
			"of error on the samples in the folder MODEL"+samplesSuffix,
	)
	f.shapes.Register(flags)
	return f
}

// claims claims nothing, because any path may be a model: they get what is left.
func (f *modelFlags) claims([]string) bool { return false }

func (f *modelFlags) read(r request) (recipe, error) {
	var modules []training.Module
	for _, arg := range r.args {
		found, err := f.expand(arg, plainZoo[r.use])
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
	options := f.options
	options.Objective, options.CC, options.Shapes = r.objective, r.cc, shapes
	return &modelRecipe{Models: modules, Options: options}, nil
}

func (f *modelFlags) expand(arg string, zooParts []zoo.Part) (modules []training.Module, err error) {
	name, isBuiltIn := strings.CutPrefix(arg, "zoo:")
	parts := []zoo.Part{zoo.Training, zoo.Validation, zoo.HeldOut}
	if part := zoo.Part(name); isBuiltIn && slices.Contains(parts, part) {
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
		if err == nil && !entry.IsDir() && env.IsModel(filepath.Join(arg, path)) &&
			!strings.HasPrefix(entry.Name(), ".") {
			modules = append(modules, training.Module{Name: filepath.Join(arg, path)})
		}
		return err
	})
	if len(modules) == 0 {
		err = cmp.Or(err, fmt.Errorf("%s holds no .onnx file, no Caffe or Caffe2 model with its weights, "+
			"and no clang corpus", arg))
	}
	return f.limited(modules), err
}

func (f *modelFlags) limited(modules []training.Module) []training.Module {
	if f.limit == 0 || f.limit >= uint(len(modules)) {
		return modules
	}
	return modules[:f.limit]
}

func zooModules(part zoo.Part) (modules []training.Module) {
	for _, model := range zoo.Corpus() {
		if model.Part == part {
			modules = append(modules, training.Module{
				Name: model.Name, Family: model.Family, Validation: part == zoo.Validation,
			})
		}
	}
	return modules
}
