package advisor

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/modelrunner"
)

// Release follows a policy that [modelrunner.Generate] compiled in: it reads no file, and a decision
// allocates nothing. What a policy says outside its training is arbitrary, so there Release follows the heuristic,
// and says so once: on another instruction set, and at each site outside the policy's [modelrunner.Domain].
// instructionSet may list several, with commas.
func Release(policy *modelrunner.Policy, instructionSet string, schemas []*features.Schema) (Advisor, error) {
	return newRelease(policy, instructionSet, schemas, slog.Warn)
}

func newRelease(
	policy *modelrunner.Policy, instructionSet string, schemas []*features.Schema, warn func(string, ...any),
) (Advisor, error) {
	for wanted := range strings.SplitSeq(instructionSet, ",") {
		trained := policy.Info.InstructionSet
		if trained != "" && !slices.Contains(strings.Split(trained, ","), wanted) {
			warn(fmt.Sprintf("the built-in policy was trained for %s, not %s; using the heuristic",
				trained, wanted))
			return Default(), nil
		}
	}
	trained, err := NewTrained(policy, schemas)
	if err != nil {
		return nil, err
	}
	if len(policy.Info.Domains) == 0 {
		return trained, nil
	}
	r := &release{trained: trained, fences: map[string]*fence{}, warn: warn}
	for _, schema := range schemas {
		domain, isKnown := policy.Info.Domains[schema.Kind]
		if isKnown && trained.Decides(schema.Kind) {
			r.fences[schema.Kind] = &fence{
				boundsOf(schema.Shared, domain), boundsOf(schema.PerOption, domain), domain.Traits,
			}
		}
	}
	return r, nil
}

type release struct {
	trained *Trained
	fences  map[string]*fence // by kind
	warn    func(string, ...any)
	hasSaid atomic.Bool
}

// A fence is a domain in the order of a schema's features.
type fence struct {
	shared, perOption bounds
	traits            []string
}

func (r *release) Advise(q *Query) (*Advice, error) {
	f := r.fences[q.Schema.Kind]
	if f == nil {
		return r.trained.Advise(q)
	}
	choice, err := r.trained.choose(q)
	if err != nil {
		return nil, err
	}
	var option features.Values
	if choice >= 0 && choice < len(q.Options) {
		option = q.Options[choice]
	}
	trait := slices.IndexFunc(q.Traits, func(trait string) bool { return !slices.Contains(f.traits, trait) })
	shared, perOption := f.shared.lastOutside(q.Shared), f.perOption.lastOutside(option)
	if trait < 0 && shared < 0 && perOption < 0 {
		return r.trained.answer(q, choice)
	}
	if !r.hasSaid.Swap(true) {
		var reason string
		switch {
		case trait >= 0:
			reason = "the model has " + q.Traits[trait]
		case shared >= 0:
			reason = f.shared[shared].describe(q.Shared[shared])
		default:
			reason = f.perOption[perOption].describe(option[perOption])
		}
		r.warn(fmt.Sprintf("the heuristic decides wherever the built-in policy was not trained, first at %q: %s",
			q.Site, reason))
	}
	return q.Answer(q.Default)
}

type bound struct {
	feature   string
	low, high float64
}

type bounds []bound

func boundsOf(list []features.Feature, domain modelrunner.Domain) (all bounds) {
	for _, feature := range list {
		ends, isBounded := domain.Ranges[feature.Name]
		if !isBounded {
			ends = [2]float64{math.Inf(-1), math.Inf(1)}
		}
		all = append(all, bound{feature.Name, ends[0], ends[1]})
	}
	return all
}

// lastOutside returns the place of a value that is out of bounds, or -1. It looks from the end, where nnc lists the
// machine, since that reason holds for every site.
func (b bounds) lastOutside(values features.Values) int {
	for i, value := range slices.Backward(values) {
		if value < b[i].low || value > b[i].high {
			return i
		}
	}
	return -1
}

func (b bound) describe(value float64) string {
	if b.low == b.high {
		return fmt.Sprintf("%s is %.10g, and training had only %.10g", b.feature, value, b.low)
	}
	return fmt.Sprintf("%s is %.10g, and training had %.10g to %.10g", b.feature, value, b.low, b.high)
}
