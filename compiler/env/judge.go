package env

import (
	"cmp"
	"context"
	"hash/crc32"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/compiler/internal/tools/stopwatch"
	"github.com/nnc/nnc/internal/memo"
	"github.com/nnc/nnc/internal/stats"
)

const (
	buildLimit = 10 * time.Minute
	blockLimit = 5 * time.Minute
	// No timing is used for longer than this, so a lucky one, or one from a busy hour, cannot mislead run after run.
	timingLife = 24 * time.Hour
)

// judge finds what the second program adds to the first's latency and, for the size objective, to its code and
// weights.
func (e *Environment) judge(ctx context.Context, m *model, first, second *driver.Lowered) (change, error) {
	programs := [2]*driver.Lowered{first, second}
	c := change(regionsOf(programs))
	if c.isEmpty() {
		return c, nil
	}
	context := []string{"latency 2", m.key, strconv.Itoa(m.Threads)}
	for _, call := range first.Calls() {
		context = append(context, describe(call))
	}
	baseline := dated(cache.Key(context...), e.now())
	key := func(r *region) string { return cache.Key(baseline, r.hashes[0], r.hashes[1]) + ".ratio" }
	unknown := slices.DeleteFunc(slices.Clone(c), func(r *region) bool {
		return !r.changed() || m.recall(ctx, key(r), &r.latency)
	})
	if len(unknown) > 0 {
		request := stopwatch.Request{Blocks: 4, Pairs: 2, Duration: 50 * time.Millisecond, PerCall: true}
		_, blocks, err := e.race(ctx, m, programs, request)
		if err != nil {
			return nil, err
		}
		weighLatency(unknown, blocks)
		for _, r := range unknown {
			ratio := strconv.AppendFloat(nil, r.latency, 'g', -1, 64)
			memo.Of(ctx).Remember(ctx, key(r), ratio)
			if _, err := m.toolchain.Cache.Put(key(r), ratio, cache.Notes{}); err != nil {
				return nil, err
			}
		}
	}
	if e.forSize() {
		return c, e.weighSize(ctx, m, c, programs)
	}
	return c, nil
}

// dated returns a key that changes once in each timingLife. Keys change at different moments, so that no iteration has
// to time everything again. The date is in the key, since a cluster's store never changes what it holds.
func dated(key string, now time.Time) string {
	life := int64(timingLife.Seconds())
	period := (now.Unix() + int64(crc32.ChecksumIEEE([]byte(key)))%life) / life
	return cache.Key(key, strconv.FormatInt(period, 10))
}

func (m *machine) recall(ctx context.Context, key string, ratio *float64) bool {
	entry, found := m.toolchain.Cache.Get(key)
	if !found {
		if entry.Data, found = memo.Of(ctx).Recall(ctx, key); found {
			_, _ = m.toolchain.Cache.Put(key, entry.Data, cache.Notes{}) // it only saves asking again
		}
	}
	value, err := strconv.ParseFloat(string(entry.Data), 64)
	*ratio = value
	return found && err == nil
}

// race builds both programs, then checks and times them with the cores to itself.
func (e *Environment) race(
	ctx context.Context, m *model, programs [2]*driver.Lowered, request stopwatch.Request,
) (manifests [2]*bundle.Manifest, _ [][]stopwatch.Pair, _ error) {
	dir, remove, err := m.toolchain.Cache.TempDir()
	if err != nil {
		return manifests, nil, err
	}
	defer remove()
	for side, program := range programs {
		folder := filepath.Join(dir, strconv.Itoa(side))
		if manifests[side], err = e.build(ctx, m, program.Program, folder); err != nil {
			return manifests, nil, err
		}
		request.Folders[side] = stopwatch.Folder{Dir: folder, Manifest: manifests[side]}
	}
	e.cores.Lock()
	defer e.cores.Unlock()
	request.Threads, request.Limit = m.Threads, cmp.Or(request.Limit, blockLimit)
	blocks, err := stopwatch.Compare(ctx, m.toolchain, request)
	return manifests, blocks, err
}

