package host

import (
	"context"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// requestsOf lists the numbers of the requests that ran one of some parts, in order.
func requestsOf(events []event, labels ...string) (requests []int) {
	for _, e := range events {
		if e.Cat == "request" && slices.Contains(labels, e.Name) {
			requests = append(requests, e.Args.Request)
		}
	}
	return requests
}

func TestTheLowestPriorityGoesFirstAcrossNetworks(t *testing.T) {
	m := start(t, Config{Trace: filepath.Join(t.TempDir(), "trace.json")})
	mustAdd(t, m, "endless", endless())
	mustAdd(t, m, "a", rotation(1, 1))
	mustAdd(t, m, "b", rotation(1, 2))
	release := occupy(t, m)
	for i, priority := range []int{5, 0, 5, -3, 0, 9} {
		submit(t.Context(), t, m, []string{"a", "b"}[i%2], priority)
	}
	release()
	assert.Equal(t, []int{5, 3, 6, 2, 4, 7}, requestsOf(readTrace(t, m), "a", "b"))
}

func TestAFullQueueRefusesUntilARequestIsCancelled(t *testing.T) {
	m := start(t, Config{Queue: 2})
	mustAdd(t, m, "endless", endless())
	mustAdd(t, m, "a", rotation(1, 1))
	release := occupy(t, m)
	ctx, cancel := context.WithCancel(t.Context())
	kept, cancelled := submit(t.Context(), t, m, "a", 1), submit(ctx, t, m, "a", 2)

	_, err := m.Run(t.Context(), Request{Network: "a", Inputs: row(0), Priority: -1})
	require.ErrorIs(t, err, ErrQueueFull)
	assert.EqualError(t, err, "the queue is full: 2 requests are waiting")

	cancel()
	assert.ErrorIs(t, (<-cancelled).Err, context.Canceled, "it does not wait for the device")
	later := submit(t.Context(), t, m, "a", 3)
	release()
	assert.True(t, isRotated((<-kept).Outputs, 1, 1, 1))
	assert.True(t, isRotated((<-later).Outputs, 3, 1, 1))
}

// blockedPipeline has the network "cut" in two parts, and "endless" on the second one's device.
func blockedPipeline(t *testing.T) (m *Manager, release func()) {
	m = start(t, Config{
		Devices: []Device{{Memory: layerBytes * 3 / 2}, {Memory: layerBytes * 5 / 2}},
		Trace:   filepath.Join(t.TempDir(), "trace.json"),
	})
	mustAdd(t, m, "other", rotation(1, 1))
	parts := mustAdd(t, m, "cut", rotation(2, 1)).Copies[0]
	require.Equal(t, []int{0, 1}, []int{parts[0].Device, parts[1].Device})
	m.mu.Lock()
	m.devices[1].limit *= 2
	m.mu.Unlock()
	mustAdd(t, m, "endless", endless())
	return m, occupy(t, m)
}

func TestASlowPartHoldsWorkBackInTheQueue(t *testing.T) {
	m, release := blockedPipeline(t)
	second := m.networks["cut"].parts[1]
	ctx, cancel := context.WithCancel(t.Context())
	first := submit(ctx, t, m, "cut", 1)
	rest := []<-chan Result{submit(t.Context(), t, m, "cut", 2), submit(t.Context(), t, m, "cut", 3)}
	await(t, m, func() bool { return second.handed != nil && m.waiting == 2 })

	cancel()
	assert.ErrorIs(t, (<-first).Err, context.Canceled, "a request can leave between parts")
	await(t, m, func() bool { return second.handed != nil && m.waiting == 1 })
	release()
	for i, pending := range rest {
		assert.True(t, isRotated((<-pending).Outputs, i+2, 2, 1))
	}
}

func TestARequestBetweenPartsIsAsUrgentAsThoseBehindIt(t *testing.T) {
	m, release := blockedPipeline(t)
	submit(t.Context(), t, m, "cut", 9)
	await(t, m, func() bool { return m.networks["cut"].parts[1].handed != nil })
	submit(t.Context(), t, m, "other", 5)
	submit(t.Context(), t, m, "cut", 1)
	release()
	assert.Equal(t, 2, requestsOf(readTrace(t, m), "other", "cut, part 2 of 2")[0])
}

func TestACopyServesWhileAnotherDeviceIsBusy(t *testing.T) {
	m := start(t, Config{Devices: make([]Device, 2)})
	mustAdd(t, m, "endless", endless())
	placement, err := addGraph(t.Context(), m, "a", 2, rotation(1, 1))
	require.NoError(t, err)
	assert.NotEqual(t, placement.Copies[0][0].Device, placement.Copies[1][0].Device)
	defer occupy(t, m)()
	assert.True(t, isRotated((<-submit(t.Context(), t, m, "a", 4)).Outputs, 4, 1, 1))
}
