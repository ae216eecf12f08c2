package decide

import (
	"testing"

	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

func TestTheSizeHeuristicFollowsEarlierCalls(t *testing.T) {
	d := &Decider{aim: Size.Aim()}
	for name, c := range map[string]struct {
		site CallSite
		want bool
	}{
		"hot call": {CallSite{Variants: 9, Share: 0.5}, true},
		"hot call whose twin is shared": {
			CallSite{Variants: 9, Share: 0.5, BakedRefused: true, SharedExists: true}, false,
		},
		"cold call with few variants":   {CallSite{Variants: 2}, true},
		"the same, once shared":         {CallSite{Variants: 2, SharedExists: true}, false},
		"cold call whose twin is baked": {CallSite{Variants: 9, BakedExists: true}, true},
	} {
		c.site.IsKernel, c.site.Family = true, kind.Depthwise
		if got := d.shouldInline(&c.site); got != c.want {
			t.Errorf("%s: inlines: %v, want %v", name, got, c.want)
		}
	}
}
