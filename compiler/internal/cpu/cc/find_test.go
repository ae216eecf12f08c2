package cc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// buildEverything returns the shared library, the static one and the relocatable object.
func buildEverything(t *testing.T, config Config) (built [3][]byte) {
	toolchain, err := Find(t.Context(), config)
	require.NoError(t, err)
	library, err := toolchain.Library(t.Context(), entry, units, nil)
	require.NoError(t, err)
	archive, object := filepath.Join(t.TempDir(), "lib.a"), filepath.Join(t.TempDir(), "whole.o")
	writeArchive(t, toolchain, archive, entry, units)
	linked, err := toolchain.Object(t.Context(), entry, units, map[string]string{"sum": "total"}, nil)
	if err == nil {
		require.NoError(t, os.WriteFile(object, linked.Data, 0o666))
	}
	require.NoError(t, err)
	built[0] = library.Data
	for i, path := range []string{archive, object} {
		built[1+i], err = os.ReadFile(path)
		require.NoError(t, err)
	}
	return built
}

func TestAnotherCacheGivesTheSameBytes(t *testing.T) {
	assert.Equal(t, buildEverything(t, configIn(t, t.TempDir())), buildEverything(t, configIn(t, t.TempDir())))
}

func TestAWarmCacheNeitherStartsNorNeedsTheCompiler(t *testing.T) {
	dir := t.TempDir()
	config, started := configIn(t, dir), filepath.Join(dir, "started")
	system, err := lookUp(compilerNames(config))
	require.NoError(t, err)
	config.Compiler = filepath.Join(dir, "watched-cc")
	script := fmt.Sprintf("#!/bin/sh\n: > '%s'\nexec '%s' \"$@\"\n", started, system)
	require.NoError(t, os.WriteFile(config.Compiler, []byte(script), 0o755))
	cold := buildEverything(t, config)

	require.NoError(t, os.Remove(started))
	assert.Equal(t, cold, buildEverything(t, config))
	assert.NoFileExists(t, started)

	require.NoError(t, os.Remove(config.Compiler))
	t.Setenv("PATH", "")
	_, err = exec.LookPath("ar")
	require.Error(t, err)
	assert.Equal(t, cold, buildEverything(t, config))

	toolchain, err := Find(t.Context(), config)
	require.NoError(t, err)
	_, err = toolchain.Compile(t.Context(), []Unit{scaled(2, 1)}, nil)
	assert.ErrorContains(t, err, "no C compiler: cannot find "+config.Compiler)
}
