package passes

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/internal/room"
)

// Config is what passes may use, and how the driver runs them.
type Config struct {
	// Folder should be the one that the model was imported with. Nil makes a new one.
	Folder  graph.Folder
	Decider *decide.Decider

	// Hurry verifies the graph only after the last pass, for a plan that a run is waiting for.
	Hurry bool

	// After names the last pass that the graph has been through, if any.
	After string
	// Skip names optional passes to leave out.
	Skip []string
	// Observe, if set, is called after each pass that ran. An error from it stops the compilation.
	Observe func(Report) error
}

// Report tells an observer about a pass that has just run.
type Report struct {
	Pass     string
	Function *runtime.Func // the pass's code
	Start    time.Time
	Duration time.Duration
	Graph    *graph.Graph // verified; the next pass changes it
}

// Optimize runs the passes on g, which it changes in place. After an error g is of no use.
func Optimize(ctx context.Context, g *graph.Graph, c Config) error {
	for _, name := range c.Skip {
		if !slices.Contains(Optional(), name) {
			return fmt.Errorf("cannot skip pass %q: the optional passes are %s", name, strings.Join(Optional(), ", "))
		}
	}
	if c.Folder == nil {
		c.Folder = interp.NewFolder()
	}
	if err := c.verify(g); err != nil {
		return fmt.Errorf("before any pass: %w", err)
	}
	done := 1 + slices.IndexFunc(passes, func(p pass) bool { return p.name == c.After })
	for _, p := range passes[done:] {
		if slices.Contains(c.Skip, p.name) {
			continue
		}
		if err := p.apply(ctx, &c, g); err != nil {
			return fmt.Errorf("pass %s: %w", p.name, err)
		}
	}
	if c.Hurry {
		return g.Verify()
	}
	return nil
}

func (c *Config) verify(g *graph.Graph) error {
	if c.Hurry {
		return nil
	}
	return g.Verify()
}

func (p pass) apply(ctx context.Context, c *Config, g *graph.Graph) error {
	defer func() {
		switch bug := recover().(type) {
		case nil:
		case room.Shortage:
			panic(bug)
		default:
			panic(fmt.Sprintf("pass %s: %v", p.name, bug))
		}
	}()
	start := time.Now()
	if err := g.Walk(func(body *graph.Graph) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return p.run(c, body)
	}); err != nil {
		return err
	}
	duration := time.Since(start)
	if err := c.verify(g); err != nil {
		return fmt.Errorf("left a broken graph: %w", err)
	}
	if c.Observe == nil {
		return nil
	}
	return c.Observe(Report{p.name, runtime.FuncForPC(reflect.ValueOf(p.run).Pointer()), start, duration, g})
}
