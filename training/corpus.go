package training

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
)

// With fewer families than this, to hold one back would take too much from training.
const leastFamilies = 5

// split holds back the modules that are marked for validation, or else a fifth of the families, or else a fifth of the
// modules. It shuffles both parts. Only a lone module is in both.
func split(modules []Module, mostValidated int, random *rand.Rand) (training, validation []string) {
	modules = slices.Clone(modules)
	random.Shuffle(len(modules), func(i, j int) { modules[i], modules[j] = modules[j], modules[i] })
	isSpared := func(m Module) bool { return m.Validation }
	if kept := slices.DeleteFunc(slices.Clone(modules), isSpared); len(kept) == 0 || len(kept) == len(modules) {
		group := func(m Module) string { return cmp.Or(m.Family, m.Name) }
		if len(groupsOf(modules, group)) < leastFamilies {
			group = func(m Module) string { return m.Name }
		}
		groups := groupsOf(modules, group)
		spared := groups[:min(max(len(groups)/leastFamilies, 1), mostValidated)]
		isSpared = func(m Module) bool { return slices.Contains(spared, group(m)) }
	}
	for _, m := range modules {
		if isSpared(m) {
			validation = append(validation, m.Name)
		} else {
			training = append(training, m.Name)
		}
	}
	if len(training) == 0 {
		training = slices.Clone(validation)
	}
	return training, validation[:min(len(validation), mostValidated)]
}

// groupsOf lists the groups in the order in which they first appear.
func groupsOf(modules []Module, group func(Module) string) (groups []string) {
	seen := map[string]bool{}
	for _, m := range modules {
		if !seen[group(m)] {
			seen[group(m)], groups = true, append(groups, group(m))
		}
	}
	return groups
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
