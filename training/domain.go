package training

import (
	"math"
	"slices"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/savedmodel"
	"github.com/nnc/nnc/modelrunner"
	"github.com/nnc/nnc/training/internal/learn"
)

// domainsOf finds, for each kind of decision, the ground that some rollouts cover. A policy under LLVM's contract
// gets none: it must decide alike inside LLVM, where nothing would check a domain.
func domainsOf(schemas []*features.Schema, rollouts []learn.Rollout, unbounded []string) map[string]modelrunner.Domain {
	domains := map[string]modelrunner.Domain{}
	for _, schema := range schemas {
		steps := learn.OfKind(schema.Kind, rollouts)
		if len(steps) == 0 || schema.SignatureName() == savedmodel.LLVMSignature {
			continue
		}
		domain := modelrunner.Domain{Ranges: map[string][2]float64{}}
		for _, step := range steps {
			widen(domain.Ranges, schema.Shared, step.Shared)
			for _, option := range step.Options {
				widen(domain.Ranges, schema.PerOption, option)
			}
			domain.Traits = append(domain.Traits, step.Traits...)
		}
		for _, name := range unbounded {
			delete(domain.Ranges, name)
		}
		slices.Sort(domain.Traits)
		domain.Traits = slices.Compact(domain.Traits)
		domains[schema.Kind] = domain
	}
	return domains
}

func widen(ranges map[string][2]float64, list []features.Feature, values features.Values) {
	for i, value := range values {
		if math.IsNaN(value) || math.IsInf(value, 0) { // JSON has no such numbers
			continue
		}
		ends, isKnown := ranges[list[i].Name]
		if !isKnown {
			ends = [2]float64{value, value}
		}
		ranges[list[i].Name] = [2]float64{min(ends[0], value), max(ends[1], value)}
	}
}
