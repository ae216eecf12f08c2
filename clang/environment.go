package clang

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/training"
)

// compileLimit ends an episode in which a poor policy has inlined so much that clang crawls.
const compileLimit = 5 * time.Minute

// An environment is clang with one or more corpora, each the modules of one program.
type environment struct {
	programs []*program
	modules  map[string]module
	list     []training.Module
}

type module struct {
	*program
	name string // within the corpus
}

// A program is a corpus, and what clang's own heuristic makes of it.
type program struct {
	*corpus
	mutex     sync.Mutex
	own       sync.Map              // baselines by module; they outlast a survey that is cancelled
	baselines map[string]objectSize // nil until an episode needs them
	copies    map[string]int        // see copiesAmong
	meanSize  float64               // of what its modules add to it
}

// NewEnvironment makes the corpora in dirs an environment whose objective is size. The compiler, if not
// empty, stands in for the clang that made them.
func NewEnvironment(ctx context.Context, dirs []string, compiler string) (training.Environment, error) {
	if len(dirs) == 0 {
		return nil, errors.New("no corpus was given")
	}
	e := &environment{modules: map[string]module{}}
	for _, dir := range dirs {
		c, err := openCorpus(ctx, dir, compiler)
		if err != nil {
			return nil, err
		}
		// A policy for one program need not do well on others, so as one family it is all trained on.
		p, folder, family := &program{corpus: c}, "", "program"
		if len(dirs) > 1 {
			folder = filepath.Base(filepath.Clean(dir))
			family = folder
		}
		e.programs = append(e.programs, p)
		for _, name := range c.Modules {
			full := filepath.Join(folder, name)
			e.modules[full], e.list = module{p, name}, append(e.list, training.Module{Name: full, Family: family})
		}
	}
	if t := e.programs[0].tool; t.MisplacesDefault {
		slog.Warn(fmt.Sprintf("%s cannot send %s beside the heuristic's choice, so that feature reads 0; "+
			"clang 21 and later can", t.Version, displaced))
	}
	return e, nil
}

func (e *environment) Describe() training.Description {
	return training.Description{
		Compiler: e.programs[0].tool.Version, Objective: "size",
		Schemas: Schemas(), Modules: e.list, Parts: true, Kin: calleeFeatures, Focus: "nnc_is_named",
	}
}

func (e *environment) compile(ctx context.Context, name, record string, a advisor.Advisor) ([]byte, error) {
	m, ok := e.modules[name]
	if !ok {
		return nil, fmt.Errorf("the corpus has no module %q", name)
	}
	own, err := m.baseline(ctx, m.name)
	if err != nil {
		return nil, fmt.Errorf("under clang's heuristic: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, compileLimit)
	defer cancel()
	return m.compile(ctx, m.name, &conversation{
		module: name, advisor: a, record: record, facts: own.Functions,
		askDefault: true, misplacesDefault: m.tool.MisplacesDefault,
	})
}

// Run rewards what the module adds to the linked program: an inline function that several modules define
// is shared between them, because the linker keeps one copy. Bytes count alike in all of a program's
// modules, so their mean reward is about the share by which the program shrinks.
func (e *environment) Run(ctx context.Context, name string, a advisor.Advisor) (training.Result, error) {
	object, calls, err := e.compileAndName(ctx, name, a)
	if err != nil {
		return training.Result{}, err
	}
	m := e.modules[name]
	if err := m.survey(ctx); err != nil {
		return training.Result{}, err
	}
	baseline, ok := m.baselines[m.name]
	if !ok {
		return training.Result{}, fmt.Errorf("%s does not compile under clang's heuristic", name)
	}
	saved := baseline.linkedShare(m.copies) - measure(object).linkedShare(m.copies)
	return training.Result{Reward: saved / m.meanSize, Parts: m.parts(functionSizes(object), influences(calls))}, nil
}

func (e *environment) compileAndName(
	ctx context.Context, name string, a advisor.Advisor,
) (object []byte, calls []call, err error) {
	dir, err := os.MkdirTemp("", "nnc-record")
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "record.yaml")
	object, err = e.compile(ctx, name, path, advisor.Func(func(q *advisor.Query) (int, error) {
		choice, err := decide(a, q)
		calls = append(calls, callOf(q, choice))
		return choice, err
	}))
	if err != nil {
		return nil, nil, err
	}
	record, err := os.ReadFile(path)
	nameCalls(calls, string(record))
	return object, calls, err
}

func (p *program) parts(sizes map[string]int, sites map[string][]string) (parts []training.Part) {
	functions := slices.AppendSeq(slices.Collect(maps.Keys(sizes)), maps.Keys(sites))
	slices.Sort(functions)
	for _, function := range slices.Compact(functions) {
		cost := float64(sizes[function]) / float64(max(p.copies[function], 1)) / p.meanSize
		part := training.Part{Name: function, Cost: cost}
		for _, site := range sites[function] {
			part.Sites = append(part.Sites, training.Site{Kind: inlining.Kind, Name: site})
		}
		parts = append(parts, part)
	}
	return parts
}

func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i := range n {
		workers.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, i)
		})
	}
	return workers.Wait()
}

// survey compiles the whole program under the heuristic, once, and keeps the sizes in the user's cache.
func (p *program) survey(ctx context.Context) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.baselines != nil {
		return nil
	}
	// In a random order, the workers of a cluster divide the work between them.
	sizes, order := make([]*baseline, len(p.Modules)), rand.Perm(len(p.Modules))
	err := inParallel(ctx, len(sizes), func(ctx context.Context, turn int) error {
		i := order[turn]
		if size, err := p.baseline(ctx, p.Modules[i]); err == nil {
			sizes[i] = size
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	p.baselines = map[string]objectSize{}
	for i, size := range sizes {
		if size != nil {
			p.baselines[p.Modules[i]] = size.objectSize
		}
	}
	p.copies = copiesAmong(slices.DeleteFunc(sizes, func(b *baseline) bool { return b == nil }))
	total := 1.0
	for _, name := range p.Modules {
		total += p.baselines[name].linkedShare(p.copies)
	}
	p.meanSize = total / float64(len(p.Modules))
	return nil
}

// A baseline describes the object that clang makes on its own.
type baseline struct {
	objectSize
	Functions facts
}

func (p *program) baseline(ctx context.Context, name string) (*baseline, error) {
	if known, isKnown := p.own.Load(name); isKnown {
		return known.(*baseline), nil
	}
	args, inputs, err := p.inputs(name)
	if err != nil {
		return nil, err
	}
	key := fmt.Sprintf(
		"size 3 %q %q %x %x",
		p.tool.Version,
		args,
		sha256.Sum256(inputs.bitcode),
		sha256.Sum256(inputs.index),
	)
	own, err := share(ctx, key, func() (*baseline, error) {
		object, err := p.compile(ctx, name, nil)
		return &baseline{measure(object), factsOf(object)}, err
	})
	if err == nil {
		p.own.Store(name, own)
	}
	return own, err
}

// copiesAmong counts, for each definition, those of all objects that the linker will make one with it.
func copiesAmong(objects []*baseline) map[string]int {
	copies, alike := map[string]int{}, map[uint64]int{}
	for _, object := range objects {
		for symbol := range object.Groups {
			copies[symbol]++
			alike[object.Functions[symbol].Print]++
		}
	}
	for _, object := range objects {
		for symbol, f := range object.Functions {
			if f.Print != 0 {
				copies[symbol] = max(copies[symbol], alike[f.Print], f.Twins)
			}
		}
	}
	return copies
}
