package corpusflags

import (
	"context"
	"io"
	"path/filepath"

	"github.com/nnc/nnc/clang"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/env"
	"github.com/nnc/nnc/training"
)

// A Recipe is what the arguments and flags come to. It is plain data, so another machine can open it too.
type Recipe struct {
	ClangCorpora []string // folders; if there are any, Options.CC is all else that counts
	Models       []training.Module
	Options      env.Options
}

// A Corpus is an open environment.
type Corpus struct {
	training.Environment
	Recipe        Recipe
	ReleasePolicy string // the name of the built-in policy that suits it
}

// Open makes the environment, which the caller closes.
func (r Recipe) Open(ctx context.Context) (*Corpus, error) {
	if len(r.ClangCorpora) > 0 {
		environment, err := clang.NewEnvironment(ctx, r.ClangCorpora, r.Options.CC)
		return &Corpus{environment, r, "clang"}, err
	}
	environment, err := env.New(ctx, r.Models, r.Options)
	return &Corpus{environment, r, r.Options.Objective}, err
}

// A FileLister lists the files of its nth clang corpus or model, by their paths within a folder.
// Both compilers' environments are one.
type FileLister interface {
	Files(n int) (dir string, names []string)
}

func (c *Corpus) files() (files []string) {
	for _, model := range c.Recipe.Models {
		files = append(files, compiler.Files(model.Name, compiler.Options{Weights: c.Recipe.Options.Weights})...)
	}
	for n := range c.Recipe.ClangCorpora {
		dir, names := c.Environment.(FileLister).Files(n)
		for _, name := range names {
			files = append(files, filepath.Join(dir, name))
		}
	}
	return files
}

// Close frees the environment. No episode may be running.
func (c *Corpus) Close() error {
	if closer, ok := c.Environment.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
