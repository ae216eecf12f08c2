package training

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nnc/nnc/features"
)

// mostValidated keeps validation, which runs at every iteration, from costing much beside the iteration.
// One that learns from parts has several times the episodes of the others.
func mostValidated(d Description) int {
	if d.Parts {
		return 40
	}
	return 16
}

// split divides a corpus by family, and shuffles both parts. A corpus of under five families is too
// small to spare one, and is validated on itself.
func split(modules []Module, mostValidated int, random *rand.Rand) (training, validation []string) {
	modules = slices.Clone(modules)
	random.Shuffle(len(modules), func(i, j int) { modules[i], modules[j] = modules[j], modules[i] })
	family := func(m Module) string { return cmp.Or(m.Family, m.Name) }
	if !slices.ContainsFunc(modules, func(m Module) bool { return m.Validation }) {
		var families []string
		seen := map[string]bool{}
		for _, m := range modules {
			if !seen[family(m)] {
				seen[family(m)], families = true, append(families, family(m))
			}
		}
		spared := families[:min(len(families)/5, mostValidated)]
		for i, m := range modules {
			modules[i].Validation = slices.Contains(spared, family(m))
		}
	}
	for _, m := range modules {
		if m.Validation {
			validation = append(validation, m.Name)
		} else {
			training = append(training, m.Name)
		}
	}
	if len(training) == 0 || len(validation) == 0 {
		training = append(training, validation...)
		validation = slices.Clone(training)
	}
	return training, validation[:min(len(validation), mostValidated)]
}

// deal takes count modules from position first of an endless series of shuffles.
func deal(modules []string, first, count int, seed uint64) (hand []string) {
	var order []int
	for at := first; at < first+count; at++ {
		if order == nil || at%len(modules) == 0 {
			order = rand.New(rand.NewPCG(^seed, uint64(at/len(modules)))).Perm(len(modules))
		}
		hand = append(hand, modules[order[at%len(modules)]])
	}
	return hand
}

// describeCorpus leaves out folders, so that a policy does not depend on where its corpus lay.
func describeCorpus(modules []Module) string {
	var names, families []string
	for _, m := range modules {
		names = append(names, filepath.Base(m.Name))
		families = append(families, cmp.Or(m.Family, filepath.Base(m.Name)))
	}
	slices.Sort(families)
	if families = slices.Compact(families); len(families) > 20 {
		families = append(families[:20], "...")
	}
	sum := sha256.Sum256([]byte(strings.Join(names, "\x00")))
	return fmt.Sprintf("%d modules (%s; names hash to %x)", len(modules), strings.Join(families, ", "), sum[:4])
}

func describeSchemas(schemas []*features.Schema) string {
	var parts []string
	for _, schema := range schemas {
		sum := sha256.Sum256(fmt.Append(nil, schema.Inputs()))
		parts = append(parts, fmt.Sprintf("%s (features hash to %x)", schema.Kind, sum[:4]))
	}
	return strings.Join(parts, ", ")
}
