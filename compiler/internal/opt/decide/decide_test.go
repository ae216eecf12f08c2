package decide

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nnc/nnc/compiler/internal/base/target"
)

func TestATargetWithoutThreadsIsPlannedForOne(t *testing.T) {
	assert.Equal(t, 4, New(Config{Target: &target.Target{}, Threads: 4}).Threads)
	assert.Equal(t, 1, New(Config{Target: &target.Target{HasNoThreads: true}, Threads: 4}).Threads)
}

// A checkpoint holds values by their places, so it resumes only while features are added at the ends of their lists.
func TestTheFeaturesOfTheFirstCheckpointsKeepTheirPlaces(t *testing.T) {
	first := map[string]struct {
		shared, perOption int
		hash              string // as those checkpoints record it
	}{
		"inlining": {34, 0, "14e0057b"},
		"fusion":   {36, 0, "1e978f49"},
		"schedule": {31, 21, "1a1d1ec7"},
	}
	for _, schema := range Schemas()[:len(first)] {
		then, cut := first[schema.Kind], *schema
		cut.Shared, cut.PerOption = cut.Shared[:then.shared], cut.PerOption[:then.perOption]
		sum := sha256.Sum256(fmt.Append(nil, cut.Inputs()))
		assert.Equal(t, then.hash, fmt.Sprintf("%x", sum[:4]), schema.Kind)
	}
}
