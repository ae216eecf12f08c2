package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"golang.org/x/sync/singleflight"

	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/cmd/nnc-cluster/internal/store"
)

// A broken worker fails much faster than a sound one works, and without a rest would use up every episode's attempts.
const restAfterFault = 10 * time.Second

// Work runs episodes, so many at a time, until ctx ends. It returns how many it finished. With no
// compilers named, it serves those that it finds.
func (c *Connection) Work(ctx context.Context, compilers []string, slots int) (episodes int64, err error) {
	offers, err := corpus.Offers(ctx, compilers)
	if err != nil {
		return 0, err
	}
	life, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := &episodeWorker{Connection: c, life: life, bench: newWorkbench(slots)}
	var serving sync.WaitGroup
	for _, needs := range slices.Sorted(maps.Keys(offers)) {
		queue, compiler := c.queueOf(needs), offers[needs]
		shown := cmp.Or(compiler, "the default C compiler")
		slog.Info(fmt.Sprintf("worker %s serves %q with %s", c.identity, queue, shown))
		serving.Go(func() { c.answerRoll(life, queue) })
		serving.Go(func() { stop(w.serve(queue, compiler)) })
	}
	serving.Wait()
	if ctx.Err() == nil {
		err = context.Cause(life)
	}
	return w.finished.Load(), errors.Join(err, w.bench.close())
}

type episodeWorker struct {
	*Connection
	life      context.Context
	bench     *workbench
	flights   singleflight.Group
	finished  atomic.Int64
	restUntil atomic.Pointer[time.Time]
}

func (w *episodeWorker) serve(queue, compiler string) error {
	slots, err := worker.NewFixedSizeSlotSupplier(w.bench.size)
	if err != nil {
		return err
	}
	unused, _ := worker.NewFixedSizeSlotSupplier(1)
	tuner, err := worker.NewCompositeTuner(worker.CompositeTunerOptions{
		ActivitySlotSupplier: restingSlots{slots, &w.restUntil},
		WorkflowSlotSupplier: unused, LocalActivitySlotSupplier: unused,
		NexusSlotSupplier: unused, SessionActivitySlotSupplier: unused,
	})
	if err != nil {
		return err
	}
	fatal := make(chan error, 1)
	poller := worker.New(w.client, queue, worker.Options{
		Tuner: tuner, MaxConcurrentActivityTaskPollers: 1, DisableWorkflowWorker: true,
		MaxHeartbeatThrottleInterval: heartbeatInterval / 2,
		BackgroundActivityContext:    w.life,
		WorkerStopTimeout:            dialLimit,
		OnFatalError:                 func(err error) { fatal <- err },
	})
	poller.RegisterActivityWithOptions(func(ctx context.Context, job store.Ref) (result, error) {
		return w.attempt(ctx, job, compiler)
	}, activity.RegisterOptions{Name: episodeActivity})
	if err := poller.Start(); err != nil {
		return w.unreachable(err)
	}
	select {
	case err := <-fatal:
		return fmt.Errorf("the Temporal server at %s: %w", w.options.HostPort, err)
	case <-w.life.Done():
		poller.Stop()
		return nil
	}
}

// restingSlots asks for no task until a rest is over.
type restingSlots struct {
	worker.SlotSupplier
	until *atomic.Pointer[time.Time]
}

func (r restingSlots) ReserveSlot(ctx context.Context, info worker.SlotReservationInfo) (*worker.SlotPermit, error) {
	permit, err := r.SlotSupplier.ReserveSlot(ctx, info)
	if until := r.until.Load(); until != nil && err == nil {
		sleep(ctx, time.Until(*until))
	}
	return permit, err
}
