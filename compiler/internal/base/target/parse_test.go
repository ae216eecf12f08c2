package target

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for name, want := range map[string]string{
		"znver3": "avx2 x86_64", "x86-64-v4": "avx512 x86_64",
		"aarch64-linux-gnu": "neon aarch64", "arm64-unknown-linux-musl": "neon aarch64",
		"x86_64-pc-linux-gnu": "portable x86_64", "portable": "portable " + hostArch,
	} {
		got, err := Parse(name)
		require.NoError(t, err)
		assert.Equal(t, want, got.ISA+" "+got.Arch, name)
	}
	_, err := Parse("avx521")
	assert.ErrorContains(t, err, `did you mean "avx512"?`)
	_, err = Parse("aarch64-apple-darwin")
	assert.ErrorContains(t, err, "a Linux triple")
}

func TestOnlyTheHostsArchitectureRuns(t *testing.T) {
	assert.True(t, Host().RunsHere())
	assert.NotEqual(t, neon.RunsHere(), new(portable(x86)).RunsHere())
}

func TestEachNameLeadsToItsOwnRow(t *testing.T) {
	for _, r := range rows {
		for name := range strings.FieldsSeq(r.names) {
			got, err := Parse(name)
			require.NoError(t, err)
			assert.Equal(t, r.Target, *got, name)
			assert.NotEmpty(t, got.Flags(), name)
		}
	}
}
