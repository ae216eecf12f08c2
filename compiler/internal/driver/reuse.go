package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/nnc/nnc/compiler/internal/cache"
	"github.com/nnc/nnc/compiler/internal/frontend"
	"github.com/nnc/nnc/compiler/internal/onnx"
	"github.com/nnc/nnc/compiler/internal/weights"
)

// A model that has been loaded before starts without reading its own weights. Its file is mapped, and its packed weights
// come from the cache. Every pass and decision still runs, so the advisor sees no difference.

// openONNX maps a copy in the cache, since people write a new model over one that is being served.
// The identity stands for the model's contents, and is empty if nothing can.
func openONNX(path string, store *cache.Cache) (_ frontend.Model, identity string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, "", err
	}
	identity = cache.Identify(info)
	isUnchanged := func() bool {
		now, err := os.Stat(path)
		return err == nil && cache.Identify(now) == identity
	}
	var copyPath string
	if identity != "" {
		copyPath = store.Large(identity+".onnx", info.Size(), func(copied *os.File) error {
			original, err := os.Open(path)
			if err != nil {
				return err
			}
			if _, err = io.Copy(copied, original); err == nil && !isUnchanged() {
				err = errors.New("the file is being written")
			}
			return errors.Join(err, original.Close())
		})
	}
	var model *onnx.Model
	if copyPath != "" {
		if model, err = onnx.LoadCopy(path, copyPath); err != nil {
			_ = os.Remove(copyPath) // what is not a model is not worth keeping
		}
	}
	if model == nil {
		if model, err = onnx.Load(path); err != nil {
			return nil, "", err
		}
	}
	if external := cache.Identify(model.ExternalFiles()...); identity != "" && external != "" && isUnchanged() {
		return model, identity + external, nil
	}
	return model, "", nil
}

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
	r := plan.Request
	if p.identity == "" || programIdentity() == "" || plan.Shared || len(r.Outputs) > 0 || r.depth > 0 {
		return ""
	}
	return cache.Key(p.identity, programIdentity(), p.toolchain.Load().Version, p.precisionKey(), fmt.Sprint(*p.Machine, p.Threads, p.Objective, p.Skip, p.Overrides, p.FixedDraws, r.Inputs, plan.Decisions))
}

// PackedFile returns a file that holds one of a plan's segments, or nothing if the caller must pack it.
func (p *Planner) PackedFile(ctx context.Context, plan *Plan, segment *weights.Segment) string {
	key := p.weightsKey(plan)
	if key == "" || segment != plan.fresh {
		return ""
	}
	return p.toolchain.Load().Cache.Large(cache.Key(key, segment.Listing())+".weights", int64(segment.Size), func(file *os.File) error {
		return segment.Write(ctx, file, 0, p.Evict)
	})
}
