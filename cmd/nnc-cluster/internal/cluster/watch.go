package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/nnc/nnc/cmd/internal/cli"
)

const (
	watchInterval = 2 * time.Second
	outageLimit   = 30 * time.Second // long enough for a server to restart
)

// watch tells the user why workflows are taking their time. It cancels the context if the server stays away.
func (d *Dispatcher) watch(ctx context.Context, ids []string) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		w := watcher{Dispatcher: d, ids: ids, reached: time.Now(), sometimes: cli.Every(30 * time.Second)}
		for sleep(ctx, watchInterval); ctx.Err() == nil; sleep(ctx, watchInterval) {
			if err := w.look(ctx); err != nil {
				cancel(err)
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		watching.Wait()
	}
}

type watcher struct {
	*Dispatcher
	ids       []string
	reached   time.Time // when the server last answered
	inOutage  bool
	waiting   bool // the user has been told that there is no worker
	previous  status
	sometimes func() bool
}

type status struct {
	events           int64
	pending, running int // episodes
}

func (w *watcher) look(whole context.Context) error {
	ctx, cancel := context.WithTimeout(whole, dialLimit)
	defer cancel()
	now, err := w.status(ctx)
	switch {
	case whole.Err() != nil:
		return nil
	case err != nil && time.Since(w.reached) > outageLimit:
		return w.unreachable(err)
	case err != nil && !w.inOutage:
		slog.Warn(fmt.Sprintf("%v; trying for %v", w.unreachable(err), outageLimit))
	}
	if w.inOutage = err != nil; w.inOutage {
		return nil
	}
	w.reached = time.Now()
	w.reportRefused(ctx)
	// One look might fall between two episodes.
	idle := now == w.previous && now.pending > 0 && now.running == 0
	switch due := w.sometimes(); {
	case idle && (due || !w.waiting):
		slog.Info(fmt.Sprintf("no worker is free on the queue %q; waiting for one (nnc-cluster worker -help)", w.queue))
		w.waiting = true
	case due:
		slog.Info(fmt.Sprintf("%d episodes of this batch are left, of which %d are running", now.pending, now.running))
	}
	w.previous = now
	return nil
}

func (w *watcher) status(ctx context.Context) (s status, _ error) {
	for _, id := range w.ids {
		service := w.client.WorkflowService()
		description, err := service.DescribeWorkflowExecution(ctx, &workflowservice.DescribeWorkflowExecutionRequest{
			Namespace: w.options.Namespace, Execution: &common.WorkflowExecution{WorkflowId: id},
		})
		if _, unborn := errors.AsType[*serviceerror.NotFound](err); unborn {
			continue
		} else if err != nil {
			return s, err
		}
		s.events += description.GetWorkflowExecutionInfo().GetHistoryLength()
		pending, running := map[string]bool{}, map[string]bool{}
		for _, activity := range description.GetPendingActivities() {
			job, _, _ := strings.Cut(activity.GetActivityId(), ".")
			if activity.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED {
				running[job] = true
			}
			pending[job] = true
			failure := activity.GetLastFailure()
			worker, _, _ := strings.Cut(failure.GetMessage(), ": ")
			if failure.GetApplicationFailureInfo().GetType() == workerFault && w.isNews(worker) {
				slog.Warn(failure.GetMessage())
			}
		}
		s.pending, s.running = s.pending+len(pending), s.running+len(running)
	}
	return s, nil
}

// isNews is true once in a run for each subject.
func (d *Dispatcher) isNews(subject string) bool {
	known := d.reported[subject]
	d.reported[subject] = true
	return !known
}
