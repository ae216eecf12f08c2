package env

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/internal/front/caffe"
	"github.com/nnc/nnc/compiler/internal/front/caffe2"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/tflite"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/training"
)

// Models stay imported between episodes until their weights add up to this. Importing is little beside a timing, but
// takes many times as long as an episode that only plans.
const (
	keptWhenTiming   = 384 << 20
	keptWhenPlanning = 3 << 30
	// With its garbage, the process takes over three times what it keeps, and it should leave half of the machine.
	memoryOverKept = 7
)

// IsModel reports whether a path, by its name and its neighbours, is a whole model: an ONNX or TFLite file, a Caffe
// prototxt or a Caffe2 predict net with its weights beside it, or a Caffe2 folder. Of the two forms of a predict net,
// the binary one counts.
func IsModel(path string) bool {
	return strings.EqualFold(filepath.Ext(path), ".onnx") || tflite.IsModel(path) ||
		caffe.IsWhole(path) || caffe2.IsWhole(path)
}

// A model is an imported module with the heuristic's program for it.
type model struct {
	name string
	*machine
	*driver.Planner
	whole      *driver.Whole
	heuristic  *driver.Lowered
	*planned             // if latency is read from the plan
	budgeted   *budgeted // if episodes choose its precision, in place of all the above
	footprints sync.Map  // on a microcontroller, by program

	opening sync.Mutex
	isOpen  bool
	users   int // guarded by the cache, as is bytes
	bytes   int
}

type modelCache struct {
	room   int // bytes
	mutex  sync.Mutex
	recent []*model // the latest last
}

func (c *modelCache) take(name string) *model {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	m := &model{name: name}
	if at := slices.IndexFunc(c.recent, func(m *model) bool { return m.name == name }); at >= 0 {
		m = c.recent[at]
		c.recent = slices.Delete(c.recent, at, at+1)
	}
	m.users++
	c.recent = append(c.recent, m)
	return m
}

func (c *modelCache) release(m *model) error {
	c.mutex.Lock()
	if m.users--; m.users == 0 && m.isOpen && m.budgeted != nil {
		const copies = 3 // the float weights, their packed form, and the rounded ones
		m.bytes = 1<<20 + copies*m.budgeted.study.WeightBytes(nil)
	} else if m.users == 0 && m.isOpen && m.bytes == 0 {
		const bytesOfACall = 64 << 10 // in the surveys that a sketcher keeps
		m.bytes = 1<<20 + weightBytes(m.whole.Graph) + bytesOfACall*len(m.heuristic.Calls())
	}
	c.mutex.Unlock()
	return c.shrink(c.room)
}

func weightBytes(g *graph.Graph) (bytes int) {
	_ = g.Walk(func(body *graph.Graph) error {
		for _, n := range body.Nodes {
			if _, isConstant := n.Op.(graph.Constant); isConstant {
				bytes += len(n.Output().Constant().Data)
			}
		}
		return nil
	})
	return bytes
}

// shrink closes the idle models that do not fit in room, the least recently used first.
func (c *modelCache) shrink(room int) (err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for at := len(c.recent) - 1; at >= 0; at-- {
		m, isLatest := c.recent[at], at == len(c.recent)-1 && room > 0
		if room -= m.bytes; room > 0 || isLatest || m.users > 0 {
			continue
		}
		if c.recent = slices.Delete(c.recent, at, at+1); m.Planner != nil {
			err = errors.Join(err, m.Close())
		} else if m.budgeted != nil {
			err = errors.Join(err, m.budgeted.trials.Close())
		}
	}
	return err
}

// acquire returns a model, which the caller releases.
func (e *Environment) acquire(ctx context.Context, name string) (*model, error) {
	m := e.models.take(name)
	m.opening.Lock()
	defer m.opening.Unlock()
	if !m.isOpen {
		if err := e.open(ctx, m); err != nil {
			return nil, errors.Join(err, e.models.release(m))
		}
		m.isOpen = true
	}
	return m, nil
}

