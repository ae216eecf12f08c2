package main

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/proto"
)

// requireSmallHistories holds every workflow on the server to a quarter of the sizes at which Temporal warns.
func requireSmallHistories(t *testing.T, r *rig) {
	c, err := client.Dial(client.Options{HostPort: r.address})
	require.NoError(t, err)
	defer c.Close()
	list, err := c.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1000})
	require.NoError(t, err)
	var mostEvents, mostBytes, largestEvent int
	for _, workflow := range list.GetExecutions() {
		events, bytes := 0, 0
		id := workflow.GetExecution().GetWorkflowId()
		history := c.GetWorkflowHistory(t.Context(), id, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for ; history.HasNext(); events++ {
			event, err := history.Next()
			require.NoError(t, err)
			bytes, largestEvent = bytes+proto.Size(event), max(largestEvent, proto.Size(event))
		}
		mostEvents, mostBytes = max(mostEvents, events), max(mostBytes, bytes)
	}
	t.Logf("%d workflows, of up to %d events and %d bytes; the largest event has %d",
		len(list.GetExecutions()), mostEvents, mostBytes, largestEvent)
	require.Greater(t, mostEvents, 3*128, "no workflow was a full one")
	require.Less(t, mostEvents, 10_240/4)
	require.Less(t, mostBytes, 10<<20/4)
	require.Less(t, largestEvent, 256<<10/4)
}
