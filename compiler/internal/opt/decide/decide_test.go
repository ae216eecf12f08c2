package decide

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nnc/nnc/compiler/internal/base/target"
)

func TestATargetWithoutThreadsIsPlannedForOne(t *testing.T) {
	assert.Equal(t, 4, New(Config{Target: &target.Target{}, Threads: 4}).Threads)
	assert.Equal(t, 1, New(Config{Target: &target.Target{HasNoThreads: true}, Threads: 4}).Threads)
}
