package cluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/nnc/nnc/cmd/nnc-cluster/internal/store"
)

const (
	batchWorkflow   = "batch"
	episodeActivity = "episode"

	// Temporal allows a workflow 2,000 pending activities, and warns at 10,240 events and at payloads of 256 KB.
	mostPerBatch = 128
	mostCopies   = 3 // of one episode: the first and its backups

	mostAttempts      = 4
	failuresToBelieve = 3 // a compiler also fails when its machine runs short of memory or shuts down
	heartbeatInterval = 2 * time.Second
	heartbeatLimit    = 20 * time.Second

	// A batch is stalled when no episode has ended for this many typical episodes.
	patience      = 4
	leastPatience = 3 * time.Second
)

// The types of an activity's errors.
const (
	episodeFailed = "EpisodeFailed" // the compiler's doing, which training takes in its stride
	workerFault   = "WorkerFault"   // says nothing about the episode, so training must not learn from it
)

// A batch is the argument of the workflow.
type batch struct {
	Queue   string
	Jobs    []store.Ref
	Window  int           // jobs under way at a time
	Limit   time.Duration // for one attempt
	Typical time.Duration // what an episode took before; 0 if the jobs may be queued behind other batches
}

// A result is what came of a job.
type result struct {
	Outcome store.Ref     `json:",omitempty"`
	Took    time.Duration `json:",omitempty"`
	Failure string        `json:",omitempty"`
}

// runBatch is the workflow. It returns one result for each job: that of the first copy to end.
func runBatch(ctx workflow.Context, b batch) ([]result, error) {
	r := &batchRun{
		batch: b, selector: workflow.NewSelector(ctx),
		results: make([]result, len(b.Jobs)), lastChange: workflow.Now(ctx),
	}
	if b.Typical > 0 {
		r.times = append(r.times, b.Typical)
	}
	for r.ended < len(b.Jobs) && r.err == nil {
		for len(r.jobs) < min(r.ended+b.Window, len(b.Jobs)) {
			own, cancel := workflow.WithCancel(ctx)
			r.jobs = append(r.jobs, &runningJob{index: len(r.jobs), ctx: own, cancel: cancel})
			r.startCopy(r.jobs[len(r.jobs)-1])
		}
		r.backUpIfStalled(ctx)
		r.selector.Select(ctx)
	}
	return r.results, r.err
}

type batchRun struct {
	batch
	selector workflow.Selector
	jobs     []*runningJob // those started so far
	results  []result
	ended    int
	err      error

	times      []time.Duration
	lastChange time.Time // when a job last ended, or backups were started
	alarm      time.Time // of the earliest timer
}

type runningJob struct {
	index, copies int
	ended         bool
	ctx           workflow.Context
	cancel        workflow.CancelFunc
}

func (r *batchRun) startCopy(job *runningJob) {
	ctx := workflow.WithActivityOptions(job.ctx, workflow.ActivityOptions{
		TaskQueue: r.Queue, ActivityID: fmt.Sprintf("%d.%d", job.index, job.copies),
		StartToCloseTimeout: r.Limit, HeartbeatTimeout: heartbeatLimit,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second / 4, MaximumAttempts: mostAttempts},
	})
	job.copies++
	started := workflow.ExecuteActivity(ctx, episodeActivity, r.Jobs[job.index])
	r.selector.AddFuture(started, func(future workflow.Future) {
		if job.ended {
			return
		}
		job.ended, r.ended, r.lastChange = true, r.ended+1, workflow.Now(ctx)
		job.cancel()
		result := &r.results[job.index]
		if err := future.Get(ctx, result); err != nil {
			result.Failure, r.err = judge(err)
		} else {
			r.times = append(r.times, result.Took)
		}
	})
}

// judge sorts the last attempt's error into the episode's failure, or an error that ends the run.
func judge(err error) (failure string, _ error) {
	if timeout, ok := errors.AsType[*temporal.TimeoutError](err); ok {
		return fmt.Sprintf("it was given up after %d attempts; "+
			"the last overran -episode-timeout or lost its worker (%s)", mostAttempts, timeout.Message()), nil
	}
	if crash, ok := errors.AsType[*temporal.PanicError](err); ok {
		return "nnc crashed: " + brief(crash.Error()), nil
	}
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok && failed.Type() == episodeFailed {
		return failed.Message(), nil
	}
	return "", err
}

// backUpIfStalled starts another copy of each unfinished job once nothing has ended for a while. Copies
// join the back of the queue, so they take only workers that would be idle.
func (r *batchRun) backUpIfStalled(ctx workflow.Context) {
	mayCopy := func(job *runningJob) bool { return !job.ended && job.copies < mostCopies }
	if len(r.times) == 0 {
		return
	}
	now, wait := workflow.Now(ctx), max(patience*median(r.times), leastPatience)
	if now.Sub(r.lastChange) >= wait {
		for _, job := range r.jobs {
			if mayCopy(job) {
				r.startCopy(job)
			}
		}
		r.lastChange = now
	}
	// A timer that rings too early is left to do so, since each one costs events.
	due := r.lastChange.Add(wait)
	if slices.ContainsFunc(r.jobs, mayCopy) && (r.alarm.IsZero() || due.Before(r.alarm)) {
		r.alarm = due
		r.selector.AddFuture(workflow.NewTimer(ctx, due.Sub(now)), func(workflow.Future) {
			if r.alarm.Equal(due) {
				r.alarm = time.Time{}
			}
		})
	}
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[(len(times)-1)/2]
}

// brief keeps a message small enough to go through Temporal.
func brief(message string) string { return fmt.Sprintf("%.300s", message) }
