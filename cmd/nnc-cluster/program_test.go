package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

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

func TestWorkersSampleFromAPolicyOfAnyKind(t *testing.T) {
	t.Parallel()
	root, r := testenv.Root(t), newRig(t)
	command := testenv.Tool(t, "python3") + " '" + filepath.Join(root, "examples/pipe/jobs.py") + "' --modules=3"
	r.start("nnc-cluster", "worker")
	for _, policy := range []string{filepath.Join(root, "modelrunner/testdata/jobs.onnx"), "random"} {
		here, there := t.TempDir(), t.TempDir()
		start(t, "nnc", "collect", "-env="+command, "-trained-model="+policy, "-o", here).exits(0)
		r.start("nnc-cluster", "collect", "-env="+command, "-trained-model="+policy, "-o", there).exits(0)
		require.Equal(t, contents(t, here, "next.log"), contents(t, there, "next.log"))
	}
}
