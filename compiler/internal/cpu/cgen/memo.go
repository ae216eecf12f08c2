package cgen

import "sync"

// memo remembers printed C by all that it was printed from. The plan for each new shape needs the same few texts again,
// while a run waits for it.
type memo[T any] struct {
	mu      sync.RWMutex
	entries map[string]T
}

// maxRemembered is far above what one model needs, and bounds a process that compiles many.
const maxRemembered = 1024

func (m *memo[T]) get(key []byte, print func() T) T {
	m.mu.RLock()
	value, isKnown := m.entries[string(key)]
	m.mu.RUnlock()
	if isKnown {
		return value
	}
	value = print()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil || len(m.entries) == maxRemembered {
		m.entries = map[string]T{}
	}
	m.entries[string(key)] = value
	return value
}

func appendText(key []byte, text string) []byte { return append(append(key, text...), 0) }
