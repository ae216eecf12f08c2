package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/cmd/nnc-cluster/internal/store"
	"github.com/nnc/nnc/internal/memo"
	"github.com/nnc/nnc/training"
)

// attempt is the activity.
func (w *episodeWorker) attempt(ctx context.Context, job store.Ref, compiler string) (result, error) {
	defer keepBeating(ctx)()
	// A backup that comes to the worker with the first copy would only slow that down.
	shared, err, _ := w.flights.Do(compiler+string(job), func() (any, error) { return w.play(ctx, job, compiler) })
	r := shared.(result)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return result{}, temporal.NewApplicationError("it overran -episode-timeout", episodeFailed)
	case err != nil && (ctx.Err() != nil || errors.Is(err, context.Canceled)):
		return result{}, temporal.NewApplicationError(fmt.Sprintf("worker %s was interrupted", w.identity), workerFault)
	case err != nil:
		slog.Warn(fmt.Sprintf("%v; resting for %v", err, restAfterFault))
		w.restUntil.Store(new(time.Now().Add(restAfterFault)))
		return result{}, temporal.NewApplicationError(brief(fmt.Sprintf("worker %s: %v", w.identity, err)), workerFault)
	case r.Failure != "":
		slog.Warn("an episode failed", "error", r.Failure)
		believed := activity.GetInfo(ctx).Attempt >= failuresToBelieve
		options := temporal.ApplicationErrorOptions{NonRetryable: believed}
		return result{}, temporal.NewApplicationErrorWithOptions(brief(r.Failure), episodeFailed, options)
	}
	return r, nil
}

// keepBeating also brings the news that the episode is no longer wanted, which cancels ctx.
func keepBeating(ctx context.Context) (stop func()) {
	beating, stop := context.WithCancel(ctx)
	go func() {
		for sleep(beating, heartbeatInterval); beating.Err() == nil; sleep(beating, heartbeatInterval) {
			activity.RecordHeartbeat(ctx)
		}
	}()
	return stop
}

func (w *episodeWorker) play(ctx context.Context, ref store.Ref, compiler string) (_ result, err error) {
	var t ticket
	if err := w.store.GetJSON(ctx, ref, &t); err != nil {
		return result{}, err
	}
	// Fetching outlasts the episode: a worker that joins late would otherwise lose each race,
	// and never have the corpus.
	c, leave, err := w.bench.enter(ctx, compiler+string(t.Shipment), func() (*corpus.Corpus, error) {
		slog.Info("opening the corpus " + string(t.Shipment))
		return unpack(w.life, w.store, t.Shipment, compiler)
	})
	if err != nil {
		return result{}, err
	}
	defer leave()
	began := time.Now()
	if has, wants := w.queueOf(c.Needs()), activity.GetInfo(ctx).TaskQueue; has != wants {
		return result{}, fmt.Errorf("its compiler has changed since it started: it now fits %q, not %q", has, wants)
	}
	job := training.Job{Module: c.Describe().Modules[t.Module].Name, Data: t.Data}
	if len(t.Policy.Files) > 0 {
		var dir string
		if dir, err = os.MkdirTemp("", "nnc-policy"); err != nil {
			return result{}, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
		if err := w.store.GetFiles(ctx, t.Policy.Files, dir); err != nil {
			return result{}, err
		}
		job.Policy = filepath.Join(dir, t.Policy.Path)
	}
	outcome, err := job.Run(memo.With(ctx, w.store), c.Environment)
	if err != nil || outcome.Failure != "" {
		return result{Failure: outcome.Failure}, err
	}
	stored, err := w.store.Put(ctx, store.Episodes, outcome.Data)
	if err == nil {
		w.finished.Add(1)
	}
	return result{Outcome: stored, Took: time.Since(began)}, err
}
