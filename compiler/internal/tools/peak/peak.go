// Package peak measures the machine's limits on arithmetic and on reading memory.
package peak

import (
	"context"
	_ "embed"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebitengine/purego"

	"github.com/nnc/nnc/compiler/internal/cpu/cc"
)

//go:embed probe.h
var probeSource string

const entry = `#include <stdint.h>
int64_t nnc_probe(int64_t, float *, int64_t);
__attribute__((visibility("default"))) int64_t probe(int64_t reads, float *data, int64_t count) {
  return nnc_probe(reads, data, count);
}
`

const (
	steps  = 1 << 20 // about 2 ms: short enough to escape other processes at times
	floats = 1 << 26 // 256 MiB, past any cache that a few cores see
)

// Measure returns float32 operations and bytes a second, over all threads. Each is the best of a few trials.
func Measure(ctx context.Context, toolchain *cc.Toolchain, threads int) (flops, bytes float64, err error) {
	if !toolchain.Target.RunsHere() {
		return 0, 0, errors.New("the target's code does not run on this machine")
	}
	library, err := toolchain.Library(ctx, entry, []cc.Unit{{Name: "nnc_probe", Source: probeSource}}, nil)
	if err != nil {
		return 0, 0, err
	}
	handle, err := purego.Dlopen(library.Path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return 0, 0, err
	}
	var probe func(reads int, data *float32, count int) int64
	purego.RegisterLibFunc(&probe, handle, "probe")

	data, share := make([]float32, floats), floats/threads
	for i := range data {
		data[i] = 0.5 // untouched pages would all be one page of zeros
	}
	best := func(reads, count, trials int) (rate float64) {
		for range trials {
			var work atomic.Int64
			var group sync.WaitGroup
			start := time.Now()
			for thread := range threads {
				group.Go(func() { work.Add(probe(reads, &data[thread*share], count)) })
			}
			group.Wait()
			rate = max(rate, float64(work.Load())/time.Since(start).Seconds())
		}
		return rate
	}
	flops, bytes = best(0, steps, 40), best(1, share, 5)
	return flops, bytes, errors.Join(purego.Dlclose(handle), ctx.Err())
}
