package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// The most plans for one set of shapes, and the most imports, of which the others show what the model does not take.
const (
	maxSavedPlans = 100
	maxImports    = 1000
)

// errEndless is for a model that no few plans serve.
var errEndless = fmt.Errorf("it needs more than %d plans", maxSavedPlans)

// explorer finds the plans that a folder needs for one set of shapes. It compiles a stage at some point, and then at
// points that answer one of the guards otherwise, until each that it can think of has a plan or has been refused by the
// model. A shape that it misses gets an error from the folder, never a wrong result.
type explorer struct {
	*Planner
	space
	packings *decide.Packings

	plans, imports int
	refusal        error // the first
}

// branch is a plan with those that may follow it.
type branch struct {
	*draft
	before    *branch
	values    []bundle.Value
	ceilings  []int
	followers []*branch
}

// allGuards lists the guards of every stage up to this one. A nil branch has none.
func (b *branch) allGuards() []sym.Guard {
	if b == nil {
		return nil
	}
	return slices.Concat(b.before.allGuards(), b.guards())
}

// explore returns the first stages.
func (e *explorer) explore(ctx context.Context) ([]*branch, error) {
	var roots []*branch
	// With a batch of one, such a model has fixed shapes, and most users run it so.
	if len(e.request.symbols) > 0 && e.request.hasOnlyBatches() {
		if err := e.addSingle(ctx, &roots, e.request.point); err != nil {
			return nil, err
		}
	}
	general, err := e.cover(ctx, nil, e.search(), e.requestAt)
	if err != nil {
		return nil, err
	}
	for _, b := range general {
		if b.isOneStep && b.openness() > 1 && !slices.Contains(b.point, 0) && len(roots) == 0 {
			if err := e.addSingle(ctx, &roots, b.point); err != nil {
				return nil, err
			}
		}
	}
	if roots = append(roots, general...); len(roots) == 0 {
		return nil, cmp.Or(e.refusal, errors.New("no shape is in range"))
	}
	return roots, nil
}

// addSingle adds the plans for a point, but with every batch fixed at one. A general plan serves that too, more slowly.
func (e *explorer) addSingle(ctx context.Context, roots *[]*branch, point []int) error {
	r := e.requestAt(slices.Clone(point))
	batches := 0
	for i, s := range r.symbols {
		if s.isLeading && s.within.Holds(1) && (point[i] != 1 || r.hasOnlyBatches()) {
			r.symbols[i].within, r.point[i], batches = sym.Range{Low: 1, High: 1}, 1, batches+1
		}
	}
	if batches == 0 {
		return nil
	}
	b, _, err := e.try(ctx, nil, r)
	if b != nil {
		err = e.follow(ctx, b, [][]int{r.point})
	}
	if b != nil && b.leadsOn() {
		*roots = append(*roots, b)
	}
	return err
}

func (b *branch) leadsOn() bool { return b.Need == nil || len(b.followers) > 0 }

// try returns no branch if the model refuses the request. The guards say where it would do the same.
func (e *explorer) try(ctx context.Context, before *branch, r Request) (*branch, []sym.Guard, error) {
	d, err := e.importStage(ctx, r)
	if e.imports++; d == nil || ctx.Err() != nil {
		return nil, nil, cmp.Or(ctx.Err(), err)
	}
	if err != nil {
		e.refusal = cmp.Or(e.refusal, err)
		return nil, d.guards(), e.checkLimits(d)
	}
	if err := e.lower(ctx, d, false, e.packings); err != nil {
		return nil, nil, err
	}
	b := &branch{draft: d, before: before, ceilings: e.ceilings}
	if e.plans++; before != nil {
		b.values, b.ceilings = before.values, slices.Clip(before.ceilings)
		most, isBounded := before.Need.Most.MostUnder(b.ceilings)
		if !before.Need.IsCount || !isBounded {
			most = usualExtent
		}
		b.ceilings = append(b.ceilings, slices.Repeat([]int{most}, len(r.symbols)-len(b.ceilings))...)
	}
	return b, d.guards(), e.checkLimits(d)
}

func (e *explorer) checkLimits(last *draft) error {
	if e.plans <= maxSavedPlans && e.imports <= maxImports {
		return nil
	}
	err := fmt.Errorf("%s cannot be saved for all these shapes: %w", e.source.Label, errEndless)
	if guards := last.guards(); len(last.cuts) > maxSpecialised {
		return fmt.Errorf("%w, as its shapes depend on data again and again; load the file from Go or Python", err)
	} else if at := slices.IndexFunc(guards, func(g sym.Guard) bool { return g.Fixes() && g.Blame != "" }); at >= 0 {
		err = fmt.Errorf("%w, such as one where %v for node %q", err, guards[at], guards[at].Blame)
	}
	return fmt.Errorf("%w; narrow them with -dim, or fix an input's contents with -input", err)
}

