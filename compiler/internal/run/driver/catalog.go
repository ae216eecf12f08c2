package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// A model whose operators fix an extent, or that depends on the exact contents of a tensor, needs a plan for each
// value.
// So only this many plans after any one stage, and only this many stages, get kernels of their own. The others use
// shared kernels, and so seldom wait for the C compiler.
const maxSpecialised = 4

// The catalog is bounded, in bytes beside the model's weights.
const (
	planBudget = 96 << 20
	// What a plan costs beside its table and its own constants, and for each call's description. The first also bounds
	// the list that a run searches.
	planOverhead, callOverhead = 96 << 10, 192
	// More new weights than this are the model's own, which later plans will share.
	maxPlanConstants = 4 << 20
)

// ErrStale says that a run must start again, because the plan that it last ran is no longer in the catalog.
var ErrStale = errors.New("the run's last plan has been dropped")

// Catalog decides which plans a loaded model has. The runtime chooses among them. It is safe for concurrent use.
type Catalog struct {
	*Planner
	budget int

	mu     sync.Mutex
	listed []*Plan // the oldest first
	first  int     // stages made so far
	baked  int
	heat   map[string]int
}

// NewCatalog returns an empty catalog.
func NewCatalog(p *Planner) *Catalog {
	return &Catalog{Planner: p, budget: planBudget, heat: map[string]int{}}
}

// Next makes a plan for a run that none serves. It serves as many others as it can. The caller must add or release it.
func (c *Catalog) Next(ctx context.Context, outputs []string, run native.Progress) (*Plan, error) {
	before, r := c.numbered(run.After), openRequest(c.Inputs, run.Inputs, outputs)
	// Bands need constant shapes, and most models are only ever run on one.
	if c.hasFixedPlans() || c.savesMemory() && c.plans.Load() == 0 {
		r = Request{Inputs: run.Inputs, Outputs: outputs}
	}
	made := &c.first
	if before != nil {
		r, made = c.following(before, run), &before.followers
	} else if run.After != 0 {
		return nil, ErrStale
	}
	most := maxSpecialised
	if c.Record {
		most = 1
	}
	// Debugging gives every call a kernel of its own, and a witness wants to see each stage compiled in full.
	c.mu.Lock()
	share := (*made >= most || len(r.cuts) >= maxSpecialised) && !c.Debug && c.Witness == nil && len(outputs) == 0 &&
		c.MaxRAM == 0
	c.mu.Unlock()
	plan, err := c.planWidely(ctx, r, before, share)
	if err == nil && len(outputs) == 0 {
		c.mu.Lock()
		*made++
		c.mu.Unlock()
	}
	return plan, err
}

// hasFixedPlans is true when something looks at a plan's tensors or limits their memory, and so must know their
// shapes.
func (c *Catalog) hasFixedPlans() bool { return c.Record || c.Witness != nil || c.MaxRAM > 0 }

func (c *Catalog) following(before *Plan, run native.Progress) Request {
	point, rest := before.Request.valuesIn(run.Inputs, run.Needs)
	contents, _ := takeTensor(before.need.Type, rest)
	return before.Request.following(before.need, point, contents, func(size int) bool {
		return (size > 1 || before.need.IsCount) && !c.hasFixedPlans()
	})
}

// planWidely first tries a middling count in place of the run's own, if that is none, one or all. A plan made for such
// a count serves no other, and the next run's may well differ.
func (c *Catalog) planWidely(ctx context.Context, r Request, before *Plan, share bool) (*Plan, error) {
	if last := len(r.point) - 1; before != nil && before.need.IsCount && last == len(before.Request.symbols) {
		count, most := r.point[last], before.need.Most.At(r.point)
		if middling := most/2 + 1; middling > 1 && middling < most-1 && (count <= 1 || count >= most-1) {
			wide := r
			wide.point, wide.purpose = append(slices.Clone(r.point[:last]), middling), r.point
			if plan, err := c.plan(ctx, wide, before, share); err == nil || ctx.Err() != nil {
				return plan, err
			}
		}
	}
	return c.plan(ctx, r, before, share)
}

func (c *Catalog) numbered(number int) *Plan {
	return c.find(func(p *Plan) bool { return p.Number == number })
}

