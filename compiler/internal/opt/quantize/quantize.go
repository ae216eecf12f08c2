// Package quantize lowers a model's precision: to int8, given a profile of its tensors on sample data,
// or to weights of 16 bits.
//
// It works on a graph as it was imported, before any pass or decision. There tensors have the model's own names,
// so a profile serves any shapes, policy and target, and the interpreter runs what the compiled code does.
package quantize

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Config says what precision a model gets. The zero value leaves it as it is.
type Config struct {
	Profile                        string // the path of one; without it nothing becomes int8
	Schema                         Schema
	KL                             bool
	PerTensorConv, PerTensorMatMul bool
	RequireInt8                    bool
	WeightType                     tensor.DType // a 16-bit float for the weights that do not become int8, or 0
	OnlyExact                      bool         // WeightType is only for the weights that it holds exactly
	KeepFloat                      []string

	// Ranges stands in for Profile. Forms, if it is not nil, says what each layer becomes, where all would be int8.
	Ranges *Profile
	Forms  Forms
}

// Changes reports whether the model is changed at all.
func (c Config) Changes() bool { return c.IsProfiled() || c.WeightType != 0 }

// IsProfiled reports whether any layer can become int8.
func (c Config) IsProfiled() bool { return c.Profile != "" || c.Ranges != nil }

// Quantizer changes the graphs of one model. It is safe for concurrent use.
type Quantizer struct {
	config Config
	kinds  []string
	model  Identity
	ranges map[string]*Range

	// Key is the same for quantizers that make the same of a model.
	Key string

	*memos

	mu     sync.Mutex
	layers []Layer
	listed map[LayerID]bool
}

type memos struct {
	encodings memo[*encoding]
	weights   memo[*rounded]
	blocks    memo[*inBlocks]
	finite    memo[bool]
	halves    memo[*tensor.Tensor]
	vectors   memo[*tensor.Tensor]
}

// New reads the profile, if there is one. Kinds are the operators that KeepFloat may name, beside Glow's.
func New(config Config, kinds []string) (_ *Quantizer, err error) {
	config.Schema = cmp.Or(config.Schema, Asymmetric)
	q := &Quantizer{
		config: config,
		kinds:  kinds,
		ranges: map[string]*Range{},
		memos:  new(memos),
		listed: map[LayerID]bool{},
	}
	settings, profile := config, config.Ranges
	settings.Profile, settings.Ranges = "", nil // only their contents count
	q.Key = fmt.Sprintf("%#v", settings)
	if !config.IsProfiled() {
		return q, nil
	}
	if profile != nil {
		contents, err := json.Marshal(profile)
		if err != nil {
			return nil, err
		}
		q.Key += cache.Key(string(contents))
	} else if profile, err = ReadProfile(config.Profile); err != nil {
		return nil, err
	}
	q.model, q.Key = profile.Model, q.Key+profile.digest
	for _, r := range profile.Tensors {
		q.ranges[r.Name] = r
	}
	isCoarse := func(r *Range) bool { return len(r.Histogram) < LeastBinsForKL }
	if config.KL && slices.ContainsFunc(profile.Tensors, isCoarse) {
		slog.Warn(fmt.Sprintf(
			"KL calibration needs histograms of at least %d bins, so it leaves the ranges in %s as they are",
			LeastBinsForKL, config.Profile))
	}
	return q, nil
}

// Fresh returns a quantizer with the same profile that has changed no graph yet.
func (q *Quantizer) Fresh() *Quantizer {
	return &Quantizer{
		config: q.config, kinds: q.kinds, model: q.model, ranges: q.ranges, Key: q.Key, memos: new(memos),
		listed: map[LayerID]bool{},
	}
}

// With returns a quantizer that gives layers these forms, and shares the weights that it rounds with q.
func (q *Quantizer) With(forms Forms) *Quantizer {
	other := q.Fresh()
	other.config.Forms, other.memos = Forms{}, q.memos
	maps.Copy(other.config.Forms, forms)
	other.Key += fmt.Sprint(forms)
	return other
}

// Check refuses a model other than the one that was profiled. It calls identify only if there is a profile.
func (q *Quantizer) Check(identify func() Identity) error {
	if !q.config.IsProfiled() {
		return nil
	}
	if found := q.model.differences(identify()); found != nil {
		return fmt.Errorf(
			"the profile %s is of another model: %s",
			cmp.Or(q.config.Profile, "of the mix"),
			strings.Join(found, "; "),
		)
	}
	return nil
}

// Subject is a graph as it was imported.
type Subject struct {
	Graph     *graph.Graph
	Folder    graph.Folder
	IsWhole   bool              // it is the model's only stage
	Operators map[string]string // the model's operator for each node, as far as is known
}

// Apply changes a graph in place.
func (q *Quantizer) Apply(ctx context.Context, s Subject) error {
	keeper := newKeeper(q.config.KeepFloat, s.Operators)
	if s.IsWhole {
		if err := keeper.check(s.Graph, q.kinds); err != nil {
			return err
		}
	}
	if q.config.IsProfiled() {
		if err := openFunctions(s.Graph, s.Folder); err != nil {
			return err
		}
		if err := q.toInt8(ctx, s.Graph, keeper); err != nil {
			return err
		}
	}
	if q.config.WeightType != 0 {
		return q.toHalf(s.Graph, q.config.WeightType, q.config.OnlyExact, keeper.keeps)
	}
	return nil
}
