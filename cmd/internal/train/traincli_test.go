package train

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/training"
)

func TestAFolderOfModelsWithAStrayLogIsACorpus(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("train.log", nil, 0o644))
	assert.Equal(t, []string{"train.log"}, logFiles([]string{"."}))
	require.NoError(t, os.WriteFile("net.prototxt", nil, 0o644))
	require.NoError(t, os.WriteFile("net.caffemodel", nil, 0o644))
	assert.Nil(t, logFiles([]string{"."}))
}

func TestABudgetThatTaughtNothingIsNamed(t *testing.T) {
	summary := &training.Summary{Algorithm: "ppo", History: []training.Iteration{{}}}
	assert.Contains(t, DescribeTraining(summary, "policy"), "give a larger -budget")
	summary.History = append(summary.History, training.Iteration{Number: 1})
	assert.Contains(t, DescribeTraining(summary, "policy"), "1 iterations of ppo")
}
