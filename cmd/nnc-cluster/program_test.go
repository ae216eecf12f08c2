package main

import (
	"path/filepath"
	"testing"

	"github.com/nnc/nnc/internal/testenv"
)

func TestAProgramTrainsToOneMachinesBytes(t *testing.T) {
	t.Parallel()
	script := filepath.Join(testenv.Root(t), "examples/pipe/jobs.py")
	command := testenv.Tool(t, "python3") + " '" + script + "' --modules=5"
	r, policy := newRig(t), filepath.Join(t.TempDir(), "policy")
	r.start("nnc-cluster", "worker")
	run := newRun(t, "-env="+command, "-iterations=1", "-algorithm=ppo")
	run.requireSame(r.start(run.line("nnc-cluster", policy)...), policy)
}
