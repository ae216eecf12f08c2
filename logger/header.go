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
	formatVersion  = 1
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
		if !slices.EqualFunc(h.Features, NewHeader(h.Schema, false).Features, features.Spec.Equal) {
			return errors.New("its features do not follow its schema")
		}
	}
	return nil
}
