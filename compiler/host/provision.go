package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

// blueprint is a model that has been read, and is not on any device yet.
type blueprint interface {
	signature() signature
	// fit returns the pieces of one copy, each for another of the rooms, which come roomiest first.
	fit(ctx context.Context, rooms []room) ([]piece, error)
	close() error
}

// piece is a part that is not loaded yet.
type piece struct {
	site
	load func(context.Context) (*driver.Session, error)
}

// provision returns a network whose parts are all loaded.
func (m *Manager) provision(
	ctx context.Context, name string, copies int, open func(context.Context) (blueprint, error),
) (_ *network, err error) {
	if copies < 0 || copies > len(m.devices) {
		return nil, fmt.Errorf("cannot put %d copies on separate devices, of which there are %d",
			copies, len(m.devices))
	}
	defer m.trace.Begin("provision", "add "+name)()
	b, err := open(ctx)
	if err != nil {
		return nil, err
	}
	n := &network{name: name, signature: b.signature()}
	pieces, err := m.reserve(ctx, n, b, max(copies, 1))
	for i := 0; err == nil && i < len(pieces); i++ {
		p, start := n.parts[i], trace.Now()
		p.session, err = pieces[i].load(ctx)
		details := map[string]any{"bytes": p.bytes}
		p.device.trace.Add(trace.Compiler, "provision", "load "+p.label, start, trace.Now(), details)
	}
	if err = errors.Join(err, b.close()); err != nil {
		return nil, errors.Join(err, m.retire(n))
	}
	return n, nil
}

// reserve gives a network its parts, and charges their memory to the devices. It returns a piece for each.
func (m *Manager) reserve(ctx context.Context, n *network, b blueprint, copies int) (all []piece, _ error) {
	select {
	case m.placing <- struct{}{}:
		defer func() { <-m.placing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer m.trace.Begin("provision", "place "+n.name)()
	for placed := range copies {
		rooms := m.rooms(n)
		if len(rooms) == 0 {
			return nil, fmt.Errorf("%w: every device holds a part of the first %d of %d copies",
				ErrNoRoom, placed, copies)
		}
		pieces, err := b.fit(ctx, rooms)
		if err != nil {
			return nil, err
		}
		m.attach(n, pieces)
		all = append(all, pieces...)
	}
	return all, nil
}

func (m *Manager) attach(n *network, pieces []piece) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var previous *part
	for i, piece := range pieces {
		p := &part{site: piece.site, network: n, label: n.name, previous: previous}
		if len(pieces) > 1 {
			p.label = fmt.Sprintf("%s, part %d of %d", n.name, i+1, len(pieces))
		}
		if previous != nil {
			previous.next = p
		}
		p.device.used += p.bytes
		n.parts, p.device.parts, previous = append(n.parts, p), append(p.device.parts, p), p
	}
}

// retire waits for the jobs of a network that can get no more, and unloads it.
func (m *Manager) retire(n *network) (err error) {
	n.accepted.Wait()
	for _, p := range n.parts {
		end := p.device.trace.Begin("provision", "unload "+p.label)
		if p.session != nil {
			err = errors.Join(err, p.session.Close())
		}
		end()
		m.mu.Lock()
		p.device.used -= p.bytes
		p.device.parts = slices.DeleteFunc(p.device.parts, func(other *part) bool { return other == p })
		m.mu.Unlock()
	}
	return err
}

// noRoom explains why a network of so many bytes does not fit.
func noRoom(bytes int, rooms []room, reason string) error {
	var free []string
	for _, r := range rooms {
		free = append(free, fmt.Sprintf("%d on device %d", r.bytes, r.index))
	}
	return fmt.Errorf("%w: it needs %d bytes whole, and %s; free are %s",
		ErrNoRoom, bytes, reason, strings.Join(free, ", "))
}
