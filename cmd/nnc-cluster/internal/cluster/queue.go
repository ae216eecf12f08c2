package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
)

// queueOf names all that an episode depends on, so a worker that differs is never handed one.
func (c *Connection) queueOf(needs string) string {
	return fmt.Sprintf("nnc %s; store %s; %s", c.build, c.store.ID, needs)
}

// The roll is a queue with no tasks. Every worker polls it now and then, giving each of its queues as its identity,
// so that a trainer can say which workers it has refused. The server remembers a poller for five minutes.
const (
	rollQueue    = "nnc workers"
	rollInterval = 2 * time.Minute
	rollPoll     = 3 * time.Second // the server turns away polls of under two
	rollVerb     = " serves "
)

func (c *Connection) answerRoll(ctx context.Context, queue string) {
	for ctx.Err() == nil {
		poll, cancel := context.WithTimeout(ctx, rollPoll)
		_, _ = c.client.WorkflowService().PollActivityTaskQueue(poll, &workflowservice.PollActivityTaskQueueRequest{
			Namespace: c.options.Namespace, Identity: c.identity + rollVerb + queue,
			TaskQueue: &taskqueue.TaskQueue{Name: rollQueue, Kind: enums.TASK_QUEUE_KIND_NORMAL},
		})
		cancel()
		sleep(ctx, rollInterval)
	}
}

// reportRefused warns of the workers that do not serve the run's queue, once for each set of queues that they do serve.
func (d *Dispatcher) reportRefused(ctx context.Context) {
	roll, err := d.client.DescribeTaskQueue(ctx, rollQueue, enums.TASK_QUEUE_TYPE_ACTIVITY)
	if err != nil {
		return
	}
	served := map[string][]string{}
	for _, poller := range roll.GetPollers() {
		worker, queue, _ := strings.Cut(poller.GetIdentity(), rollVerb)
		served[worker] = append(served[worker], queue)
	}
	// A worker's queues join the roll one by one, so those that poll the run's own queue count too.
	own, err := d.client.DescribeTaskQueue(ctx, d.queue, enums.TASK_QUEUE_TYPE_ACTIVITY)
	if err != nil {
		return
	}
	for _, poller := range own.GetPollers() {
		delete(served, poller.GetIdentity())
	}
	for _, worker := range slices.Sorted(maps.Keys(served)) {
		slices.Sort(served[worker])
		queues := fmt.Sprintf("%q", served[worker])
		if !slices.Contains(served[worker], d.queue) && d.isNews(queues) {
			slog.Warn(fmt.Sprintf("worker %s is refused, as are any like it, because %s: "+
				"it serves %s, and this run needs %q",
				worker, d.mismatch(served[worker]), queues, d.queue))
		}
	}
}

func (d *Dispatcher) mismatch(queues []string) string {
	switch {
	case !strings.HasPrefix(queues[0], "nnc "+d.build):
		return "its nnc version differs (copy this nnc-cluster to it)"
	case !strings.Contains(queues[0], "; store "+d.store.ID):
		return "it has another -store"
	}
	return "its processor or compiler version differs"
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
