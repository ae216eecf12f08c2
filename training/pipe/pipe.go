// Package pipe makes a training environment of any program that speaks the pipe protocol: lines of JSON on its
// standard input and output, as docs/reference/pipe.md describes them.
package pipe

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/internal/stats"
	"github.com/nnc/nnc/training"
)

// DefaultTimeout is how long a program may take over a line, unless the options say otherwise.
const DefaultTimeout = time.Minute

const (
	// A heuristic's cost that comes out the same this often is taken to be exact. A noisy one is an average of more.
	runsIfExact = 3
	runsIfNoisy = 12
	// Only a program that asks in an endless loop comes near this.
	mostQuestions = 1 << 20
)

// Options are the settings of [Open].
type Options struct {
	Timeout time.Duration // for each line that the program owes; 0 for DefaultTimeout
}

// An Environment keeps a copy of the program running for each episode that is under way at once. A copy that hangs,
// dies or breaks the protocol fails its episode and is replaced.
type Environment struct {
	command     string
	timeout     time.Duration
	greeting    []byte
	description training.Description
	baselines   map[string]*baseline // by module

	mutex sync.Mutex
	idle  []*process
}

// A baseline holds the heuristic's costs on a module.
type baseline struct {
	sync.Mutex
	costs []float64
}

// Open gives a command line to /bin/sh, and reads the program's greeting. Its standard error is this process's.
// The caller closes the environment.
func Open(ctx context.Context, command string, options Options) (*Environment, error) {
	e := &Environment{
		command: command, timeout: cmp.Or(options.Timeout, DefaultTimeout), baselines: map[string]*baseline{},
	}
	p, err := e.launch(ctx, func(line []byte) (err error) {
		e.greeting = line
		e.description, err = readGreeting(line)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("starting %#q: %w", command, err)
	}
	for _, module := range e.description.Modules {
		e.baselines[module.Name] = &baseline{}
	}
	e.idle = []*process{p}
	return e, nil
}

func (e *Environment) launch(ctx context.Context, greeted func(line []byte) error) (*process, error) {
	p, err := start(e.command, e.timeout)
	if err != nil {
		return nil, err
	}
	defer p.watch(ctx)()
	line, err := p.receive()
	if err == nil {
		if err = greeted(line); err != nil {
			err = p.nonsense(err)
		}
	}
	if err := cmp.Or(ctx.Err(), err); err != nil {
		p.stop(0)
		return nil, err
	}
	return p, nil
}

// Describe implements [training.Environment].
func (e *Environment) Describe() training.Description { return e.description }

// Close ends the programs. No episode may be running.
func (e *Environment) Close() error {
	var stopping sync.WaitGroup
	for _, p := range e.idle {
		stopping.Go(func() { p.stop(grace) })
	}
	stopping.Wait()
	e.idle = nil
	return nil
}

// Run implements [training.Environment].
func (e *Environment) Run(ctx context.Context, module string, a advisor.Advisor) (training.Result, error) {
	played, err := e.play(ctx, module, a)
	if err != nil || !played.departed {
		return training.Result{}, err
	}
	heuristic, err := e.heuristicCost(ctx, module)
	if err != nil {
		return training.Result{}, fmt.Errorf("under the heuristic, %w", err)
	}
	return training.Result{Reward: math.Log(heuristic / played.cost)}, nil
}

// heuristicCost keeps the samples that it has if one fails, so that the failure costs a single episode.
func (e *Environment) heuristicCost(ctx context.Context, module string) (float64, error) {
	b := e.baselines[module]
	b.Lock()
	defer b.Unlock()
	for len(b.costs) < runsIfNoisy {
		if len(b.costs) == runsIfExact && stats.IsConstant(b.costs) {
			return b.costs[0], nil
		}
		played, err := e.play(ctx, module, advisor.Default())
		if err != nil {
			return 0, err
		}
		b.costs = append(b.costs, played.cost)
	}
	return stat.GeometricMean(b.costs, nil), nil
}

// Measure implements [training.Measurer], with the program's own costs as the metric "cost". A run that fails is
// tried once more, so that one mishap does not lose the module.
func (e *Environment) Measure(ctx context.Context, module string, a, b advisor.Advisor) (training.Measurement, error) {
	costs, _, err := stats.Alternate(len(e.description.Modules), func(side int) (float64, error) {
		contender := []advisor.Advisor{a, b}[side]
		played, err := e.play(ctx, module, contender)
		if err != nil && ctx.Err() == nil {
			slog.Warn("an episode failed, and is run again", "module", module, "error", err)
			played, err = e.play(ctx, module, contender)
		}
		return played.cost, err
	})
	if err != nil {
		return training.Measurement{}, err
	}
	cost := training.Metric{Name: "cost", A: costs[0], B: costs[1], Decisive: true}
	return training.Measurement{Metrics: []training.Metric{cost}}, nil
}

// take returns a program that waits for an episode.
func (e *Environment) take(ctx context.Context) (*process, error) {
	for p := e.takeIdle(); p != nil; p = e.takeIdle() {
		if !p.hasOutput() {
			return p, nil
		}
		// Its line would be taken for the next episode's.
		_, err := p.receive()
		slog.Warn("a program is replaced", "error", cmp.Or(err, p.nonsense(errors.New("its episode was over"))))
		p.stop(0)
	}
	return e.launch(ctx, func(line []byte) error {
		if !bytes.Equal(line, e.greeting) {
			return fmt.Errorf("its first copy's greeting was %s", quote(e.greeting))
		}
		return nil
	})
}

func (e *Environment) takeIdle() (p *process) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if last := len(e.idle) - 1; last >= 0 {
		p, e.idle = e.idle[last], e.idle[:last]
	}
	return p
}

