package training

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/features"
)

// terms are what a resumed run must have in common with the first.
func (t *trainer) terms() map[string]string {
	d, o := t.description, t.options
	terms := t.settings.byName()
	delete(terms, "patience") // like the budget, it only says when to stop
	maps.Copy(terms, map[string]string{
		"algorithm":        string(o.Algorithm),
		"seed":             strconv.FormatUint(o.Seed, 10),
		"start":            filepath.Base(o.Start),
		"corpus":           describeCorpus(d.Modules),
		"decisions":        describeSchemas(t.schemas),
		"ignored features": fmt.Sprint(o.Ignore),
		"compiler":         d.Compiler,
		"objective":        d.Objective,
		"instruction set":  d.InstructionSet,
		"processor":        d.Processor,
	})
	return terms
}

func (t *trainer) restore() error {
	terms := t.terms()
	stored, err := t.workspace.load()
	switch {
	case !t.options.Resume || errors.Is(err, os.ErrNotExist): // a run may be killed before its first checkpoint
		t.state = &checkpoint{Settings: terms}
		return cmp.Or(checkNoRun(t.dir), t.checkStartIsSpared())
	case err != nil:
		return err
	}
	if hasOnlyGrown(t.schemas, stored.Settings["decisions"]) {
		stored.Settings["decisions"] = terms["decisions"]
	}
	for _, name := range slices.Sorted(maps.Keys(terms)) {
		// An earlier release did not record every setting.
		if was, isRecorded := stored.Settings[name]; isRecorded && was != terms[name] {
			return fmt.Errorf("cannot resume %s: its %s was %s, and is now %s", t.workspace.dir, name, was, terms[name])
		}
	}
	t.state, stored.Settings, stored.Finished = stored, terms, false
	t.warnIfValidatedOnItself()
	return t.export() // the run may have been killed between its checkpoint and its policy
}

func describeSchemas(schemas []*features.Schema) string {
	var parts []string
	for _, schema := range schemas {
		parts = append(parts, describeSchema(schema))
	}
	return strings.Join(parts, ", ")
}

func describeSchema(schema *features.Schema) string {
	sum := sha256.Sum256(fmt.Append(nil, schema.Inputs()))
	return fmt.Sprintf("%s (features hash to %x)", schema.Kind, sum[:4])
}

// hasOnlyGrown tells whether the schemas are those described, but for features added at the ends of their lists.
// A checkpoint holds values by their places, which are then the same.
func hasOnlyGrown(schemas []*features.Schema, described string) bool {
	return slices.EqualFunc(schemas, strings.Split(described, ", "), func(now *features.Schema, was string) bool {
		then := *now
		for shared := range len(now.Shared) + 1 {
			for perOption := range len(now.PerOption) + 1 {
				then.Shared, then.PerOption = now.Shared[:shared], now.PerOption[:perOption]
				if describeSchema(&then) == was {
					return true
				}
			}
		}
		return false
	})
}
