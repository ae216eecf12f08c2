package corpus

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/cmd/internal/feed"
	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/env"
	"github.com/nnc/nnc/training"
)

// models is nnc's own compiler of neural networks.
var models = Compiler{
	Name:    "nnc",
	Schemas: compiler.Schemas,

	noun: "models, folders of them, a part of the built-in corpus (zoo:training, zoo:validation, zoo:held-out)",
	hints: map[Use]string{
		Collecting: "Plain zoo is its training part.",
		Training:   "Plain zoo is its training and validation parts.",
		Judging:    "Plain zoo is its held-out part.",
	},
	holds:         env.IsModel,
	register:      registerModelFlags,
	releasePolicy: func(d training.Description) string { return d.Objective },

	newRecipe: func() recipe { return &modelRecipe{} },
	needs: func(d training.Description) string {
		cc := strings.TrimSuffix(strings.TrimPrefix(d.Compiler, "nnc with "), "; latency estimated")
		return cmp.Or(d.Processor, "any processor") + "; " + cc
	},
	offers:       modelOffers,
	workerSearch: "cc for models",
}

// OpenModels opens a corpus that no command line gave. The caller closes it.
func OpenModels(ctx context.Context, modules []training.Module, options env.Options) (*Corpus, error) {
	return models.open(ctx, &modelRecipe{Models: modules, Options: options})
}

type modelRecipe struct {
	Models  []training.Module
	Options env.Options
	Cores   int // that a worker needs to time the models as the trainer would
}

func (r *modelRecipe) open(ctx context.Context) (training.Environment, error) {
	options := r.Options
	options.Samples = r.samplesOf
	return env.New(ctx, r.Models, options)
}

// samplesSuffix, after a model's path, names the folder of its samples.
const samplesSuffix = ".samples"

func (r *modelRecipe) samplesOf(path string) (all [][]*compiler.Tensor, _ error) {
	model, err := compiler.Load(path, compiler.Options{Backend: "interpreter", Weights: r.Options.Weights})
	if err != nil {
		return nil, err
	}
	defer func() { _ = model.Close() }() // it was only read
	files, err := feed.ListSamples([]string{path + samplesSuffix}, model.Inputs())
	for _, specs := range files {
		request := feed.Request{Specs: specs, ImageMode: tensorfile.Scalings[0], Notef: func(string, ...any) {}}
		stack, err := request.ReadSamples(model.Inputs(), compiler.Shapes{})
		if err != nil {
			return nil, err
		}
		all = append(all, stack...)
	}
	return all, err
}

func (r *modelRecipe) inputs(training.Environment) (files []string) {
	for _, model := range r.Models {
		files = append(files, compiler.Files(model.Name, compiler.Options{Weights: r.Options.Weights})...)
	}
	return files
}

func (r *modelRecipe) pack(environment training.Environment, parcel *Parcel) (recipe, error) {
	if weights := r.Options.Weights; weights != "" {
		return nil, fmt.Errorf("-weights cannot be sent to workers: put %s beside its model, under the model's name",
			weights)
	}
	packed := &modelRecipe{Models: slices.Clone(r.Models), Options: r.Options}
	packed.Options.CC = ""
	packed.Options.Threads, packed.Cores = settleThreads(r.Options.Threads)
	for n, model := range r.Models {
		folder, err := parcel.add(environment.(fileLister), n)
		if err != nil {
			return nil, err
		}
		if folder != "" { // a built-in model has no files
			packed.Models[n].Name = filepath.Join(folder, filepath.Base(model.Name))
		}
	}
	return packed, nil
}

// settleThreads turns "all cores" into the trainer's number, or each worker would compile other programs.
func settleThreads(given []int) (threads []int, cores int) {
	all := runtime.GOMAXPROCS(0)
	if threads = slices.Clone(given); len(threads) == 0 {
		threads = []int{all}
	}
	for i := range threads {
		if threads[i] == 0 {
			threads[i] = all
		}
	}
	return threads, min(slices.Max(threads), all)
}

func (r *modelRecipe) unpack(dir, cc string) error {
	if cores := runtime.GOMAXPROCS(0); cores < r.Cores {
		return fmt.Errorf("the run times models on %d cores, and this worker has %d: give the trainer -threads=%[2]d",
			r.Cores, cores)
	}
	r.Options.CC = cc
	for n, model := range r.Models {
		if filepath.Dir(model.Name) == strconv.Itoa(n) {
			r.Models[n].Name = filepath.Join(dir, model.Name)
		}
	}
	return nil
}

func modelOffers(ctx context.Context, named []string) (offers []offer, _ error) {
	if len(named) == 0 {
		named = []string{""}
	}
	objectives, _ := compiler.Objectives()
	for _, cc := range named {
		for _, objective := range objectives { // some need no C compiler
			environment, err := env.New(ctx, nil, env.Options{CC: cc, Objective: objective})
			if err != nil {
				return nil, err
			}
			offers = append(offers, offer{cc, environment.Describe()})
		}
	}
	return offers, nil
}
