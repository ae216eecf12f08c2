package corpusflags

import (
	"context"
	"io"

	"github.com/nnc/nnc/clang"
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

// Close frees the environment. No episode may be running.
func (c *Corpus) Close() error {
	if closer, ok := c.Environment.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
