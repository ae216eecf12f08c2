package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// A job is in one place at a time: its network's queue, a device, or the hand-over before a part. A hand-over holds one
// job, and a part waits until the one after it is empty. So a slow part holds work back in the queue, which is bounded.

// job is a request that has been accepted.
type job struct {
	rank
	ctx          context.Context
	network      *network
	tensors      []*tensor.Tensor // those that its remaining parts read
	result       chan Result
	stopWatching func() bool
}

type rank struct {
	priority int
	arrival  uint64
}

func (r rank) compare(other rank) int {
	return cmp.Or(cmp.Compare(r.priority, other.priority), cmp.Compare(r.arrival, other.arrival))
}

func (n *network) placeInQueue(r rank) (at int, isThere bool) {
	return slices.BinarySearchFunc(n.queue, r, (*job).compare)
}

// enqueue needs the lock.
func (m *Manager) enqueue(j *job) {
	n := j.network
	at, _ := n.placeInQueue(j.rank)
	n.queue = slices.Insert(n.queue, at, j)
	m.waiting++
	n.accepted.Add(1)
	j.stopWatching = context.AfterFunc(j.ctx, func() { m.withdraw(j) })
	for _, p := range n.parts {
		if p.previous == nil {
			p.device.wake.Signal()
		}
	}
}

// withdraw ends a job whose context has ended, unless a device has it. The device then sees to it.
func (m *Manager) withdraw(j *job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := j.network
	if at, isQueued := n.placeInQueue(j.rank); isQueued {
		n.queue = slices.Delete(n.queue, at, at+1)
		m.waiting--
	} else if at := slices.IndexFunc(n.parts, func(p *part) bool { return p.handed == j }); at >= 0 {
		n.parts[at].takeHanded()
	} else {
		return
	}
	j.finish(nil, j.ctx.Err())
}

func (j *job) finish(outputs []*tensor.Tensor, err error) {
	j.stopWatching()
	j.result <- resultOf(outputs, err)
	j.network.accepted.Done()
}

func (p *part) takeHanded() *job {
	j := p.handed
	p.handed = nil
	p.previous.device.wake.Signal()
	return j
}

// first returns the job that a part would run next, if there is one.
func (p *part) first() *job {
	if p.previous == nil && len(p.network.queue) > 0 {
		return p.network.queue[0]
	}
	return p.handed
}

// urgency is the best rank among a part's job and those that it holds up.
func (p *part) urgency() rank {
	best := p.first().rank
	for before := p.previous; before != nil; before = before.previous {
		for _, j := range []*job{before.running, before.first()} {
			if j != nil && j.compare(best) < 0 {
				best = j.rank
			}
		}
	}
	return best
}

// mostUrgent returns the part that a device should run, or nil if none is ready.
func (d *device) mostUrgent() (best *part) {
	for _, p := range d.parts {
		isReady := p.first() != nil && (p.next == nil || p.next.handed == nil)
		if isReady && (best == nil || p.urgency().compare(best.urgency()) < 0) {
			best = p
		}
	}
	return best
}

// serve is a device's thread.
func (m *Manager) serve(d *device) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for !m.stopped {
		p := d.mostUrgent()
		if p == nil {
			d.wake.Wait()
			continue
		}
		j := m.take(p)
		p.running = j
		m.mu.Unlock()
		tensors, err := p.run(j)
		m.mu.Lock()
		p.running = nil
		if err == nil && p.next != nil {
			err = j.ctx.Err() // withdraw may have come and gone
		}
		if err != nil || p.next == nil {
			j.finish(tensors, err)
			continue
		}
		j.tensors, p.next.handed = tensors, j
		p.next.device.wake.Signal()
	}
}

func (m *Manager) take(p *part) *job {
	if p.previous != nil {
		return p.takeHanded()
	}
	n := p.network
	j := n.queue[0]
	n.queue[0], n.queue = nil, n.queue[1:]
	m.waiting--
	return j
}

// run returns the tensors that the next part is handed, or the network's outputs.
func (p *part) run(j *job) ([]*tensor.Tensor, error) {
	if recorder := p.device.trace; recorder != nil {
		defer func(start int64) {
			details := map[string]any{"request": j.arrival, "priority": j.priority}
			recorder.Add(0, "request", p.label, start, trace.Now(), details)
		}(trace.Now())
	}
	outputs, err := p.session.Run(j.ctx, pick(j.tensors, p.reads))
	if err != nil {
		return nil, fmt.Errorf("network %q: %w", p.network.name, err)
	}
	return pick(slices.Concat(j.tensors, outputs), p.passes), nil
}

func pick(tensors []*tensor.Tensor, places []int) []*tensor.Tensor {
	picked := make([]*tensor.Tensor, len(places))
	for i, at := range places {
		picked[i] = tensors[at]
	}
	return picked
}