func (e *Environment) build(
	ctx context.Context, m *model, program *instr.Program, dir string,
) (*bundle.Manifest, error) {
	e.cores.RLock()
	defer e.cores.RUnlock()
	ctx, cancel := context.WithTimeout(ctx, buildLimit)
	defer cancel()
	return bundle.Write(ctx, dir, m.toolchain, bundle.Contents{
		Name: m.whole.Context, Threads: m.Threads, Lean: true, PackTables: e.aim.PackedTables,
		Variants: []bundle.Variant{bundle.Whole(program, m.whole.Values)},
	})
}

// weighLatency takes one sample from each block. A block's pairs share a process and its memory, so they err alike.
func weighLatency(regions []*region, blocks [][]stopwatch.Pair) {
	samples := func(pairs []stopwatch.Pair, side int, calls ...int) []float64 {
		sums := make([]float64, len(pairs))
		for i, pair := range pairs {
			for _, call := range calls {
				sums[i] += pair[side][call].Seconds()
			}
		}
		return sums
	}
	// Call by call, since an interruption spoils few samples of a call but most samples of a whole run.
	whole, all := 1e-9, slices.Concat(blocks...)
	for call := range all[0][0] {
		whole += stats.Median(samples(all, 0, call))
	}
	for _, r := range regions {
		var added []float64
		for _, pairs := range blocks {
			differences := samples(pairs, 1, r.calls[1]...)
			floats.Sub(differences, samples(pairs, 0, r.calls[0]...))
			added = append(added, stats.Median(differences)/whole)
		}
		// Search keeps whatever looks best, so a difference earns only what it has beyond its standard error.
		estimate := stats.Trimmed(added)
		r.latency = math.Copysign(max(math.Abs(estimate.Value)-math.Sqrt(estimate.Variance), 0), estimate.Value)
	}
}

// weighSize divides each kernel that only one program has among the calls that use it, and adds their rows in the
// table and their shares of the weights.
func (e *Environment) weighSize(ctx context.Context, m *model, c change, programs [2]*driver.Lowered) error {
	var calls [2][]*instr.Call
	var objects [2]map[string]cache.Entry
	uses, readers := map[string]float64{}, map[*instr.Buffer]float64{}
	for side, program := range programs {
		var err error
		if objects[side], err = e.objects(ctx, m, program.Program); err != nil {
			return err
		}
		calls[side] = program.Calls()
		for _, call := range calls[side] {
			uses[call.Kernel.Name]++
			for _, arg := range call.Args {
				readers[arg.Buffer]++
			}
		}
	}
	whole := 0.0
	for _, object := range objects[0] {
		whole += float64(object.TextBytes)
	}
	for _, call := range calls[0] {
		whole += float64(crt.PackedBytes(call))
	}
	shipped := whole
	for _, weight := range programs[0].Buffers(instr.Weights) {
		shipped += float64(weight.Size.Fix())
	}
	for _, r := range c {
		var added [2]float64
		for side := range added {
			for _, at := range r.calls[side] {
				call := calls[side][at]
				added[side] += float64(crt.PackedBytes(call))
				if _, inBoth := objects[1-side][call.Kernel.Name]; !inBoth {
					added[side] += float64(objects[side][call.Kernel.Name].TextBytes) / uses[call.Kernel.Name]
				}
				for _, arg := range call.Args {
					if arg.Buffer.Space == instr.Weights {
						added[side] += float64(arg.Buffer.Size.Fix()) / readers[arg.Buffer]
					}
				}
			}
		}
		r.bytes = added[1] - added[0]
		r.size, r.ofCode = r.bytes/shipped, r.bytes/whole
	}
	return nil
}

// objects builds a program's kernels and the runtime, and returns them by name.
func (e *Environment) objects(ctx context.Context, m *model, program *instr.Program) (map[string]cache.Entry, error) {
	e.cores.RLock()
	defer e.cores.RUnlock()
	units := append(crt.Units(program.Kernels()), crt.Runtime())
	entries, err := m.toolchain.Compile(ctx, units, nil)
	objects := map[string]cache.Entry{}
	for i, entry := range entries {
		objects[units[i].Name] = entry
	}
	return objects, err
}
