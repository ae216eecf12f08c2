package corpus

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/clang"
	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/policies"
	"github.com/nnc/nnc/training"
)

// stockClang is clang with its inlining advised.
var stockClang = Compiler{
	Name:              "clang",
	Schemas:           clang.Schemas,
	StartsFromRelease: true, // it is far ahead of LLVM's rule, and one project has little to learn from

	noun:          "a clang corpus",
	holds:         func(path string) bool { return filepath.Ext(path) == ".json" },
	register:      func(*pflag.FlagSet) reader { return clangReader{} },
	releasePolicy: func(training.Description) string { return policies.Clang },

	newRecipe:    func() recipe { return &clangRecipe{} },
	needs:        func(d training.Description) string { return "any processor; " + d.Compiler },
	offers:       clangOffers,
	workerSearch: "each clang on PATH for clang corpora",
}

type clangReader struct{}

func (clangReader) claims(args []string) bool { return slices.ContainsFunc(args, clang.IsCorpus) }

func (clangReader) read(r request) (recipe, error) {
	for _, arg := range r.args {
		if !clang.IsCorpus(arg) {
			return nil, cli.Usagef("%s is not a clang corpus, so it cannot join one", arg)
		}
	}
	if r.objectiveGiven && r.objective != "size" {
		return nil, cli.Usagef("the objective of a clang corpus is size")
	}
	return &clangRecipe{Folders: r.args, CC: r.cc}, nil
}

type clangRecipe struct {
	Folders []string
	CC      string
}

func (r *clangRecipe) open(ctx context.Context) (training.Environment, error) {
	return clang.NewEnvironment(ctx, r.Folders, r.CC)
}

func (r *clangRecipe) inputs(environment training.Environment) (files []string) {
	for n := range r.Folders {
		dir, names := environment.(fileLister).Files(n)
		for _, name := range names {
			files = append(files, filepath.Join(dir, name))
		}
	}
	return files
}

func (r *clangRecipe) pack(environment training.Environment, parcel *Parcel) (recipe, error) {
	packed := &clangRecipe{}
	for n := range r.Folders {
		folder, err := parcel.add(environment.(fileLister), n)
		if err != nil {
			return nil, err
		}
		packed.Folders = append(packed.Folders, folder)
	}
	return packed, nil
}

func (r *clangRecipe) unpack(dir, cc string) error {
	r.CC = cc
	for n, folder := range r.Folders {
		r.Folders[n] = filepath.Join(dir, folder)
	}
	return nil
}

// clangOffers passes over a compiler that is no clang, or too old: it may be named for another kind of corpus.
func clangOffers(ctx context.Context, named []string) (offers []offer, _ error) {
	if len(named) == 0 {
		named = clangsOnPath()
	}
	for _, cc := range named {
		if version, err := clang.Version(ctx, cc); err == nil {
			offers = append(offers, offer{cc, training.Description{Compiler: version}})
		}
	}
	return offers, nil
}

var clangName = regexp.MustCompile(`^clang(-\d+)?$`)

func clangsOnPath() (names []string) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if clangName.MatchString(entry.Name()) && !slices.Contains(names, entry.Name()) {
				names = append(names, entry.Name())
			}
		}
	}
	return names
}
