package crt

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
)

func TestTheDefaultThreadsFollowTheQuota(t *testing.T) {
	store, err := cache.Open(t.TempDir())
	require.NoError(t, err)
	tools, err := cc.Find(t.Context(), cc.Config{Target: target.Host(), Headers: Headers(), Cache: store})
	require.NoError(t, err)
	program, err := tools.Program(t.Context(), `#include "nnc_quota.h"
int main(void) { printf("%d", default_threads(16, quota_cores("groups", "mounts"))); }`, nil)
	require.NoError(t, err)

	const unified = "30 20 0:26 / fs rw shared:4 - cgroup2 cgroup2 rw\n"
	const split = unified + "31 20 0:27 /pod set rw - cgroup cgroup rw,cpuset\n" +
		"32 20 0:28 /po other rw - cgroup cgroup rw,cpu\n" +
		`33 20 0:28 /pod my\040cpu rw - cgroup cgroup rw,cpuacct,cpu` + "\n"
	for name, c := range map[string]struct {
		groups, mounts, want string
		files                map[string]string
	}{
		"no cgroups":    {"", "", "16", nil},
		"no limit":      {"0::/\n", unified, "16", map[string]string{"fs/cpu.max": "max 100000"}},
		"rounded up":    {"0::/\n", unified, "3", map[string]string{"fs/cpu.max": "210000 100000"}},
		"at least two":  {"0::/\n", unified, "2", map[string]string{"fs/cpu.max": "50000 100000"}},
		"above the CPU": {"0::/\n", unified, "16", map[string]string{"fs/cpu.max": "6400000 100000"}},
		"a service":     {"0::/a/b\n", unified, "4", map[string]string{"fs/a/b/cpu.max": "4000 1000"}},
		"its parent":    {"0::/a/b\n", unified, "3", map[string]string{"fs/a/b/cpu.max": "4 1", "fs/a/cpu.max": "3 1"}},
		"version 1": {"3:cpuset:/\n2:cpuacct,cpu:/pod/c\n0::/\n", split, "5", map[string]string{
			"my cpu/c/cpu.cfs_quota_us": "500", "my cpu/c/cpu.cfs_period_us": "100",
			"my cpu/cpu.cfs_quota_us": "-1", "my cpu/cpu.cfs_period_us": "100",
		}},
	} {
		run := exec.CommandContext(t.Context(), program.Path)
		run.Dir = t.TempDir()
		write := func(file, text string) {
			path := filepath.Join(run.Dir, file)
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
			require.NoError(t, os.WriteFile(path, []byte(strings.TrimSpace(text)+"\n"), 0o666))
		}
		write("groups", c.groups)
		write("mounts", c.mounts)
		for file, text := range c.files {
			write(file, text)
		}
		got, err := run.Output()
		require.NoError(t, err)
		assert.Equal(t, c.want, string(got), name)
	}
}
