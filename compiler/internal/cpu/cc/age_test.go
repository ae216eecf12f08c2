package cc

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOldToolsAreNamedAsSuch(t *testing.T) {
	for _, c := range []struct{ version, complaint, want string }{
		{"gcc version 8.5.0", "error: incompatible types", "(gcc version 8.5.0) failed, and is too old"},
		{
			"Ubuntu clang version 10.0.0-4", "error: invalid token",
			"(Ubuntu clang version 10.0.0-4) failed, and is too old",
		},
		{"gcc version 9.4.0", "Error: no such instruction: vpdpbusd", "install binutils 2.36"},
		{"gcc version 12.2.0", "error: out of luck", "out of luck"},
	} {
		config := configIn(t, t.TempDir())
		config.Compiler = filepath.Join(t.TempDir(), "cc")
		script := fmt.Sprintf("#!/bin/sh\n[ $1 = -v ] && exec echo '%s'\necho '%s'; exit 1\n", c.version, c.complaint)
		require.NoError(t, os.WriteFile(config.Compiler, []byte(script), 0o755))
		toolchain, err := Find(t.Context(), config)
		require.NoError(t, err)
		_, err = toolchain.Library(t.Context(), entry, units, nil)
		require.ErrorContains(t, err, c.want)
	}
}
