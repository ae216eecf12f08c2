// Package decide puts the compiler's decisions to the advisor. For each it declares the features and the
// heuristic. Callers offer only legal options, so every answer gives a correct program.
package decide

import (
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/features"
)

// Config describes one compilation.
type Config struct {
	Advisor   advisor.Advisor // nil follows the heuristics
	Model     string          // the context in logs and replay files
	Target    *target.Target
	Threads   int
	Objective Objective
	Compiler  string   // the C compiler's name or version line
	Traits    []string // see TraitsOf

	// Goal, if not 0, is the working memory that the plan is to stay within, at the least cost in latency.
	Goal int
	// FastestCycles is what the heuristics for speed expect of the same graph. A plan for the least memory needs it.
	FastestCycles float64
	// LeastItems is the smallest part of a batch with which such a plan can keep to its allowance of latency.
	LeastItems int

	// SkipKernels leaves the program's calls without kernels, for a plan that is only to be weighed.
	SkipKernels bool

	// ShareKernels makes a plan whose kernels do not depend on the input shapes, so that the next shape needs no
	// C compiler. That leaves nothing to choose, so the advisor is not asked.
	ShareKernels bool
	// Packings, if not nil, makes every later plan pack weights as the first did.
	Packings *Packings
}

// SavesMemory reports whether the plan is arranged for its working memory, and not for the caches.
func (c *Config) SavesMemory() bool { return c.Goal > 0 || c.Aim().PlannedDelay > 0 }

// Aim returns the objective's row, as it is for the target.
func (c *Config) Aim() *Aim {
	if c.Target != nil && c.Target.Device != nil {
		return c.Objective.Aim().onDevice()
	}
	return c.Objective.Aim()
}

// Decider takes the decisions of one compilation, one at a time.
type Decider struct {
	Config
	aim       *Aim
	machine   features.Values
	query     advisor.Query
	asked     map[string]int
	decisions []Decision
}

// Decision records a choice.
type Decision struct {
	Kind, Site      string
	Choice, Default string // the options' names
	Index           int    // of the choice
}

// ID is unique within a compilation.
func (d Decision) ID() string { return d.Kind + ":" + d.Site }

// New returns a decider for one compilation.
func New(config Config) *Decider {
	if config.Advisor == nil {
		config.Advisor = advisor.Default()
	}
	if config.Threads < 1 || config.Target.HasNoThreads {
		config.Threads = 1
	}
	machine := machineFeatures.Measure(nil, &config)
	return &Decider{Config: config, aim: config.Aim(), machine: machine, asked: map[string]int{}}
}

// Decisions returns the decisions taken so far, in order.
func (d *Decider) Decisions() []Decision { return d.decisions }

// Schemas lists the kinds of decision.
func Schemas() []*features.Schema {
	return []*features.Schema{inliningSchema, fusionSchema, scheduleSchema, bandSchema, layoutSchema, precisionSchema}
}

// Unbounded lists the features that do not limit where release mode follows a policy. The sizes of caches reach a
// policy through the estimates and cache_fill. The others count layers besides the site's own, and a deeper
// model has the same kinds of site.
func Unbounded() []string {
	return []string{
		"l1_bytes", "l2_bytes", "working_set",
		"model_layers", "alike_layers", "alike_left", "alike_producers", "same_calls", "variants", "kernel_users",
	}
}

var machineFeatures = features.Table[*Config]{
	features.Int("vector_lanes", "float32 elements in a vector", func(c *Config) int { return c.Target.Lanes }),
	features.Int("vector_registers", "vector registers", func(c *Config) int { return c.Target.Registers }),
	features.Int("l1_bytes", "first-level data cache of a core", func(c *Config) int { return c.Target.L1 }),
	features.Int("l2_bytes", "second-level cache of a core", func(c *Config) int { return c.Target.L2 }),
	features.Int("threads", "threads that the model may use", func(c *Config) int { return c.Threads }),
	features.Bool("compiler_is_clang", "the C compiler is clang",
		func(c *Config) bool { return strings.Contains(c.Compiler, "clang") }),
	features.Bool("objective_is_size", "the objective is size",
		func(c *Config) bool { return c.Objective.Aim().Cost == ShippedBytes }),
}

const layersMeaning = "products, convolutions and pools in the model, with which its code grows"

func withMachine(site []features.Feature) []features.Feature {
	return slices.Concat(site, machineFeatures.Features())
}

// begin starts a query about a site. Nodes need not have unique names, so a repeated one is numbered.
func begin[T any](d *Decider, schema *features.Schema, name string, table features.Table[T], site T) *advisor.Query {
	q := &d.query
	q.Schema, q.Context, q.Site, q.Traits = schema, d.Model, name, d.Traits
	q.Options, q.Names = q.Options[:0], q.Names[:0]
	if d.ShareKernels { // nobody reads the query, and a run is waiting
		return q
	}
	for repeats := d.asked[schema.Kind+":"+name]; d.asked[schema.Kind+":"+q.Site] > 0; {
		repeats++
		d.asked[schema.Kind+":"+name] = repeats
		q.Site = name + "#" + strconv.Itoa(repeats)
	}
	d.asked[schema.Kind+":"+q.Site] = 1
	q.Shared = append(table.Measure(q.Shared, site), d.machine...)
	return q
}

// ask puts the query to the advisor. All options are legal and callers take the one chosen, so the
// outcome is known here.
func (d *Decider) ask(heuristic int) (Decision, error) {
	q := &d.query
	if q.Default = heuristic; d.ShareKernels {
		name := q.Choices()[heuristic]
		return Decision{q.Schema.Kind, q.Site, name, name, heuristic}, nil
	}
	advice, err := d.Advisor.Advise(q)
	if err != nil {
		return Decision{}, err
	}
	names := q.Choices()
	decision := Decision{q.Schema.Kind, q.Site, names[advice.Choice()], names[heuristic], advice.Choice()}
	advice.Report(advisor.Applied)
	d.decisions = append(d.decisions, decision)
	return decision, nil
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
