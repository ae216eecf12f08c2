// Package policies holds the trained policies that ship with nnc. They are compiled in, and read no file.
//
// Each is a SavedModel in the folder of its name. NAME.flags has the settings that trained it, and
// `go generate ./internal/release` writes it as Go in internal/NAME. An objective has a policy only if that beats our
// best rule.
package policies

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/modelrunner"
)

// The names of the policies. One for the model compiler bears the name of its objective.
const (
	Speed = "speed"
	Size  = "size"
	Clang = "clang" // inlining for size
)

var objectives = []string{Speed, Size, "memory"}

// Policy returns the named policy.
func Policy(name string) (*modelrunner.Policy, error) {
	policy, ok := builtIn[name]
	if name == "" {
		return nil, errors.New("release means a built-in policy, and this compiler has none")
	} else if IsUntrained(name) {
		return nil, fmt.Errorf("there is no built-in policy for %s", name)
	} else if !ok {
		return nil, fmt.Errorf("the built-in policies are %q, not %q", slices.Sorted(maps.Keys(builtIn)), name)
	}
	return policy(), nil
}

// Files returns the folder of the named policy's SavedModel.
func Files(name string) (fs.FS, error) {
	if _, err := Policy(name); err != nil {
		return nil, err
	}
	return fs.Sub(savedModels, name)
}

// IsUntrained reports whether the name is that of an objective which has no policy, and so keeps its heuristic.
func IsUntrained(name string) bool { return builtIn[name] == nil && slices.Contains(objectives, name) }

// Advisor is what -advisor=release uses: the named policy under [advisor.Release], which leaves to the heuristic
// whatever the policy was not trained for.
func Advisor(name, instructionSet string, schemas []*features.Schema) (advisor.Advisor, error) {
	if IsUntrained(name) {
		slog.Warn(fmt.Sprintf("there is no built-in policy for %s; using the heuristic", name))
		return advisor.Default(), nil
	}
	policy, err := Policy(name)
	if err != nil {
		return nil, err
	}
	return advisor.Release(policy, instructionSet, schemas)
}