func (e *Environment) open(ctx context.Context, m *model) (err error) {
	at := slices.IndexFunc(e.description.Modules, func(module training.Module) bool { return module.Name == m.name })
	if at < 0 {
		return fmt.Errorf("%s is not in the corpus", m.name)
	}
	m.machine = e.machineFor(m.name)
	if e.options.MaxError > 0 {
		m.budgeted, err = e.openBudgeted(ctx, m)
		return err
	}
	if err := e.importModel(ctx, m, e.options.Threads[at%len(e.options.Threads)]); err != nil {
		return err
	}
	if e.plans() {
		if m.planned, err = openPlanned(ctx, m); err != nil {
			return err
		}
	}
	m.heuristic, err = e.lowerEpisode(ctx, m, m.Objective, nil)
	return err
}

func (e *Environment) importModel(ctx context.Context, m *model, threads int) error {
	e.cores.RLock()
	defer e.cores.RUnlock()
	c, err := driver.NewCompiler(e.config(m.targetName, threads))
	if err != nil {
		return err
	}
	if m.Planner == nil {
		if m.Planner, err = c.NewPlanner(driver.SourceWith(m.name, e.options.Weights)); err != nil {
			return err
		}
	}
	shapes, err := e.shapesFor(m.Inputs)
	if err == nil {
		m.whole, err = m.ImportWhole(ctx, shapes)
	}
	return err
}

func copyOf(given *compiler.Tensor) (*tensor.Tensor, error) {
	dtype, known := tensor.ParseDType(string(given.DType()))
	if !known {
		return nil, errors.New("a tensor has no type")
	}
	t := tensor.New(dtype, given.Shape())
	copy(t.Data, given.Bytes())
	return t, nil
}

func (e *Environment) shapesFor(inputs []frontend.Port) (driver.Shapes, error) {
	given := e.options.Shapes
	shapes := driver.Shapes{
		Inputs: maps.Clone(given.Inputs), Dims: maps.Clone(given.Dims), Values: map[string]*tensor.Tensor{},
	}
	for name, value := range given.Values {
		var err error
		if shapes.Values[name], err = copyOf(value); err != nil {
			return shapes, fmt.Errorf("input %q: %w", name, err)
		}
	}
	if len(e.description.Modules) == 1 {
		return shapes, nil
	}
	ports, dims := map[string]bool{}, map[string]bool{}
	for _, port := range inputs {
		ports[port.Name] = true
		for _, dim := range port.Dims {
			dims[dim.Name] = true
		}
	}
	maps.DeleteFunc(shapes.Inputs, func(name string, _ []int) bool { return !ports[name] })
	maps.DeleteFunc(shapes.Values, func(name string, _ *tensor.Tensor) bool { return !ports[name] })
	maps.DeleteFunc(shapes.Dims, func(name string, _ int) bool { return !dims[name] })
	return shapes, nil
}

func (e *Environment) lower(
	ctx context.Context, m *model, objective decide.Objective, a advisor.Advisor,
) (*driver.Lowered, error) {
	config := m.Config
	config.Objective, config.Advisor = objective, a
	return e.lowerWith(ctx, m, config)
}

func (e *Environment) lowerWith(ctx context.Context, m *model, config driver.Config) (*driver.Lowered, error) {
	e.cores.RLock()
	defer e.cores.RUnlock()
	if config.Advisor != nil {
		config.Advisor = yielding{config.Advisor, &e.cores}
	}
	c, err := driver.NewCompiler(config)
	if err != nil {
		return nil, err
	}
	lowering := m.whole.Lowering
	lowering.Graph = lowering.Graph.Clone()
	return c.Lower(ctx, lowering)
}

// yielding lets go of the cores while an advisor decides, since that may wait for another episode to be timed.
type yielding struct {
	advisor.Advisor
	cores *sync.RWMutex
}

func (y yielding) Advise(q *advisor.Query) (*advisor.Advice, error) {
	y.cores.RUnlock()
	defer y.cores.RLock()
	return y.Advisor.Advise(q)
}
