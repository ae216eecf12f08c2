// Package training takes a compiler from a heuristic to a measured policy. It knows no compiler:
// each one is an [Environment], which [Collect], [Train], [Compare] and [Tune] all work on.
package training

import (
	"context"
	"errors"
	"fmt"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
)

// An Environment is a compiler with a corpus. Its methods are called from several goroutines at once.
type Environment interface {
	Describe() Description
	// Run compiles a module, asking the advisor in an order that depends on its answers alone, and
	// judges the result. An error costs this episode and no other.
	Run(ctx context.Context, module string, a advisor.Advisor) (Result, error)
}

// A Description says what an environment compiles, and to what end. Policies record it.
type Description struct {
	Compiler       string
	Objective      string // such as "speed" or "size"
	InstructionSet string // or several, with commas; empty if rewards do not depend on it
	Processor      string // likewise; one run never mixes two, and policies do not record it
	Schemas        []*features.Schema
	Modules        []Module
	Credits        bool // results have Credits
	Parts          bool // results have Parts
	// Fast says that an episode takes milliseconds. Training then makes many small updates, and validates after some.
	Fast bool
	// Exact says that nothing is timed, and that a result has no noise. Several modules may then be measured at once.
	Exact bool
	// Kin names shared features that are all equal at sites whose decisions may pay only together, such
	// as the calls of one function. Learning from Parts then also tries changing those sites at once.
	Kin []string
	// Focus names a shared feature that is 0 at routine sites. Learning from Parts seldom tries other choices there.
	Focus string
	// Unbounded names features at whose other values a policy is still on ground that it knows. Release mode leaves
	// a site to the heuristic if any other feature is outside the range that training met.
	Unbounded []string
}

// A Module is one unit of compilation.
type Module struct {
	Name string
	// Family groups modules that are so alike that one says little about how a policy will do on new
	// ones. It may be empty.
	Family string
	// Validation keeps the module out of training, to choose the best policy by. If no module has
	// it, or all do, a fifth of the families are kept out; or with under five families, a fifth of the modules.
	Validation bool
}

// A Result judges one compilation.
type Result struct {
	// Reward is log(the heuristic's cost / this cost), so the heuristic earns exactly 0.
	Reward float64
	// Credits, if the environment can tell, splits the reward by where it was earned. That lets one
	// episode teach about many sites at once. Sites that are in no credit earned 0.
	Credits []Credit
	// Parts does the same for an environment whose sites have no names that last between episodes, but
	// whose output has.
	Parts []Part
}

// A Part is a piece of the output, such as a function. One that an episode lacks costs 0.
type Part struct {
	Name  string  // the same in every episode of the module
	Cost  float64 // in the unit of rewards
	Sites []Site  // those at which another decision might change the cost
}

// A Credit is a reward that the decisions at some sites earned together.
type Credit struct {
	Sites  []Site
	Reward float64
}

// A Site names a query within its module.
type Site struct {
	Kind, Name string
}

// A Measurer is an environment that can compare two advisors by more than their rewards.
type Measurer interface {
	// Measure is called for one module at a time, unless the environment is exact.
	Measure(ctx context.Context, module string, a, b advisor.Advisor) (Measurement, error)
}

// A Change is a part of the output, such as a function, whose cost differs between two advisors.
type Change struct {
	Name string  `json:"name"`
	A    float64 `json:"a"`
	B    float64 `json:"b"`
}

// A CorpusMeasurer is an environment with metrics that exist only for the corpus as a whole, such as
// the size after linking.
type CorpusMeasurer interface {
	MeasureCorpus(ctx context.Context, a, b advisor.Advisor) ([]Metric, error)
}

// A Measurement compares two compilations of a module.
type Measurement struct {
	Metrics []Metric
	// Credits are the shares of the first's cost that the second saves, in the metric that the objective is about.
	Credits []Credit
}

// A Metric is a cost, so less is better.
type Metric struct {
	Name string // such as "latency" or "code_size"
	Unit string // "s", "bytes" or empty
	// A and B are equally many samples, taken in independent pairs. One pair means that it is exact.
	A, B []float64
	// Decisive metrics give the verdict.
	Decisive bool
	// Tolerance is the share by which a decisive metric may grow and not count as a regression.
	Tolerance float64
	// Summed compares a corpus by its totals, instead of by the geometric mean of its ratios.
	Summed bool
	// Changes lists the parts that changed most, for a metric of the corpus as a whole.
	Changes []Change
}

func (d Description) validate() error {
	if len(d.Modules) == 0 {
		return errors.New("the corpus is empty")
	}
	seen := map[string]bool{}
	for _, module := range d.Modules {
		if seen[module.Name] {
			return fmt.Errorf("%s is in the corpus twice", module.Name)
		}
		seen[module.Name] = true
	}
	for _, schema := range d.Schemas {
		if err := schema.Validate(); err != nil {
			return err
		}
	}
	return nil
}
