package zoo

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCorpusIsSplitByFamily(t *testing.T) {
	parts, sizes, names := map[string]Part{}, map[Part]int{}, map[string]bool{}
	for _, model := range Corpus() {
		if part, seen := parts[model.Family]; seen {
			assert.Equal(t, part, model.Part, model.Name)
		}
		assert.False(t, names[model.Name], model.Name)
		assert.NotContains(t, Names(), model.Name)
		parts[model.Family], names[model.Name] = model.Part, true
		sizes[model.Part]++
	}
	assert.Equal(t, map[Part]int{Training: 240, Validation: 64, HeldOut: 128}, sizes)
}
