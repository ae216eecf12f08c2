package driver

import (
	"container/list"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"log/slog"
	"sync"
	"time"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// The set of plans is bounded by a budget in bytes, and the least recently used go first.
const (
	planBudget = 96 << 20
	// What a plan costs beside its table and its own constants, and for each call's description.
	planOverhead, callOverhead = 32 << 10, 192
	// More new weights than this are the model's own, which later plans will share.
	maxPlanConstants = 4 << 20
)

// A plan on shared kernels is specialised once it has run so often and so long that compiling it would soon pay.
// The n-th takes n*n times as long, or a decoder would keep a core busy compiling each of its thousand lengths.
const (
	hotRuns = 16
	hotTime = 500 * time.Millisecond
)

// Cost is a plan's charge against the budget of plans.
func (p *Plan) Cost() int {
	cost := planOverhead
	if p.Table != nil {
		cost += min(p.fresh.Size, maxPlanConstants) + 8*len(p.Table.Words) + callOverhead*len(p.Table.Calls)
	}
	if !p.Shared {
		cost += p.CodeBytes
	}
	return cost
}

// residence is a stage's standing in its set. The set's lock guards it.
type residence struct {
	key     string
	element *list.Element // nil once it has left the set
	users   int
	runs    int
	spent   time.Duration
	tried   bool // specialising it has been
}

// stages is the bounded set of a session's loaded stages.
type stages struct {
	loader loader
	budget int

	// planning is held while a caller waits for a plan, so that callers with one new shape compile it once.
	planning chan struct{}

	background       sync.WaitGroup
	backgroundCtx    context.Context
	cancelBackground context.CancelFunc

	mu           sync.Mutex
	byKey        map[string]*stage
	recent       list.List // of *stage, newest first
	cost         int
	specialising bool
	attempts     int // at specialising
}

func newStages(l loader) *stages {
	set := &stages{loader: l, budget: planBudget, planning: make(chan struct{}, 1), byKey: map[string]*stage{}}
	set.backgroundCtx, set.cancelBackground = context.WithCancel(context.Background())
	return set
}

func appendType(key []byte, typ tensor.Type) []byte {
	key = append(key, byte(typ.DType), byte(typ.Rank()))
	for _, extent := range typ.Shape {
		key = binary.AppendUvarint(key, uint64(extent))
	}
	return key
}

// appendKnown extends a stage's key to that of the next. Long keys are hashed, so none grows with the number of stages.
func appendKnown(key []byte, known *tensor.Tensor) []byte {
	const longest = 200
	if len(key)+len(known.Data) < longest {
		return append(append(key, '='), known.Data...)
	}
	before, contents := sha256.Sum256(key), sha256.Sum256(known.Data)
	return append(append(append(key[:0], '#'), before[:]...), contents[:]...)
}

// find returns a loaded stage, or nil. The caller must release it.
func (set *stages) find(key []byte) *stage {
	set.mu.Lock()
	defer set.mu.Unlock()
	s := set.byKey[string(key)]
	if s != nil {
		s.users++
		set.recent.MoveToFront(s.element)
	}
	return s
}

func (set *stages) lockPlanning(ctx context.Context) (unlock func(), err error) {
	select {
	case set.planning <- struct{}{}:
		return func() { <-set.planning }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// obtain is find that loads what is missing. It keeps the request.
func (set *stages) obtain(ctx context.Context, key string, r Request, effort Effort) (*stage, error) {
	unlock, err := set.lockPlanning(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if s := set.find([]byte(key)); s != nil {
		if !s.Shared || effort == AsNeeded {
			return s, nil
		}
		set.release(s, 0)
	}
	return set.load(ctx, key, r, effort)
}

func (set *stages) load(ctx context.Context, key string, r Request, effort Effort) (*stage, error) {
	s, err := set.loader.load(ctx, r, effort)
	if err != nil {
		return nil, err
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	if old := set.byKey[key]; old != nil {
		set.remove(old)
	}
	s.residence = residence{key: key, element: set.recent.PushFront(s), users: 1}
	set.byKey[key] = s
	set.cost += s.Cost()
	for set.cost > set.budget && set.recent.Len() > 1 {
		set.remove(set.recent.Back().Value.(*stage))
	}
	return s, nil
}

func (set *stages) remove(s *stage) {
	delete(set.byKey, s.key)
	set.recent.Remove(s.element)
	set.cost -= s.Cost()
	if s.element = nil; s.users == 0 {
		set.loader.unload(s)
	}
}

// release ends a use of a stage, which took so long if it was a run on shared kernels.
func (set *stages) release(s *stage, spent time.Duration) {
	set.mu.Lock()
	defer set.mu.Unlock()
	s.users--
	if s.element == nil {
		if s.users == 0 {
			set.loader.unload(s)
		}
		return
	}
	s.runs, s.spent = s.runs+1, s.spent+spent
	isHot := s.runs >= hotRuns && s.spent >= hotTime*time.Duration((set.attempts+1)*(set.attempts+1))
	if isHot && !s.tried && !set.specialising {
		s.tried, set.specialising = true, true
		set.attempts++
		set.background.Go(func() { set.specialise(s.key, s.Request) })
	}
}

func (set *stages) specialise(key string, r Request) {
	s, err := set.load(set.backgroundCtx, key, r, Specialised)
	if err == nil {
		set.release(s, 0)
	} else if set.backgroundCtx.Err() == nil {
		slog.Warn("cannot specialise a shape that is much used; it stays on shared kernels",
			"inputs", r.Inputs, "error", err)
	}
	set.mu.Lock()
	set.specialising = false
	set.mu.Unlock()
}

// close unloads everything. No stage may be in use.
func (set *stages) close() error {
	set.cancelBackground()
	set.background.Wait()
	for set.recent.Len() > 0 {
		set.remove(set.recent.Front().Value.(*stage))
	}
	return set.loader.close()
}
