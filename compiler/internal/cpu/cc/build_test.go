package cc

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/target"
)

func configIn(t *testing.T, dir string) Config {
	store, err := cache.Open(filepath.Join(dir, `a "cache" \ with spaces`))
	require.NoError(t, err)
	return Config{Target: target.Host(), Cache: store, Headers: map[string]string{
		"outer.h": "#define INNER \"inner.h\"\n#include INNER", "inner.h": "#define N 1", "other.h": "",
	}}
}

var units = []Unit{
	{Name: "one", Source: "#include \"outer.h\"\nint one(void) { return N; }\n"},
	{Name: "two", Source: "int two(void) { return 2; }\n"},
}

const entry = "int one(void), two(void);\nint sum(void) { return one() + two(); }\n"

// link returns the library, and how many units had to be compiled for it.
func link(t *testing.T, config Config) (cache.Entry, int) {
	toolchain, err := Find(t.Context(), config)
	require.NoError(t, err)
	built := 0
	library, err := toolchain.Library(t.Context(), entry, units, func(done, _ int) { built = done })
	require.NoError(t, err)
	return library, built
}

func TestOnlyWhatChangedIsRebuilt(t *testing.T) {
	config := configIn(t, t.TempDir())
	first, built := link(t, config)
	assert.Equal(t, 2, built)
	assert.Positive(t, first.TextBytes)

	config.Headers["other.h"] = "// no unit includes this"
	again, built := link(t, config)
	assert.Zero(t, built)
	assert.Equal(t, first, again)

	config.Headers["inner.h"] = "#define N 5"
	changed, built := link(t, config)
	assert.Equal(t, 1, built)
	assert.NotEqual(t, first.Data, changed.Data)
}

func TestAToolchainOutlivesTheClearingOfItsCache(t *testing.T) {
	config := configIn(t, t.TempDir())
	toolchain, err := Find(t.Context(), config)
	require.NoError(t, err)
	for range 2 {
		_, err := toolchain.Compile(t.Context(), units[:1], nil)
		require.NoError(t, err)
		require.NoError(t, os.RemoveAll(config.Cache.Path("")))
	}
}

func TestCompilesShareACache(t *testing.T) {
	config := configIn(t, t.TempDir())
	libraries := make([]cache.Entry, 3)
	var group errgroup.Group
	for i := range libraries {
		group.Go(func() error {
			toolchain, err := Find(t.Context(), config)
			if err == nil {
				libraries[i], err = toolchain.Library(t.Context(), entry, units, nil)
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	stored, built := link(t, config)
	assert.Zero(t, built)
	for _, library := range libraries {
		assert.Equal(t, stored.Data, library.Data)
	}
}

func assertNothingBuilt(t *testing.T, store *cache.Cache) {
	entries, err := os.ReadDir(store.Path(""))
	require.NoError(t, err)
	for _, e := range entries {
		assert.NotRegexp(t, `^tmp-|\.s?o$`, e.Name())
	}
}

func TestAFailureLeavesNoEntry(t *testing.T) {
	config := configIn(t, t.TempDir())
	toolchain, err := Find(t.Context(), config)
	require.NoError(t, err)
	_, err = toolchain.Library(t.Context(), entry, []Unit{{Name: "one", Source: "#error out of luck\n"}}, nil)
	assert.ErrorContains(t, err, "out of luck")
	assertNothingBuilt(t, config.Cache)
}

func TestAnInterruptionEndsTheCompiler(t *testing.T) {
	dir := t.TempDir()
	config, started := configIn(t, dir), filepath.Join(dir, "started")
	config.Compiler = filepath.Join(dir, "slow-cc")
	script := fmt.Sprintf("#!/bin/sh\n[ $1 = -v ] && exec echo gcc version 1\n"+
		"echo half > output; : > '%s'; sleep 600 & wait\n", started)
	require.NoError(t, os.WriteFile(config.Compiler, []byte(script), 0o755))
	toolchain, err := Find(t.Context(), config)
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		assert.Eventually(t, func() bool { _, err := os.Stat(started); return err == nil }, 60e9, 1e6)
	}()
	_, err = toolchain.Compile(ctx, units[:1], nil)
	assert.ErrorIs(t, err, context.Canceled)
	assertNothingBuilt(t, config.Cache)
}

func TestUnfitCompilersAreNamed(t *testing.T) {
	config := configIn(t, t.TempDir())
	config.Compiler = "no-such-cc"
	_, err := Find(t.Context(), config)
	assert.ErrorContains(t, err, "no C compiler: cannot find no-such-cc")

	config.Compiler = "true"
	_, err = Find(t.Context(), config)
	assert.ErrorContains(t, err, "is neither gcc nor clang")
}
