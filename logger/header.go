// Package logger reads and writes LLVM's training-log format: a JSON header, then for each decision a
// JSON line and the raw tensors. LLVM's interactive channel speaks the same format.
package logger

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/nnc/nnc/features"
)

const (
	formatVersion  = 2 // which only logs of episodes need, so that older readers still open the others
	maxRecordBytes = 1 << 24
)

// A Header describes every record of a log. Other readers of the format ignore the last two fields.
type Header struct {
	Features []features.Spec `json:"features"`
	Score    *features.Spec  `json:"score,omitempty"`
	Advice   *features.Spec  `json:"advice,omitempty"`

	Format int              `json:"nnc_format,omitempty"` // set on writing; 0 in LLVM's own logs
	Schema *features.Schema `json:"nnc_schema,omitempty"`
}

// NewHeader lays out the log of one kind of decision: the schema's inputs, the choice and its outcome.
func NewHeader(schema *features.Schema, withReward bool) Header {
	decision := features.Spec{Name: schema.DecisionName(), Type: features.Int64, Shape: []int{1}}
	outcome := features.Spec{Name: schema.OutcomeName(), Type: features.Int64, Shape: []int{1}}
	header := Header{Features: append(schema.Inputs(), decision, outcome), Advice: &decision, Schema: schema}
	if withReward {
		header.Score = &features.Spec{Name: "reward", Type: features.Float32, Shape: []int{1}}
	}
	return header
}

// NewEpisodeHeader lays out a log with rewards, whose records end with the values of an [Episode].
func NewEpisodeHeader(schema *features.Schema) Header {
	header := NewHeader(schema, true)
	add := func(t features.Type, names ...string) {
		for _, name := range names {
			spec := features.Spec{Name: schema.Kind + "_" + name, Type: t, Shape: []int{1}}
			header.Features = append(header.Features, spec)
		}
	}
	add(features.Int64, "episode", "step")
	add(features.Float32, "probability", "credit", "return")
	return header
}

// An Episode places a decision in the compilation that took it, for a learner that was not there.
type Episode struct {
	Number      int     // the same in the logs of all kinds in a folder
	Step        int     // among the episode's decisions of all kinds
	Probability float64 // with which the choice was drawn
	Credit      float64 // the site's part of Return
	Return      float64 // the reward of the whole episode
}

// Values gives the last tensors of a record under [NewEpisodeHeader].
func (e Episode) Values() []features.Values {
	return []features.Values{{float64(e.Number)}, {float64(e.Step)}, {e.Probability}, {e.Credit}, {e.Return}}
}

// HasEpisodes reports whether the header is one of [NewEpisodeHeader]'s.
func (h *Header) HasEpisodes() bool {
	return h.Schema != nil && slices.EqualFunc(h.Features, NewEpisodeHeader(h.Schema).Features, features.Spec.Equal)
}

// Episode reads what [Episode.Values] added to a record. The header must have episodes.
func (r *Record) Episode() Episode {
	v := r.Values[len(r.Values)-len(Episode{}.Values()):]
	return Episode{int(v[0][0]), int(v[1][0]), v[2][0], v[3][0], v[4][0]}
}

// Index returns the position of the named feature, or -1.
func (h *Header) Index(name string) int {
	return slices.IndexFunc(h.Features, func(spec features.Spec) bool { return spec.Name == name })
}

// A Record is one decision.
type Record struct {
	Context string            // the model or module
	Site    string            // empty in LLVM's own logs
	Options []string          // the names of the options, where they vary between sites
	Values  []features.Values // one for each of Header.Features
	Score   features.Values   // if the header has a score
}

func (h *Header) tensors() []features.Spec {
	if h.Score == nil {
		return h.Features
	}
	return append(slices.Clone(h.Features), *h.Score)
}

// sameLayout reports whether a record means the same under both headers.
func (h *Header) sameLayout(other *Header) bool {
	if h.Schema != nil && other.Schema != nil && !slices.Equal(h.Schema.Choices, other.Schema.Choices) {
		return false
	}
	return len(h.Features) == len(other.Features) && slices.EqualFunc(h.tensors(), other.tensors(), features.Spec.Equal)
}

func decodeHeader(line []byte) (h Header, err error) {
	switch err := json.Unmarshal(line, &h); {
	case h.Format > formatVersion: // whose other fields may have any form
		return h, fmt.Errorf("it has format version %d, and this nnc reads up to %d: use a newer nnc",
			h.Format, formatVersion)
	case err != nil:
		return h, fmt.Errorf("not a training log: %w", err)
	}
	return h, h.validate()
}

func (h *Header) validate() error {
	if len(h.Features) == 0 {
		return errors.New("not a training log: its first line lists no features")
	}
	total := 0
	for _, spec := range h.tensors() {
		size := spec.Type.Size()
		if size == 0 || spec.Type == features.Boolean {
			return fmt.Errorf("feature %q has the unknown type %q", spec.Name, spec.Type)
		}
		for _, extent := range spec.Shape {
			if extent < 1 || extent > maxRecordBytes/size {
				return fmt.Errorf("feature %q has the impossible shape %v", spec.Name, spec.Shape)
			}
			size *= extent
		}
		if total += size; total > maxRecordBytes {
			return errors.New("a record would be larger than the limit of 16 MiB")
		}
	}
	if h.Schema != nil {
		if err := h.Schema.Validate(); err != nil {
			return err
		}
		plain := NewHeader(h.Schema, false).Features
		if !slices.EqualFunc(h.Features, plain, features.Spec.Equal) && !h.HasEpisodes() {
			return errors.New("its features do not follow its schema")
		}
		for i, spec := range h.Features[len(plain):] {
			if h.Index(spec.Name) != len(plain)+i {
				return fmt.Errorf("the feature name %q is taken in a log of episodes", spec.Name)
			}
		}
	}
	return nil
}
