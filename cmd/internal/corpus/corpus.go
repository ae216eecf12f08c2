package corpus

import (
	"context"
	"io"

	"github.com/nnc/nnc/cmd/internal/flags/advisorflags"
	"github.com/nnc/nnc/training"
)

// A Corpus is an open environment.
type Corpus struct {
	training.Environment
	Compiler *Compiler
	recipe   recipe
}

func (c *Compiler) open(ctx context.Context, r recipe) (*Corpus, error) {
	environment, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	return &Corpus{environment, c, r}, nil
}

// ReleasePolicy names the built-in policy that suits the corpus.
func (c *Corpus) ReleasePolicy() string { return c.Compiler.releasePolicy(c.Describe()) }

// Advised describes the corpus's compiler to whatever opens an advisor for it.
func (c *Corpus) Advised() advisorflags.Compiler {
	description := c.Describe()
	return advisorflags.Compiler{
		Schemas: description.Schemas, Policy: c.ReleasePolicy(), InstructionSet: description.InstructionSet,
	}
}

// Advised is [Corpus.Advised] where there is no corpus. The compiler must know its schemas.
func (c *Compiler) Advised(objective string) advisorflags.Compiler {
	policy := c.releasePolicy(training.Description{Objective: objective})
	return advisorflags.Compiler{Schemas: c.Schemas(), Policy: policy}
}

// Close frees the environment. No episode may be running.
func (c *Corpus) Close() error {
	if closer, ok := c.Environment.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
