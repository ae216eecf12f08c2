package cluster

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/nnc/nnc/cmd/internal/flags/corpusflags"
	"github.com/nnc/nnc/cmd/nnc-cluster/internal/store"
	"github.com/nnc/nnc/internal/cachedir"
)

// A shipment is a corpus in the store. Its Nth clang corpus or model lies in folder N of the tree.
type shipment struct {
	Recipe corpusflags.Recipe // with paths in the tree, and no compiler
	Files  store.Tree
	Cores  int // that a worker needs to time the models as the trainer would
}

// A ticket is a job in the store.
type ticket struct {
	Shipment store.Ref
	Module   int // among the corpus's; a worker has other paths, and so other names
	Policy   store.Tree
	Data     []byte
}

func ship(ctx context.Context, s *store.Store, corpus *corpusflags.Corpus, progress func(done, total int)) (store.Ref, error) {
	recipe, files := corpus.Recipe, map[string]string{}
	recipe.ClangCorpora, recipe.Models = slices.Clone(recipe.ClangCorpora), slices.Clone(recipe.Models)
	recipe.Options.CC = ""
	if recipe.Options.Weights != "" {
		return "", fmt.Errorf("-weights cannot be sent to workers: put %s beside its model, under the model's name", recipe.Options.Weights)
	}
	for n := range len(recipe.ClangCorpora) + len(recipe.Models) {
		folder := strconv.Itoa(n)
		dir, names := corpus.Environment.(corpusflags.FileLister).Files(n)
		for _, name := range names {
			if !filepath.IsLocal(name) {
				return "", fmt.Errorf("%s lies outside %s, so it cannot be sent to workers", name, dir)
			}
			files[filepath.Join(folder, name)] = filepath.Join(dir, name)
		}
		if len(recipe.ClangCorpora) > 0 {
			recipe.ClangCorpora[n] = folder
		} else if len(names) > 0 { // a built-in model has none
			recipe.Models[n].Name = filepath.Join(folder, filepath.Base(recipe.Models[n].Name))
		}
	}
	contents := shipment{Recipe: recipe}
	if len(recipe.Models) > 0 {
		contents.Recipe.Options.Threads, contents.Cores = settleThreads(recipe.Options.Threads)
	}
	var err error
	if contents.Files, err = s.PutFiles(ctx, store.Corpora, files, progress); err != nil {
		return "", err
	}
	return s.PutJSON(ctx, store.Corpora, contents)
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

// unpack opens a shipment on a worker. Its files stay in the user's cache for the next time.
func unpack(ctx context.Context, s *store.Store, ref store.Ref, compiler string) (*corpusflags.Corpus, error) {
	var contents shipment
	if err := s.GetJSON(ctx, ref, &contents); err != nil {
		return nil, err
	}
	if cores := runtime.GOMAXPROCS(0); cores < contents.Cores {
		return nil, fmt.Errorf("the run times models on %d cores, and this worker has %d: give the trainer -threads=%[2]d", contents.Cores, cores)
	}
	cache, err := cachedir.Find("")
	if err != nil {
		return nil, err
	}
	// Within the cache's versioned folder, it is counted by nnc cache and removed after a month without use.
	dir := filepath.Join(cache.Dir, cachedir.Entries, "corpus-"+filepath.Base(string(ref)))
	if err := s.GetFiles(ctx, contents.Files, dir); err != nil {
		return nil, err
	}
	_ = os.Chtimes(dir, time.Now(), time.Now()) // built-in models make no folder
	recipe := contents.Recipe
	recipe.Options.CC = compiler
	for n := range recipe.ClangCorpora {
		recipe.ClangCorpora[n] = filepath.Join(dir, recipe.ClangCorpora[n])
	}
	for n, model := range recipe.Models {
		if filepath.Dir(model.Name) == strconv.Itoa(n) {
			recipe.Models[n].Name = filepath.Join(dir, model.Name)
		}
	}
	return recipe.Open(ctx)
}

// putPolicy stores a SavedModel's folder.
func putPolicy(ctx context.Context, s *store.Store, dir string) (store.Tree, error) {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = filepath.Join(dir, name)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the policy %s: %w", dir, err)
	}
	return s.PutFiles(ctx, store.Policies, files, nil)
}
