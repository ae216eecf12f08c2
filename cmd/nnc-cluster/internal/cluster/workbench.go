package cluster

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/nnc/nnc/cmd/internal/corpus"
)

// Runs that share a worker take turns, and opening a corpus again would cost each turn.
const mostOpen = 3

// A workbench is a worker's cores. Only episodes of one corpus are on it at a time: an environment
// keeps its own compiling away from its timing, but knows nothing of another's.
type workbench struct {
	size  int
	slots *semaphore.Weighted
	turn  *semaphore.Weighted // first come, first served; guards open
	open  []openCorpus        // the present one last
}

type openCorpus struct {
	key string
	*corpus.Corpus
}

func newWorkbench(size int) *workbench {
	return &workbench{size: size, slots: semaphore.NewWeighted(int64(size)), turn: semaphore.NewWeighted(1)}
}

// enter waits for a slot and returns the key's corpus, which it opens if need be.
func (b *workbench) enter(
	ctx context.Context, key string, open func() (*corpus.Corpus, error),
) (_ *corpus.Corpus, leave func(), _ error) {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	defer b.turn.Release(1)
	if len(b.open) == 0 || b.open[len(b.open)-1].key != key {
		if err := b.changeTo(ctx, key, open); err != nil {
			return nil, nil, err
		}
	}
	if err := b.slots.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	return b.open[len(b.open)-1].Corpus, func() { b.slots.Release(1) }, nil
}

func (b *workbench) changeTo(ctx context.Context, key string, open func() (*corpus.Corpus, error)) error {
	if err := b.slots.Acquire(ctx, int64(b.size)); err != nil {
		return err
	}
	defer b.slots.Release(int64(b.size))
	if at := slices.IndexFunc(b.open, func(c openCorpus) bool { return c.key == key }); at >= 0 {
		known := b.open[at]
		b.open = append(slices.Delete(b.open, at, at+1), known)
		return nil
	}
	opened, err := open()
	if err != nil {
		return err
	}
	if b.open = append(b.open, openCorpus{key, opened}); len(b.open) > mostOpen {
		err, b.open = b.open[0].Close(), b.open[1:]
	}
	return err
}

// close waits for the last episode to leave.
func (b *workbench) close() error {
	err := errors.Join(b.turn.Acquire(context.Background(), 1), b.slots.Acquire(context.Background(), int64(b.size)))
	for _, c := range b.open {
		err = errors.Join(err, c.Close())
	}
	return err
}