func (c *Catalog) find(is func(*Plan) bool) *Plan {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at := slices.IndexFunc(c.listed, is); at >= 0 {
		return c.listed[at]
	}
	return nil
}

// IsDue hears of a run that the runtime has called hot, and reports whether to bake its shapes now. The n-th set of
// shapes must be called so n*n times, or a stream of shapes would keep a core busy compiling.
func (c *Catalog) IsDue(run native.Progress) bool {
	const remembered = 1024
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.heat) >= remembered {
		clear(c.heat)
	}
	key := fmt.Sprint(run.Inputs)
	if c.heat[key]++; c.heat[key] < (c.baked+1)*(c.baked+1) {
		return false
	}
	c.baked++
	return true
}

// Bake makes a plan for each stage of a run that has ended, with its inputs' shapes as constants. The caller must add
// or release them.
func (c *Catalog) Bake(ctx context.Context, run native.Progress) (plans []*Plan, _ error) {
	var before *Plan
	for r := (Request{Inputs: run.Inputs}); ; r = c.following(before, run) {
		plan, err := c.planWidely(ctx, r, before, false)
		if err != nil {
			for _, made := range plans {
				c.Release(made)
			}
			return nil, err
		}
		if plans, before = append(plans, plan), plan; plan.need == nil {
			return plans, nil
		}
		// Constant shapes may spare a stage. Then the run's needs are not these plans', and runs must ask for the rest.
		if hot := c.numbered(run.After); hot == nil || !hot.hasCutAt(len(r.cuts), plan) {
			return plans, nil
		}
	}
}

// hasCutAt reports whether the stage at some depth on the way to p needs what another plan does.
func (p *Plan) hasCutAt(depth int, other *Plan) bool {
	for len(p.Request.cuts) > depth {
		p = p.Before
	}
	return p.need != nil && p.need.Label == other.need.Label && p.need.Type.Equal(other.need.Type)
}

// exact returns the plan that is made for just these inputs, and these contents of the stage before, if there is one.
func (c *Catalog) exact(before *Plan, inputs []tensor.Type, contents *tensor.Tensor) *Plan {
	return c.find(func(p *Plan) bool {
		r := p.Request
		return p.Before == before && !p.Shared && len(r.symbols) == 0 && len(r.Outputs) == 0 &&
			slices.EqualFunc(r.Inputs, inputs, tensor.Type.Equal) &&
			(before == nil || slices.Equal(r.cuts[len(r.cuts)-1].contents.Data, contents.Data))
	})
}

// Add lists the stages of one run. It returns the plans that it has dropped for them, which the caller must release.
// The few general plans always stay.
func (c *Catalog) Add(plans ...*Plan) (dropped []*Plan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listed = append(c.listed, plans...)
	cost, isNeeded, isDropped := 0, map[*Plan]bool{}, map[*Plan]bool{}
	for _, p := range c.listed {
		cost += p.cost()
		if isGeneral := p.openness > 0 && !p.Shared; isGeneral || slices.Contains(plans, p) {
			for ; p != nil && !isNeeded[p]; p = p.Before {
				isNeeded[p] = true
			}
		}
	}
	for _, p := range c.listed {
		if isDropped[p.Before] || cost > c.budget && !isNeeded[p] {
			isDropped[p], dropped, cost = true, append(dropped, p), cost-p.cost()
		}
	}
	c.listed = slices.DeleteFunc(c.listed, func(p *Plan) bool { return isDropped[p] })
	return dropped
}

func (p *Plan) cost() int {
	cost := planOverhead + min(p.fresh.Size, maxPlanConstants) + 8*len(p.Words) + callOverhead*len(p.Calls)
	if !p.Shared {
		cost += p.CodeBytes
	}
	return cost
}

// List returns the plans in the order in which a run should try them.
func (c *Catalog) List() []*Plan {
	c.mu.Lock()
	defer c.mu.Unlock()
	rank := map[bool]int{true: 1}
	return slices.SortedStableFunc(slices.Values(c.listed), func(a, b *Plan) int {
		return cmp.Or(cmp.Compare(rank[a.Shared], rank[b.Shared]), cmp.Compare(a.openness, b.openness))
	})
}
