package host

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tenant is a network whose results no other gives.
type tenant struct{ layers, addend int }

func (n tenant) name() string { return fmt.Sprint("tenant ", n.addend) }

// churn keeps a few networks in service, and replaces one after every so many answers.
type churn struct {
	*testing.T
	m       *Manager
	tenants [4]atomic.Pointer[tenant]
	added   int

	requests, answered, refused, cancelled atomic.Int64
}

const answersPerChange = 50

func (c *churn) replace() {
	slot := c.added % len(c.tenants)
	if old := c.tenants[slot].Load(); old != nil {
		assert.NoError(c, c.m.Remove(old.name()))
	}
	c.added++
	// Ten layers are more than a device holds.
	n := tenant{[]int{10, 1, 1, 1}[slot], c.added}
	placement, err := addGraph(c.Context(), c.m, n.name(), 1, rotation(n.layers, n.addend))
	if assert.NoError(c, err) {
		assert.Equal(c, n.layers > 1, len(placement.Copies[0]) > 1)
	}
	c.tenants[slot].Store(&n)
}

// ask reports whether its request was answered.
func (c *churn) ask(random *rand.Rand) bool {
	number, n := int(c.requests.Add(1)), c.tenants[random.IntN(len(c.tenants))].Load()
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	pending, err := c.m.Submit(ctx, Request{Network: n.name(), Inputs: row(number), Priority: random.IntN(3)})
	if errors.Is(err, ErrQueueFull) || errors.Is(err, ErrUnknownNetwork) {
		c.refused.Add(1)
		time.Sleep(10 * time.Millisecond)
		return false
	}
	if !assert.NoError(c, err) {
		return true
	}
	if random.IntN(10) == 0 {
		time.Sleep(time.Duration(random.IntN(500)) * time.Microsecond)
		cancel()
	}
	result := <-pending
	if ctx.Err() != nil && errors.Is(result.Err, context.Canceled) {
		c.cancelled.Add(1)
		return false
	}
	c.answered.Add(1)
	if assert.NoError(c, result.Err) {
		assert.True(c, isRotated(result.Outputs, number, n.layers, n.addend), "request %d to %s", number, n.name())
	}
	return true
}

// serve gets so many answers for 64 callers.
// Callers get leave to ask as networks are replaced, so the two overlap throughout.
func (c *churn) serve(answers int) {
	leave := make(chan struct{}, answersPerChange)
	var callers sync.WaitGroup
	for caller := range 64 {
		callers.Go(func() {
			random := rand.New(rand.NewPCG(uint64(caller), uint64(answers)))
			for range leave {
				for !c.ask(random) {
				}
			}
		})
	}
	for range answers / answersPerChange {
		for range answersPerChange {
			leave <- struct{}{}
		}
		c.replace()
	}
	close(leave)
	callers.Wait()
}

func memoryInUse(t *testing.T) (heap, resident int) {
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	statm, err := os.ReadFile("/proc/self/statm")
	require.NoError(t, err)
	_, err = fmt.Sscan(string(statm), new(int), &resident)
	require.NoError(t, err)
	return int(stats.HeapAlloc), resident * os.Getpagesize()
}

func TestRequestsWhileNetworksComeAndGo(t *testing.T) {
	cores := allowedCores(t)
	devices := []Device{{cores[:1], 9 * layerBytes}, {cores[len(cores)-1:], 9 * layerBytes}, {nil, 9 * layerBytes}}
	c := &churn{T: t, m: start(t, Config{Devices: devices, Queue: 16})}
	for range c.tenants {
		c.replace()
	}
	c.serve(2000)
	heapBefore, residentBefore := memoryInUse(t)
	c.serve(10000)
	heap, resident := memoryInUse(t)
	t.Logf("%d networks; %d answered, %d refused, %d cancelled; heap %d to %d KiB, resident %d to %d KiB", c.added,
		c.answered.Load(), c.refused.Load(), c.cancelled.Load(),
		heapBefore>>10, heap>>10, residentBefore>>10, resident>>10)

	assert.EqualValues(t, 12000, c.answered.Load())
	assert.Equal(t, c.requests.Load(), c.answered.Load()+c.refused.Load()+c.cancelled.Load())
	assert.Positive(t, c.refused.Load())
	// The requests' tensors were 20 MiB, and the networks' weights 160 MiB.
	assert.Less(t, heap-heapBefore, 512<<10)
	assert.Less(t, resident-residentBefore, 32<<20)
	for i := range c.tenants {
		require.NoError(t, c.m.Remove(c.tenants[i].Load().name()))
	}
	assert.Zero(t, c.m.waiting)
	for _, d := range c.m.devices {
		assert.Zero(t, d.used)
	}
}
