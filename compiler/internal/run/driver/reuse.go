package driver

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/checksum"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
)

// A model that has been loaded before starts without parsing or packing its weights. Its files' copies are mapped, and
// its packed weights come from the cache. Every pass and decision still runs, so the advisor sees no difference.

// programIdentity stands for the compiler's own code.
var programIdentity = sync.OnceValue(func() string {
	info, err := os.Stat("/proc/self/exe")
	if err != nil {
		return ""
	}
	return cache.Identify(info)
})

// weightsKey covers all that a plan's weights were made from. It is empty if they are not to be kept.
func (p *Planner) weightsKey(plan *Plan) string {
	if p.identity == "" || programIdentity() == "" || plan.Shared || len(plan.Request.Outputs) > 0 ||
		plan.summary == nil {
		return ""
	}
	settings := fmt.Sprint(
		*p.Machine, p.Threads, p.Objective, p.MaxRAM, p.Overrides, p.FixedDraws, plan.identity,
		plan.summary.Decisions)
	return cache.Key(p.identity, programIdentity(), p.toolchain.Load().Version, p.precisionKey(), settings)
}

// Packed opens a file that holds one of a plan's segments. It is nil if the caller must pack that.
func (p *Planner) Packed(ctx context.Context, plan *Plan, segment *weights.Segment) *cache.Large {
	key := p.weightsKey(plan)
	if key == "" || segment != plan.fresh {
		return nil
	}
	name := cache.Key(key, segment.Listing()) + ".weights"
	return p.toolchain.Load().Cache.Large(name, int64(segment.Size), func(file *os.File) error {
		return segment.Write(ctx, file, 0, p.Evict)
	})
}

// pack fills zeroed memory with a segment, from the cache if that has a sound copy.
func (p *Planner) pack(ctx context.Context, plan *Plan, segment *weights.Segment, memory []byte) error {
	if entry := p.Packed(ctx, plan, segment); entry != nil {
		if sum, err := checksum.Read(entry, int64(segment.Size), memory); err == nil && sum == entry.Checksum {
			return entry.Close()
		}
		entry.Discard()
		clear(memory)
	}
	return segment.Pack(ctx, memory, p.Evict)
}
