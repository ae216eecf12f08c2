package train

import (
	"errors"
	"os"

	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/policies"
	"github.com/nnc/nnc/training"
)

// startFromRelease makes training start from the networks of the corpus's built-in policy. It writes them to a folder,
// which the function that it returns removes.
func startFromRelease(c *corpus.Corpus, options *training.TrainOptions) (remove func() error, err error) {
	name, description := c.ReleasePolicy(), c.Describe()
	if options.Teacher, err = policies.Advisor(name, description.InstructionSet, description.Schemas); err != nil {
		return nil, err
	}
	if policies.IsUntrained(name) {
		return func() error { return nil }, nil
	}
	files, err := policies.Files(name)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "nnc-policy")
	if err != nil {
		return nil, err
	}
	options.TeacherPolicy, remove = dir, func() error { return os.RemoveAll(dir) }
	if err := os.CopyFS(dir, files); err != nil {
		return nil, errors.Join(err, remove())
	}
	return remove, nil
}
