package env

import (
	"context"
	"time"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

const compileSamples = 4

// timeCompiles gives samples of the time of a cold compile: planning, and the C compiler's processor time.
// Kernels that both programs have count as the cache recorded them. For the others a record is one noisy timing,
// perhaps from a busier day, so each sample builds some of them again.
func (e *Environment) timeCompiles(ctx context.Context, m *model, advisors [2]advisor.Advisor) (
	programs [2]*driver.Lowered, seconds [2][]float64, err error,
) {
	var objects [2]map[string]cache.Entry
	for side, a := range advisors {
		if programs[side], err = e.lower(ctx, m, m.Objective, a); err != nil {
			return programs, seconds, err
		}
		if objects[side], err = e.objects(ctx, m, programs[side].Program); err != nil {
			return programs, seconds, err
		}
	}
	var common time.Duration
	for name, object := range objects[0] {
		if _, inBoth := objects[1][name]; inBoth {
			common += object.CPU
		}
	}
	for turn := range 2 * compileSamples {
		side, start := (turn+turn/2)%2, time.Now()
		if _, err := e.lower(ctx, m, m.Objective, advisors[side]); err != nil {
			return programs, seconds, err
		}
		planning := time.Since(start)
		var own []cc.Unit
		for _, unit := range crt.Units(programs[side].Kernels()) {
			if _, inBoth := objects[1-side][unit.Name]; !inBoth {
				own = append(own, unit)
			}
		}
		building, err := sampleBuilding(own, objects[side], turn/2, func(unit cc.Unit) (time.Duration, error) {
			e.cores.RLock()
			defer e.cores.RUnlock()
			return m.toolchain.Time(ctx, unit)
		})
		if err != nil {
			return programs, seconds, err
		}
		seconds[side] = append(seconds[side], (planning+common).Seconds()+building)
	}
	return programs, seconds, nil
}

// sampleBuilding estimates the seconds that units take to build. It builds this sample's part of them, so that all
// samples together cost about one build, and scales the records of all by how that part compares with its own.
func sampleBuilding(
	units []cc.Unit, records map[string]cache.Entry, sample int, build func(cc.Unit) (time.Duration, error),
) (float64, error) {
	var all, then, now time.Duration
	parts := min(len(units), compileSamples)
	for i, unit := range units {
		recorded := max(records[unit.Name].CPU, time.Millisecond)
		if all += recorded; i%parts == sample%parts {
			took, err := build(unit)
			if err != nil {
				return 0, err
			}
			then, now = then+recorded, now+took
		}
	}
	return all.Seconds() * float64(now) / float64(max(then, 1)), nil
}
