package clang

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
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
	surveyed  []*objectSize         // kept in case the episode that surveys is cancelled
	baselines map[string]objectSize // nil until an episode needs them
	copies    map[string]int        // how many of its modules define each merged symbol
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
		Schemas: Schemas(), Modules: e.list, Parts: true, Kin: calleeFeatures,
	}
}

func (e *environment) compile(ctx context.Context, name, record string, a advisor.Advisor) ([]byte, error) {
	m, ok := e.modules[name]
	if !ok {
		return nil, fmt.Errorf("the corpus has no module %q", name)
	}
	ctx, cancel := context.WithTimeout(ctx, compileLimit)
	defer cancel()
	return m.compile(ctx, m.name, &conversation{
		module: name, advisor: a, record: record, askDefault: true, misplacesDefault: m.tool.MisplacesDefault,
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
	if p.surveyed == nil {
		p.surveyed = make([]*objectSize, len(p.Modules))
	}
	// In a random order, the workers of a cluster divide the work between them.
	sizes, order := p.surveyed, rand.Perm(len(p.Modules))
	err := inParallel(ctx, len(sizes), func(ctx context.Context, turn int) error {
		i := order[turn]
		if sizes[i] != nil {
			return nil
		}
		if size, err := p.baseline(ctx, p.Modules[i]); err == nil {
			sizes[i] = &size
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	p.baselines, p.copies = map[string]objectSize{}, map[string]int{}
	for i, size := range sizes {
		if size != nil {
			p.baselines[p.Modules[i]] = *size
			for symbol := range size.Groups {
				p.copies[symbol]++
			}
		}
	}
	total := 1.0
	for _, name := range p.Modules {
		total += p.baselines[name].linkedShare(p.copies)
	}
	p.meanSize = total / float64(len(p.Modules))
	return nil
}

func (p *program) baseline(ctx context.Context, name string) (objectSize, error) {
	args, err := p.arguments(name)
	if err != nil {
		return objectSize{}, err
	}
	bitcode, err := os.ReadFile(p.file(name, ".bc"))
	if err != nil {
		return objectSize{}, err
	}
	key := fmt.Sprintf("size 1 %q %q %x", p.tool.Version, args, sha256.Sum256(bitcode))
	return share(ctx, key, func() (objectSize, error) {
		object, err := p.compile(ctx, name, nil)
		return measure(object), err
	})
}

func sizeMetrics(text, code string, a, b objectSize) []training.Metric {
	return []training.Metric{
		{
			Name: text, Unit: "bytes", Summed: true, Decisive: true,
			A: []float64{float64(a.Text)}, B: []float64{float64(b.Text)},
		},
		{Name: code, Unit: "bytes", A: []float64{float64(a.Code)}, B: []float64{float64(b.Code)}, Summed: true},
	}
}

// Measure implements [training.Measurer].
func (e *environment) Measure(ctx context.Context, name string, a, b advisor.Advisor) (training.Measurement, error) {
	var sizes [2]objectSize
	err := inParallel(ctx, 2, func(ctx context.Context, side int) error {
		object, err := e.compile(ctx, name, "", []advisor.Advisor{a, b}[side])
		sizes[side] = measure(object)
		return err
	})
	return training.Measurement{Metrics: sizeMetrics("code_size", "instructions_size", sizes[0], sizes[1])}, err
}

// MeasureCorpus implements [training.CorpusMeasurer]: it links each program, and adds up their sizes.
func (e *environment) MeasureCorpus(ctx context.Context, a, b advisor.Advisor) ([]training.Metric, error) {
	var totals [2]objectSize
	for side, adv := range []advisor.Advisor{a, b} {
		for _, p := range e.programs {
			size, err := e.link(ctx, p, adv)
			if err != nil {
				return nil, fmt.Errorf("linking %s: %w", p.dir, err)
			}
			totals[side].Text += size.Text
			totals[side].Code += size.Code
		}
	}
	return sizeMetrics("linked_size", "linked_instructions_size", totals[0], totals[1]), nil
}

func (e *environment) link(ctx context.Context, p *program, a advisor.Advisor) (objectSize, error) {
	dir, err := os.MkdirTemp("", "nnc-link")
	if err != nil {
		return objectSize{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	var names, objects []string
	for i, m := range e.list {
		if e.modules[m.Name].program == p {
			names, objects = append(names, m.Name), append(objects, fmt.Sprint(i, ".o"))
		}
	}
	err = inParallel(ctx, len(names), func(ctx context.Context, i int) error {
		object, err := e.compile(ctx, names[i], "", a)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, objects[i]), object, 0o666)
	})
	if err != nil {
		return objectSize{}, err
	}
	// A project's tools and tests each define main.
	var diagnostics bytes.Buffer
	args := append([]string{"-r", "-z", "muldefs", "-o", "linked"}, objects...)
	linker := exec.Command(cmp.Or(os.Getenv("LD"), "ld"), args...)
	linker.Dir, linker.Stderr = dir, &diagnostics
	if err := run(ctx, linker, nil); err != nil {
		return objectSize{}, withDiagnostics(err, diagnostics.String())
	}
	linked, err := os.ReadFile(filepath.Join(dir, "linked"))
	return measure(linked), err
}
