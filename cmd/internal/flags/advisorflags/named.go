package advisorflags

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/nnc/nnc/internal/policyfile"
	"github.com/nnc/nnc/internal/savedmodel"
	"github.com/nnc/nnc/policies"
)

// The words that stand for a policy wherever its path does.
const (
	Random  = "random"
	Release = "release"
)

// PolicyHelp says what may stand for a policy.
const PolicyHelp = "a SavedModel's folder, an ONNX file, release or random"

// Word returns Random or Release if the name stands for one of them. A SavedModel in a folder of that name comes first.
func Word(name string) string {
	if (name == Random || name == Release) && len(savedmodel.Files(name)) == 1 {
		return name
	}
	return ""
}

// Locate returns a policy's path. For a word it writes a SavedModel, which the function that it returns removes.
func Locate(name string, c Compiler) (path string, remove func() error, err error) {
	if Word(name) == "" {
		return name, closeNothing, nil
	}
	dir, err := os.MkdirTemp("", "nnc-policy")
	if err != nil {
		return "", nil, err
	}
	path, remove = filepath.Join(dir, name), func() error { return os.RemoveAll(dir) }
	if name == Random {
		err = policyfile.WriteRandom(path, c.Schemas)
	} else if files, problem := policies.Files(c.Policy); problem != nil {
		err = problem
	} else {
		err = os.CopyFS(path, files)
	}
	if err != nil {
		return "", nil, errors.Join(err, remove())
	}
	return path, remove, nil
}
