package suggest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNearest(t *testing.T) {
	names := []string{"run", "bench", "threads", "trained-model", "input_ids", "o"}
	for typed, want := range map[string]string{
		"rnu": "run", "benhc": "bench", "Thread": "threads", "model": "trained-model",
		"inputids": "input_ids", "zebra": "", "xy": "",
	} {
		assert.Equal(t, want, Nearest(typed, names), typed)
	}
}
