package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/nnc/nnc/internal/testenv"
)

const failuresFile = "testdata/failures.yaml"

var suites = []string{"node", "simple", "pytorch-converted", "pytorch-operator"}

// failure is a group of cases that do not pass, on either backend.
type failure struct {
	Reason string
	Error  string // a part of the message, so that failing for another reason is noticed
	Cases  []string
}

func readFailures(t *testing.T) map[string]failure {
	text, err := os.ReadFile(failuresFile)
	require.NoError(t, err)
	var groups []failure
	require.NoError(t, yaml.Unmarshal(text, &groups))
	byCase := map[string]failure{}
	for _, group := range groups {
		require.NotEmpty(t, group.Reason)
		require.NotEmpty(t, group.Error, group.Reason)
		for _, name := range group.Cases {
			require.NotContains(t, byCase, name, "it is listed twice")
			byCase[name] = group
		}
	}
	return byCase
}

// casesByKind groups the cases by suite and by the first word of their names, which is mostly the operator's.
func casesByKind(t *testing.T, root string) map[string][]string {
	kinds := map[string][]string{}
	for _, suite := range suites {
		cases, err := os.ReadDir(filepath.Join(root, suite))
		require.NoError(t, err)
		require.NotEmpty(t, cases)
		for _, entry := range cases {
			word, _, _ := strings.Cut(strings.TrimPrefix(entry.Name(), "test_"), "_")
			kinds[suite+"/"+word] = append(kinds[suite+"/"+word], suite+"/"+entry.Name())
		}
	}
	return kinds
}

// The interpreter runs every case, since that takes seconds. A quick run compiles one case of each kind.
func TestBackend(t *testing.T) {
	root, failures := testenv.Env(t, "NNC_ONNX_TESTS"), readFailures(t)
	for name := range failures {
		assert.DirExists(t, filepath.Join(root, name), "%s lists a case that does not exist", failuresFile)
	}
	run := func(backend string, names []string) {
		for _, name := range names {
			t.Run(backend+"/"+name, func(t *testing.T) {
				t.Parallel()
				err := runCase(t.Context(), filepath.Join(root, name), backend)
				if expected, listed := failures[name]; listed {
					assert.ErrorContains(t, err, expected.Error, "%s is out of date", failuresFile)
				} else if err != nil {
					t.Error(err)
				}
			})
		}
	}
	for _, names := range casesByKind(t, root) {
		run("interpreter", names)
		run("cpu", testenv.Sample(1, names))
	}
}
