package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"

	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/cmd/nnc-cluster/internal/store"
	"github.com/nnc/nnc/training"
)

// batchLife ends the workflows of a trainer that was killed. It is also the longest wait for workers.
const batchLife = 7 * 24 * time.Hour

// DispatchOptions are the settings of a [Dispatcher].
type DispatchOptions struct {
	MostAtOnce   int // episodes; 0 for no limit
	EpisodeLimit time.Duration
	Uploaded     func(done, total int) // in files of the corpus
}

// A Dispatcher implements [training.Dispatcher] for one corpus, and one call at a time.
type Dispatcher struct {
	*Connection
	DispatchOptions
	queue    string
	shipment store.Ref
	modules  map[string]int

	// The trainer executes its own workflows.
	// That spares the workers' cores, and no batch waits to learn that a worker died.
	run       string // names their queue, and begins their IDs
	workflows worker.Worker
	batches   int
	typical   time.Duration
	reported  map[string]bool
}

// NewDispatcher puts the corpus in the store. The caller stops the dispatcher.
func (c *Connection) NewDispatcher(
	ctx context.Context, source *corpus.Corpus, options DispatchOptions,
) (_ *Dispatcher, err error) {
	d := &Dispatcher{
		Connection: c, DispatchOptions: options, queue: c.queueOf(source.Needs()), modules: map[string]int{},
		run: "nnc-" + rand.Text()[:12], typical: 10 * time.Second, reported: map[string]bool{},
	}
	for i, module := range source.Describe().Modules {
		d.modules[module.Name] = i
	}
	if d.shipment, err = ship(ctx, c.store, source, options.Uploaded); err != nil {
		return nil, err
	}
	// Learning takes every core, and must not be mistaken for a deadlock.
	d.workflows = worker.New(c.client, d.run, worker.Options{
		LocalActivityWorkerOnly: true, DeadlockDetectionTimeout: time.Minute,
	})
	d.workflows.RegisterWorkflowWithOptions(runBatch, workflow.RegisterOptions{Name: batchWorkflow})
	if err := d.workflows.Start(); err != nil {
		return nil, c.unreachable(err)
	}
	return d, nil
}

// Stop ends the dispatcher's polling.
func (d *Dispatcher) Stop() { d.workflows.Stop() }

// Dispatch implements [training.Dispatcher].
func (d *Dispatcher) Dispatch(ctx context.Context, jobs []training.Job) ([]training.Outcome, error) {
	tickets, err := d.putJobs(ctx, jobs)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	results, err := d.runBatches(ctx, tickets)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	var times []time.Duration
	outcomes := make([]training.Outcome, len(jobs))
	var group errgroup.Group
	group.SetLimit(store.Transfers)
	for i, result := range results {
		if outcomes[i].Failure = result.Failure; result.Failure == "" {
			times = append(times, result.Took)
			group.Go(func() (err error) {
				outcomes[i].Data, err = d.store.Get(ctx, result.Outcome)
				return err
			})
		}
	}
	if len(times) > 0 {
		d.typical = median(times)
	}
	if err := group.Wait(); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return outcomes, nil
}

func (d *Dispatcher) putJobs(ctx context.Context, jobs []training.Job) ([]store.Ref, error) {
	policies := map[string]func() (storedPolicy, error){"": func() (storedPolicy, error) { return storedPolicy{}, nil }}
	tickets := make([]store.Ref, len(jobs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(store.Transfers)
	for i, job := range jobs {
		if policies[job.Policy] == nil {
			policies[job.Policy] = sync.OnceValues(func() (storedPolicy, error) {
				return putPolicy(ctx, d.store, job.Policy)
			})
		}
		policy := policies[job.Policy]
		group.Go(func() error {
			stored, err := policy()
			if err == nil {
				t := ticket{d.shipment, d.modules[job.Module], stored, job.Data}
				tickets[i], err = d.store.PutJSON(ctx, store.Episodes, t)
			}
			return err
		})
	}
	return tickets, group.Wait()
}

// runBatches splits the jobs among as many workflows as Temporal's limits call for.
func (d *Dispatcher) runBatches(ctx context.Context, tickets []store.Ref) ([]result, error) {
	parts := slices.Collect(slices.Chunk(tickets, mostPerBatch))
	ids, results := make([]string, len(parts)), make([][]result, len(parts))
	for i := range ids {
		d.batches++
		ids[i] = fmt.Sprintf("%s-%d", d.run, d.batches)
	}
	ctx, stop := d.watch(ctx, ids)
	defer stop()
	group, running := errgroup.WithContext(ctx)
	template := batch{Queue: d.queue, Window: mostPerBatch, Limit: d.EpisodeLimit}
	if d.MostAtOnce > 0 {
		template.Window = min(d.MostAtOnce, mostPerBatch)
		group.SetLimit(d.MostAtOnce / template.Window)
	}
	if len(parts) == 1 {
		template.Typical = d.typical
	}
	for i, part := range parts {
		b := template
		b.Jobs = part
		group.Go(func() error { return d.await(running, ids[i], b, &results[i]) })
	}
	if err := group.Wait(); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return slices.Concat(results...), nil
}

// await runs one workflow. Starting it again is harmless, and finds the first: so after an outage it
// asks again, until the watcher gives the server up.
func (d *Dispatcher) await(ctx context.Context, id string, b batch, results *[]result) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	options := client.StartWorkflowOptions{
		ID: id, TaskQueue: d.run, WorkflowExecutionTimeout: batchLife,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
	}
	for ; ctx.Err() == nil; sleep(ctx, time.Second) {
		run, err := d.client.ExecuteWorkflow(ctx, options, batchWorkflow, b)
		if err == nil {
			err = run.Get(ctx, results)
		}
		if fault, ok := errors.AsType[*temporal.ApplicationError](err); ok {
			return fmt.Errorf("no worker could run an episode in %d attempts; at the last, %s",
				mostAttempts, fault.Message())
		}
		if err == nil || ctx.Err() == nil && !isOutage(err) {
			return err
		}
	}
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = d.client.TerminateWorkflow(parting, id, "", "the trainer has stopped") // it only frees the workers sooner
	return ctx.Err()
}

// isOutage counts NotFound, since a server without a database forgets its workflows when it restarts.
func isOutage(err error) bool {
	code := serviceerror.ToStatus(err).Code()
	outages := []codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.NotFound}
	return slices.Contains(outages, code)
}