// An episode is what a program made of one module.
type episode struct {
	cost     float64
	departed bool // some answer was not the default
	isOver   bool // the program ended it, and is ready for another
}

func (e *Environment) play(ctx context.Context, module string, a advisor.Advisor) (episode, error) {
	if e.baselines[module] == nil {
		return episode{}, fmt.Errorf("the program has no module %q", module)
	}
	p, err := e.take(ctx)
	if err != nil {
		return episode{}, err
	}
	release := p.watch(ctx)
	played, err := e.converse(p, module, a)
	if !release() || !played.isOver {
		p.stop(0)
		return episode{}, cmp.Or(ctx.Err(), err)
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.idle = append(e.idle, p)
	return played, err
}

func (e *Environment) converse(p *process, module string, a advisor.Advisor) (played episode, _ error) {
	if err := p.send("run", module); err != nil {
		return played, err
	}
	asked := siteNames{}
	for len(asked) < mostQuestions {
		line, err := p.receive()
		if err != nil {
			return played, err
		}
		m, err := readMessage(line)
		switch {
		case err != nil:
			return played, p.nonsense(err)
		case m.Error != nil:
			return episode{isOver: true}, fmt.Errorf("the program said %s", quote(line))
		case m.Cost != nil:
			return episode{*m.Cost, played.departed, true}, nil
		}
		m.Site = asked.distinct(*m.Ask, m.Site)
		q, err := m.query(e.description.Schemas, module)
		if err != nil {
			return played, p.nonsense(err)
		}
		advice, err := a.Advise(q)
		if err != nil {
			return played, err
		}
		advice.Report(advisor.Applied)
		played.departed = played.departed || advice.Choice() != q.Default
		if err := p.send("choice", advice.Choice()); err != nil {
			return played, err
		}
	}
	return played, p.nonsense(fmt.Errorf("an episode may ask at most %d questions", mostQuestions))
}

// siteNames counts the uses of each name in an episode.
type siteNames map[training.Site]int

// distinct numbers a name that comes again, since advisors give a site one answer, and each question needs its own.
func (s siteNames) distinct(kind, name string) string {
	site := training.Site{Kind: kind, Name: name}
	if s[site]++; s[site] > 1 {
		return s.distinct(kind, fmt.Sprintf("%s#%d", name, s[site]))
	}
	return name
}