// cover returns the plans of one stage that serve all the points that a search finds, with all that follows them.
func (e *explorer) cover(ctx context.Context, before *branch, s *search, at func([]int) Request) ([]*branch, error) {
	var branches []*branch
	for point := s.next(); point != nil; point = s.next() {
		b, guards, err := e.try(ctx, before, at(point))
		if err != nil {
			return nil, err
		}
		if b != nil {
			if branches = append(branches, b); before == nil && len(branches) == 1 {
				s.derive = e.provenFormulas(b.retracing)
			}
		}
		s.learn(point, guards, b != nil)
	}
	for _, b := range branches {
		if err := e.follow(ctx, b, s.pointsUnder(b.guards())); err != nil {
			return nil, err
		}
	}
	branches = slices.DeleteFunc(branches, func(b *branch) bool { return !b.leadsOn() })
	slices.SortStableFunc(branches, func(a, b *branch) int { return cmp.Compare(a.openness(), b.openness()) })
	return branches, nil
}

// follow finds the plans that may follow a branch, starting from points that it serves.
func (e *explorer) follow(ctx context.Context, b *branch, points [][]int) error {
	need := b.Need
	if need == nil {
		return nil
	}
	known, given := len(b.symbols), exampleFor(need, e.examples)
	with := func(contents *tensor.Tensor) ([]*branch, error) {
		s := newSearch(b.symbols, b.allGuards(), points)
		return e.cover(ctx, b, s, func(point []int) Request { return b.following(need, point, contents, nil) })
	}
	var err error
	switch {
	case given != nil:
		b.values = append(slices.Clip(b.values), bundle.Value{Input: need.At, Data: slices.Clone(given.Data)})
		b.followers, err = with(given)
	case need.IsSizes:
		at := func(point []int) Request {
			sizes := tensor.New(need.Type.DType, need.Type.Shape)
			for i, size := range point[known:] {
				sizes.SetInt(i, int64(size))
			}
			r := b.following(need, point[:known], sizes, func(int) bool { return true })
			for i := range r.symbols[known:] {
				r.symbols[known+i].usual = usualExtent
			}
			return r
		}
		symbols := at(append(slices.Clip(b.point), make([]int, need.Type.Count())...)).symbols
		s := newSearch(symbols, b.allGuards(), points)
		if need.IsCount {
			s.derive = func(point []int) {
				if most := need.Most.At(point); point[known] > most {
					point[known] = (most + 1) / 2
				}
			}
		}
		b.followers, err = e.cover(ctx, b, s, at)
	case need.Type.DType == tensor.Bool && need.Type.Count() == 1:
		for _, holds := range []bool{true, false} {
			refusal := e.refusal
			e.refusal = nil
			followers, err := with(tensor.Of(need.Type.Shape, []bool{holds}))
			if err != nil {
				return err
			}
			if len(followers) == 0 && b.before == nil && len(b.symbols) == 0 {
				slog.Warn(fmt.Sprintf("the folder refuses runs in which the condition of node %q is %v: %v",
					need.Label, holds, e.refusal))
			}
			b.followers, e.refusal = append(b.followers, followers...), cmp.Or(refusal, e.refusal)
		}
	default:
		err = e.unsaveable(need)
	}
	return err
}

func (p *Planner) unsaveable(need *frontend.Need) error {
	if need.At < len(p.Inputs) {
		return fmt.Errorf("%s: %w: give them with -input", p.source.Label, contentsError(p.Inputs[need.At].Name))
	}
	return fmt.Errorf("%s: node %q must know the exact contents of a tensor that the model computes, so the model "+
		"cannot be saved; load the file itself from Go or Python", p.source.Label, need.Label)
}

// listing is plans in the order of a folder.
type listing struct {
	variants  []bundle.Variant
	summaries []*Summary // nil for a plan that computes nothing

	// A run never goes back to try another first stage. So if there are several sets of shapes, their first stages ask
	// for all the contents that later ones will.
	hasRivals bool
}

func (b *branch) pins() (pins []crt.Pin) {
	for _, value := range b.values {
		pins = append(pins, crt.Pin{Place: crt.Place{Input: value.Input}, Data: value.Data})
	}
	for _, follower := range b.followers {
		pins = append(pins, follower.pins()...)
	}
	slices.SortFunc(pins, func(a, b crt.Pin) int { return cmp.Compare(a.Input, b.Input) })
	return slices.CompactFunc(pins, func(a, b crt.Pin) bool { return a.Input == b.Input })
}

func (l *listing) add(p *Planner, branches []*branch, before crt.Trail) {
	for _, b := range branches {
		v := bundle.Variant{Stage: b.place(len(l.variants)+1, before), Values: b.values, Ceilings: b.ceilings}
		if l.hasRivals && b.before == nil {
			v.Pins = b.pins()
		}
		for i, typ := range b.inputs {
			v.Inputs = append(v.Inputs, instr.Port{Name: p.Inputs[i].Name, Type: typ})
		}
		for stage := b; stage != nil; stage = stage.before {
			v.Conditions = append(v.Conditions, slices.DeleteFunc(stage.conditions(), func(text string) bool {
				return slices.Contains(v.Conditions, text)
			})...)
		}
		var summary *Summary
		if b.lowered != nil {
			summary = p.summarise(b.draft)
		}
		l.variants, l.summaries = append(l.variants, v), append(l.summaries, summary)
		next, _ := v.Next()
		l.add(p, b.followers, next)
	}
}
