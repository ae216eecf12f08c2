package quantize

import (
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Identity tells models apart by what does not change with the batch size, even in a new export: the names of
// the inputs, and the float weights, whatever those are called.
type Identity struct {
	Hash    hash              `yaml:"GraphPreLowerHash"`
	Inputs  []string          `yaml:"Inputs,flow"`
	Weights map[string]string `yaml:"Weights"` // by name: the shape and a checksum
}

// Identify takes the names of a model's inputs and its weights by name, all of which it reads.
func Identify(inputs []string, weights map[string]*tensor.Tensor) Identity {
	id := Identity{Inputs: inputs, Weights: map[string]string{}}
	table := crc32.MakeTable(crc32.Castagnoli)
	for name, w := range weights {
		if w.DType.IsFloat() && !isUniform(w) {
			id.Weights[name] = fmt.Sprintf("%v %08x", w.Type, crc32.Checksum(w.Data, table))
		}
	}
	sum := fnv.New64a()
	_, _ = fmt.Fprintf(sum, "%q %q", id.Inputs, slices.Compact(slices.Sorted(maps.Values(id.Weights))))
	id.Hash = hash(sum.Sum64())
	return id
}

// isUniform finds the likes of a recurrent layer's first state, which has the batch's size.
func isUniform(t *tensor.Tensor) bool {
	return t.Count() == 0 || string(t.Data[t.DType.Size():]) == string(t.Data[:len(t.Data)-t.DType.Size()])
}

// differences says how the profiled model differs from another.
func (id Identity) differences(model Identity) (found []string) {
	if id.Hash == model.Hash {
		return nil
	}
	if !slices.Equal(id.Inputs, model.Inputs) {
		found = append(found, fmt.Sprintf("its inputs are %q, and this model's are %q", id.Inputs, model.Inputs))
	}
	var changed, added []string
	for _, name := range model.weightsNotIn(id) {
		if id.Weights[name] == "" {
			added = append(added, name)
		} else {
			changed = append(changed, name)
		}
	}
	if changed != nil {
		was, _, _ := strings.Cut(id.Weights[changed[0]], " ")
		is, _, _ := strings.Cut(model.Weights[changed[0]], " ")
		how := "has other values"
		if was != is {
			how = fmt.Sprintf("was %s and is %s here", was, is)
		}
		if found = append(found, fmt.Sprintf("weight %q %s", changed[0], how)); len(changed) > 1 {
			found[len(found)-1] += fmt.Sprintf(", and %d more differ", len(changed)-1)
		}
	}
	if added != nil {
		found = append(found, "only this model has the weights "+someOf(added))
	}
	gone := slices.DeleteFunc(id.weightsNotIn(model), func(name string) bool { return model.Weights[name] != "" })
	if len(gone) > 0 {
		found = append(found, "only the profile has the weights "+someOf(gone))
	}
	if found == nil {
		found = append(found, fmt.Sprintf("its GraphPreLowerHash is 0x%016X, and this model's is 0x%016X",
			uint64(id.Hash), uint64(model.Hash)))
	}
	return found
}

func (id Identity) weightsNotIn(other Identity) (names []string) {
	known := map[string]bool{}
	for _, digest := range other.Weights {
		known[digest] = true
	}
	for _, name := range slices.Sorted(maps.Keys(id.Weights)) {
		if !known[id.Weights[name]] {
			names = append(names, name)
		}
	}
	return names
}

// someOf quotes the first few names.
func someOf(names []string) string {
	const shown = 3
	var quoted []string
	for _, name := range names[:min(len(names), shown)] {
		quoted = append(quoted, fmt.Sprintf("%q", name))
	}
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-shown)
	}
	return strings.Join(quoted, ", ")
}
