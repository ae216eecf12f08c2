package advisor

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/nnc/nnc/internal/jsonfile"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/internal/room"
)

// A Decision is a choice made at one site. It names its option, so it outlives changes to their order.
type Decision struct {
	Kind   string `json:"kind"`
	Site   string `json:"site"`
	Option string `json:"option"`
}

// A Recorder remembers the choices of the advisor that it wraps.
type Recorder struct {
	inner     Advisor
	mutex     sync.Mutex
	decisions []Decision
}

// NewRecorder wraps an advisor.
func NewRecorder(inner Advisor) *Recorder { return &Recorder{inner: inner} }

// Advise implements [Advisor].
func (r *Recorder) Advise(q *Query) (*Advice, error) {
	advice, err := r.inner.Advise(q)
	if err == nil {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.decisions = append(r.decisions, Decision{q.Schema.Kind, q.Site, q.Choices()[advice.Choice()]})
	}
	return advice, err
}

// Decisions returns the choices so far, in order.
func (r *Recorder) Decisions() []Decision {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.decisions)
}

// Replay repeats decisions. It asks fallback about a site that they do not cover, or that no longer
// offers the option named.
func Replay(decisions []Decision, fallback Advisor) Advisor {
	r := replay{map[[2]string]string{}, fallback}
	for _, d := range decisions {
		r.options[[2]string{d.Kind, d.Site}] = d.Option
	}
	return r
}

type replay struct {
	options  map[[2]string]string // by kind and site
	fallback Advisor
}

func (r replay) Advise(q *Query) (*Advice, error) {
	option, ok := r.options[[2]string{q.Schema.Kind, q.Site}]
	if !ok && q.FormerSite != "" {
		option, ok = r.options[[2]string{q.Schema.Kind, q.FormerSite}]
	}
	if ok {
		if choice := slices.Index(q.Choices(), option); choice >= 0 {
			return q.Answer(choice)
		}
	}
	return r.fallback.Advise(q)
}

const replayVersion = 1

type replayFile struct {
	Format    int        `json:"nnc_replay"`
	Decisions []Decision `json:"decisions"`
}

// WriteReplay stores decisions as JSON.
func WriteReplay(path string, decisions []Decision) error {
	data, err := json.MarshalIndent(replayFile{replayVersion, append([]Decision{}, decisions...)}, "", "  ")
	if err != nil {
		return err
	}
	return outfile.Write(path, append(data, '\n'))
}

// ReadReplay reads what [WriteReplay] wrote, perhaps edited by hand since.
func ReadReplay(path string) ([]Decision, error) {
	data, err := room.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("replay file: %w", err)
	}
	var file replayFile
	switch err := jsonfile.Decode(data, &file); {
	case file.Format > replayVersion:
		return nil, fmt.Errorf("%s has format version %d, and this nnc reads up to %d: use a newer nnc",
			path, file.Format, replayVersion)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged or is not a replay file: %w", path, err)
	case file.Format < 1:
		return nil, fmt.Errorf(`%s is not a replay file: it has no "nnc_replay" version`, path)
	}
	for i, d := range file.Decisions {
		if d.Kind == "" || d.Option == "" {
			return nil, fmt.Errorf(`%s: decision %d needs a "kind", a "site" and an "option"`, path, i+1)
		}
	}
	return file.Decisions, nil
}
