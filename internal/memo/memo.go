// Package memo lets the machines of a cluster share measurements that are dear to take.
//
// An environment asks after its own cache has missed. On one machine there is no memo, and nothing happens.
package memo

import "context"

// A Memo only saves time, so it reports no errors. A key must name all that its value depends on.
type Memo interface {
	Recall(ctx context.Context, key string) (value []byte, found bool)
	Remember(ctx context.Context, key string, value []byte)
}

type contextKey struct{}

// With returns a context whose episodes use m.
func With(ctx context.Context, m Memo) context.Context {
	return context.WithValue(ctx, contextKey{}, m)
}

// Of returns the context's memo, or one that knows nothing.
func Of(ctx context.Context) Memo {
	if m, ok := ctx.Value(contextKey{}).(Memo); ok {
		return m
	}
	return none{}
}

type none struct{}

func (none) Recall(context.Context, string) ([]byte, bool) { return nil, false }
func (none) Remember(context.Context, string, []byte)      {}
