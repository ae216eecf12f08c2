package decide

import (
	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
)

// MaxArrangements is the width to which policies and logs pad the options.
const MaxArrangements = 32

// Question tells the sites of band decisions apart.
type Question int

// The questions.
const (
	WholePlan  Question = iota // how much memory to aim at, in which order, and with what computed twice
	Reach                      // which layers take turns from here on
	Height                     // how many rows a turn takes
	BatchParts                 // how many items go through a run of layers at a time
)

// Stretch describes the place in a plan that is to be arranged. Latencies are over that of the fastest plan.
type Stretch struct {
	Question
	Goal        int     // the bytes that the plan is to stay within
	WholeBytes  int     // that it would need with every layer whole
	AliveBytes  int     // that earlier layers have left
	Position    float64 // the share of the model's time that lies before here
	SpentDelay  float64 // by earlier decisions
	Allowance   float64 // the delay that the plan may have
	ModelLayers int
}

// Arrangement describes one way to arrange a stretch.
type Arrangement struct {
	Name      string
	PlanBytes int     // the peak of the whole plan, if the heuristic takes the later decisions
	PlanDelay float64 // likewise, the share by which it is slower than the fastest
	OwnBytes  int     // the peak within the stretch
	OwnDelay  float64
	LeftBytes int // that it leaves for later layers

	Layers, Rows int
	Overwrites   bool
	Rewrites     int

	site  *Stretch
	usual *Arrangement
}

func (s *Stretch) ofGoal(bytes int) float64 { return float64(bytes) / float64(max(s.Goal, 1)) }

func isQuestion(name, meaning string, q Question) features.Row[*Stretch] {
	return features.Bool(name, meaning, func(s *Stretch) bool { return s.Question == q })
}

var stretchFeatures = features.Table[*Stretch]{
	isQuestion("asks_plan", "the options are whole plans", WholePlan),
	isQuestion("asks_reach", "the options are groups of layers that start here", Reach),
	isQuestion("asks_height", "the options are heights of bands", Height),
	isQuestion("asks_items", "the options are parts of a batch", BatchParts),
	features.Int(
		"goal_bytes",
		"working memory that the plan is to stay within",
		func(s *Stretch) int { return s.Goal },
	),
	features.Float("whole_share", "memory with every layer whole, over the goal",
		func(s *Stretch) float64 { return s.ofGoal(s.WholeBytes) }),
	features.Float("alive_share", "memory that earlier layers have left alive, over the goal",
		func(s *Stretch) float64 { return s.ofGoal(s.AliveBytes) }),
	features.Float("position", "share of the model's time that lies before the site",
		func(s *Stretch) float64 { return s.Position }),
	features.Float("spent_latency", "estimated latency that earlier decisions added, over the fastest plan's",
		func(s *Stretch) float64 { return s.SpentDelay }),
	features.Int("model_layers", layersMeaning, func(s *Stretch) int { return s.ModelLayers }),
}

var arrangementFeatures = features.Table[*Arrangement]{
	features.Float("plan_peak", "estimated peak of the whole plan, over the goal",
		func(a *Arrangement) float64 { return a.site.ofGoal(a.PlanBytes) }),
	features.Float("plan_latency", "estimated latency that the whole plan adds, over the fastest plan's",
		func(a *Arrangement) float64 { return a.PlanDelay }),
	features.Float("overdraft", "how far that is past the objective's allowance",
		func(a *Arrangement) float64 { return max(a.PlanDelay-a.site.Allowance, 0) }),
	features.Float("own_peak", "estimated peak within the option's own layers, over the goal",
		func(a *Arrangement) float64 { return a.site.ofGoal(a.OwnBytes) }),
	features.Float("own_latency", "estimated latency that those layers add, over the fastest plan's",
		func(a *Arrangement) float64 { return a.OwnDelay }),
	features.Float("left_share", "memory that they leave alive, over the goal",
		func(a *Arrangement) float64 { return a.site.ofGoal(a.LeftBytes) }),
	features.Int("layers", "kernels that take turns", func(a *Arrangement) int { return a.Layers }),
	features.Int("band_rows", "rows or items in a turn, or 0 if the layer runs whole",
		func(a *Arrangement) int { return a.Rows }),
	features.Bool("overwrites", "the result takes the place of an operand",
		func(a *Arrangement) bool { return a.Overwrites }),
	features.Int("rewrites", "changes of order, tilings and recomputations in the plan",
		func(a *Arrangement) int { return a.Rewrites }),
	features.Bool("is_default", "the heuristic picks this option", func(a *Arrangement) bool { return a == a.usual }),
}

var bandSchema = &features.Schema{
	Kind: "band", Version: 1, Width: MaxArrangements,
	Shared: withMachine(stretchFeatures.Features()), PerOption: arrangementFeatures.Features(),
}

// Arrange picks one of at most MaxArrangements options. The heuristic needs the whole plan, so the caller gives its
// choice.
func (d *Decider) Arrange(name string, site *Stretch, options []*Arrangement, heuristic int) (Decision, error) {
	site.Allowance = d.aim.EstimatedAllowance()
	q := begin(d, bandSchema, name, stretchFeatures, site)
	for _, option := range options {
		option.site, option.usual = site, options[heuristic]
		advisor.AddOption(q, option.Name, arrangementFeatures, option)
	}
	return d.ask(heuristic)
}
