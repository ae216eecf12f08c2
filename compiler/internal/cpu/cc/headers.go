package cc

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/cache"
)

// Includes returns the headers that a source includes, directly or not, in order of name.
func (t *Toolchain) Includes(source string) []string {
	found := map[string]bool{}
	var scan func([]string)
	scan = func(names []string) {
		for _, name := range names {
			if _, known := t.Headers[name]; known && !found[name] {
				found[name] = true
				scan(t.header(name).includes)
			}
		}
	}
	scan(directIncludes(source))
	return slices.Sorted(maps.Keys(found))
}

// directIncludes takes any quoted header name for an include, since a macro may carry one.
func directIncludes(source string) (names []string) {
	pieces := strings.Split(source, `.h"`)
	for _, before := range pieces[:len(pieces)-1] {
		names = append(names, before[strings.LastIndexByte(before, '"')+1:]+".h")
	}
	return names
}

type header struct {
	key      string
	includes []string
}

func (t *Toolchain) header(name string) header {
	known, ok := t.headerKeys.Load(name)
	if !ok {
		known = header{cache.Key(name, t.Headers[name]), directIncludes(t.Headers[name])}
		t.headerKeys.Store(name, known)
	}
	return known.(header)
}

// sourceKey covers only the headers that the source uses, so a change to one kernel family rebuilds no other.
func (t *Toolchain) sourceKey(source string, flags ...string) string {
	parts := append([]string{t.identity, source}, flags...)
	for _, name := range t.Includes(source) {
		parts = append(parts, t.header(name).key)
	}
	return cache.Key(parts...)
}

// writeHeaders is called for every build, since the cache may be trimmed or cleared while a server runs.
func (t *Toolchain) writeHeaders() (string, error) {
	names := slices.Sorted(maps.Keys(t.Headers))
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = t.header(name).key
	}
	dir := cache.Key(keys...) + ".include"
	for _, name := range names {
		if _, err := t.Cache.PutText(filepath.Join(dir, name), t.Headers[name]); err != nil {
			return "", err
		}
	}
	return t.Cache.Path(dir), nil
}
