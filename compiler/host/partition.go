package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

// partitioner is the blueprint of a model file. It measures a piece by lowering it, since schedules decide how large
// its packed weights and its arena are, and then loads the very program that it measured.
type partitioner struct {
	*layers
	planner   *driver.Planner
	whole     *driver.Whole
	config    driver.Config
	compilers map[*device]*driver.Compiler
	measured  map[span]*measurement
}

// span is the layers between two cuts, compiled for so many threads.
type span struct{ from, to, threads int }

type measurement struct {
	lowered       *driver.Lowered
	bytes         int
	reads, passes []int
}

// newPartitioner takes over the planner.
func newPartitioner(
	ctx context.Context, planner *driver.Planner, config driver.Config, shapes driver.Shapes,
) (blueprint, error) {
	whole, err := planner.ImportWhole(ctx, shapes)
	if err == nil && whole.Graph.StateBytes() > 0 {
		err = errors.New("it keeps state between runs, which requests that overlap cannot share; use compiler.Load")
	}
	if err != nil {
		return nil, errors.Join(err, planner.Close())
	}
	return &partitioner{
		newLayers(whole.Graph), planner, whole, config, map[*device]*driver.Compiler{}, map[span]*measurement{},
	}, nil
}

func (p *partitioner) signature() signature {
	s := signature{values: p.whole.Values}
	for _, v := range p.Inputs {
		s.inputs = append(s.inputs, frontend.PortOf(v.Name, v.Fix()))
	}
	for i, v := range p.Outputs {
		s.outputs = append(s.outputs, frontend.PortOf(p.OutputNames[i], v.Fix()))
	}
	return s
}

func (p *partitioner) close() error { return p.planner.Close() }

func (p *partitioner) measure(ctx context.Context, from, to int, d *device) (*measurement, error) {
	c := p.compilers[d]
	if c == nil {
		var err error
		if c, err = driver.NewCompiler(configFor(p.config, d)); err != nil {
			return nil, err
		}
		if !c.Machine.RunsHere() {
			return nil, fmt.Errorf("this processor cannot run code for the target %q", c.Target)
		}
		p.compilers[d] = c
	}
	key := span{from, to, c.Threads}
	if p.measured[key] == nil {
		m, err := p.lower(ctx, c, from, to)
		if err != nil {
			return nil, err
		}
		p.measured[key] = m
	}
	return p.measured[key], nil
}

func (p *partitioner) lower(ctx context.Context, c *driver.Compiler, from, to int) (_ *measurement, err error) {
	m, lowering := new(measurement), p.whole.Lowering
	lowering.Graph, m.reads, m.passes = p.between(from, to)
	if to-from < p.count() {
		lowering.Context = fmt.Sprintf("%s (layers %d to %d)", lowering.Context, from+1, to)
	}
	if m.lowered, err = c.Lower(ctx, lowering); err != nil {
		return nil, err
	}
	m.bytes = c.Footprint(m.lowered.Program) + p.crossingBytes(from) + p.crossingBytes(to)
	return m, nil
}

func (p *partitioner) fit(ctx context.Context, rooms []room) (pieces []piece, err error) {
	search := &cutSearch{layers: p.layers, fits: func(from, to int, r room) bool {
		var m *measurement
		if err == nil {
			m, err = p.measure(ctx, from, to, r.device)
		}
		return err == nil && m.bytes <= r.bytes
	}}
	cuts, used := search.run(rooms)
	if err != nil {
		return nil, err
	}
	if cuts == nil {
		whole, _ := p.measure(ctx, 0, p.count(), rooms[0].device) // the search began with it
		if squeezed, err := p.squeeze(ctx, whole, rooms[0]); !errors.Is(err, driver.ErrTooLarge) {
			return []piece{squeezed}, err
		}
		reason := fmt.Sprintf("cut into parts it has no room from node %q on", p.labels[search.furthest])
		return nil, noRoom(whole.bytes, rooms, reason)
	}
	for i, r := range used {
		m, _ := p.measure(ctx, cuts[i], cuts[i+1], r.device) // the search has measured all that it returns
		pieces = append(pieces, p.pieceOf(m, r.device))
	}
	return pieces, nil
}

func (p *partitioner) pieceOf(m *measurement, d *device) piece {
	return piece{site{d, m.bytes, m.reads, m.passes}, func(ctx context.Context) (*driver.Session, error) {
		return p.compilers[d].LoadProgram(ctx, m.lowered.Program)
	}}
}

// squeeze gives the whole network as much working memory as its weights leave in a room. Other schedules may pack the
// weights larger, so it may take a few attempts.
func (p *partitioner) squeeze(ctx context.Context, m *measurement, r room) (piece, error) {
	const attempts = 3
	for range attempts {
		config := p.compilers[r.device].Config
		if config.MaxRAM = r.bytes - (m.bytes - m.lowered.WorkingBytes()); config.MaxRAM <= 0 {
			break
		}
		c, err := driver.NewCompiler(config)
		if err == nil {
			m, err = p.lower(ctx, c, 0, p.count())
		}
		if err != nil {
			return piece{}, err
		}
		if m.bytes <= r.bytes {
			return p.pieceOf(m, r.device), nil
		}
	}
	return piece{}, driver.ErrTooLarge
}
