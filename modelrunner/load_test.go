package modelrunner_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/savedmodel"
	"github.com/nnc/nnc/modelrunner"
)

func TestAnOutputSpecAsEditorsLeaveIt(t *testing.T) {
	b, dir := &savedmodel.Builder{}, t.TempDir()
	one := b.Const("one", features.Int64, []int{1}, 1)
	b.Output("action", one, features.Spec{Name: "out", Type: features.Int64, Shape: []int{1}})
	require.NoError(t, b.Write(dir, nil))
	spec := "\ufeff[{\"logging_name\": \"inlining_decision\",\r\n\"tensor_spec\": {\"name\": \"one\"}}]\r\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "output_spec.json"), []byte(spec), 0o666))
	policy, err := modelrunner.Load(dir)
	require.NoError(t, err)
	require.Equal(t, map[string]string{"out": "inlining_decision"}, policy.Signature("action").Aliases)
}
