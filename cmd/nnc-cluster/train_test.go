package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/internal/testenv"
	"github.com/nnc/nnc/training"
)

// A run is a training command, and what it gives on one machine.
type run struct {
	t      *testing.T
	args   []string
	policy string
	want   training.Summary
}

func newRun(t *testing.T, args ...string) *run {
	r := &run{
		t:      t,
		args:   append([]string{"train", "-json", "-seed=5", "-start=random", "-batch=3"}, args...),
		policy: filepath.Join(t.TempDir(), "local"),
	}
	r.want = resultOf[training.Summary](start(t, r.line("nnc", r.policy)...))
	return r
}

func (r *run) line(program, policy string, more ...string) []string {
	return slices.Concat([]string{program}, r.args, []string{"-o", policy}, more)
}

// requireSame also compares every iteration's counts and losses, since the best policy may be an early one.
func (r *run) requireSame(trainer *process, policy string) {
	r.t.Helper()
	got := resultOf[training.Summary](trainer)
	require.Len(r.t, got.History, len(r.want.History))
	for i, want := range r.want.History {
		want.Time, want.Elapsed = got.History[i].Time, got.History[i].Elapsed
		require.Equal(r.t, want, got.History[i])
	}
	require.Equal(r.t, r.want.SetAside, got.SetAside)
	require.Equal(r.t, contents(r.t, r.policy, "saved_model.pb"), contents(r.t, policy, "saved_model.pb"))
}

func TestEachAlgorithmAndCollectGiveOneMachinesBytes(t *testing.T) {
	t.Parallel()
	r, corpus := newRig(t), newCorpus(t)
	workers := []*process{r.start("nnc-cluster", "worker", "-json"), r.worker("clang-22")}
	var trained *run
	for _, algorithm := range testenv.Sample(1, []string{"auto", "es", "ppo"}) {
		trained = newRun(t, corpus, "-iterations=2", "-algorithm="+algorithm)
		policy := filepath.Join(t.TempDir(), "policy")
		trained.requireSame(r.start(trained.line("nnc-cluster", policy)...), policy)
	}

	// More episodes than one workflow takes.
	here, there := t.TempDir(), t.TempDir()
	collect := []string{"collect", corpus, "-json", "-trained-model=" + trained.policy, "-episodes=23", "-o"}
	want := resultOf[training.Collection](start(t, slices.Concat([]string{"nnc"}, collect, []string{here})...))
	got := resultOf[training.Collection](r.start(slices.Concat([]string{"nnc-cluster"}, collect, []string{there})...))
	require.Equal(t, want, got)
	require.Equal(t, contents(t, here, "inlining.log"), contents(t, there, "inlining.log"))
	for _, worker := range workers {
		require.Positive(t, resultOf[struct{ Episodes int }](worker.interrupt()).Episodes)
	}
	requireSmallHistories(t, r)
}

func TestKillsAndRestartsChangeNothing(t *testing.T) {
	testenv.OnlyExhaustive(t)
	t.Parallel()
	r, policy := newRig(t), filepath.Join(t.TempDir(), "policy")
	run := newRun(t, newCorpus(t), "-iterations=4", "-algorithm=ppo")

	// Each of these compilers stops in the middle of an episode after so many, until it is let go.
	stopping := func(after string) (compiler string, await, letGo func()) {
		compiler = riggedClang(t, "*", `echo >>$0.count; while [ $(wc -l <$0.count) -gt `+after+` -a ! -e $0.go ]; `+
			`do echo >$0.stopped; sleep 0.2; done`)
		await = func() { eventually(t, "an episode to stop", func() bool { return linesIn(compiler+".stopped") > 0 }) }
		return compiler, await, func() { require.NoError(t, os.WriteFile(compiler+".go", nil, 0o666)) }
	}
	compiler, await, _ := stopping("10")
	worker, trainer := r.worker(compiler), r.start(run.line("nnc-cluster", policy)...)
	await()
	worker.kill()

	compiler, await, letGo := stopping("14")
	worker = r.worker(compiler)
	await()
	r.server.kill()
	trainer.says("warning: cannot reach the Temporal server")
	letGo()
	r.startServer()
	worker.kill()

	compiler, await, letGo = stopping("14")
	r.worker(compiler)
	await()
	trainer.kill()
	r.server.kill()
	letGo()
	r.startServer()
	r.start(run.line("nnc-cluster", policy)...).exits(1).says("holds an unfinished run")
	run.requireSame(r.start(run.line("nnc-cluster", policy, "-resume")...), policy)
}

func TestAStuckWorkerIsOvertaken(t *testing.T) {
	testenv.OnlyExhaustive(t)
	t.Parallel()
	r, policy := newRig(t), filepath.Join(t.TempDir(), "policy")
	run := newRun(t, newCorpus(t), "-iterations=1")
	// It keeps sending heartbeats, and its time-out is far beyond the test's patience.
	stuck := riggedClang(t, "*", "echo >>$0.count; sleep 3600")
	worker, trainer := r.worker(stuck), r.start(run.line("nnc-cluster", policy)...)
	eventually(t, "an episode to stick", func() bool { return linesIn(stuck+".count") > 0 })
	r.worker("clang-22")
	run.requireSame(trainer, policy)
	require.Zero(t, resultOf[struct{ Episodes int }](worker.interrupt()).Episodes)
}

func TestOnlyAModuleThatAlwaysCrashesIsSetAside(t *testing.T) {
	t.Parallel()
	r, corpus, policy := newRig(t), newCorpus(t), filepath.Join(t.TempDir(), "policy")
	run := newRun(t, corpus, "-iterations=1", "-cc="+riggedClang(t, "m4*", "kill -SEGV $$"))
	require.Len(t, run.want.SetAside, 1)
	require.Contains(t, run.want.SetAside[0], "m4")

	// Here m5 fails too, but only once.
	compiler := riggedClang(t, "m[45]*", `case $module in m4*) echo >>$0.count; kill -SEGV $$;; esac; `+
		`[ -e $0.once ] || { echo >$0.once; exit 1; }`)
	r.worker(compiler)
	run.requireSame(r.start(run.line("nnc-cluster", policy)...).says("set aside module=.*m4"), policy)
	require.Equal(t, 3, linesIn(compiler+".count"))
	require.FileExists(t, compiler+".once")
}

func TestTheTrainerWaitsAndNamesTheWorkersThatItRefuses(t *testing.T) {
	t.Parallel()
	r, corpus, older := newRig(t), newCorpus(t), testenv.Tool(t, "clang-19")
	trainer := r.start("nnc-cluster", "collect", corpus, "-json", "-o", t.TempDir()).
		says("no worker is free on the queue .*clang version 22.*waiting")

	self, err := exec.LookPath("nnc-cluster")
	require.NoError(t, err)
	other := filepath.Join(t.TempDir(), "nnc-cluster")
	start(t, "sh", "-c", `cp -L "$0" "$1" && echo >>"$1"`, self, other).exits(0)
	refused := []*process{
		r.worker(older),
		r.start(other, "worker", "-json", "-cc=clang-22"),
		start(t, "nnc-cluster", "worker", "-json", "-cc=clang-22", "-temporal="+r.address, "-store="+t.TempDir()),
	}
	trainer.says("refused.*its processor or compiler version differs.*clang version 19").
		says("refused.*its nnc version differs").
		says("refused.*another -store")

	r.worker("clang-22")
	require.Equal(t, 6, resultOf[training.Collection](trainer).Episodes)
	for _, worker := range refused {
		require.Zero(t, resultOf[struct{ Episodes int }](worker.interrupt()).Episodes)
	}
}

func TestModelsAreTimedOnWorkersWhichShareTheirRatios(t *testing.T) {
	testenv.OnlyExhaustive(t)
	t.Parallel()
	r, policy := newRig(t), filepath.Join(t.TempDir(), "policy")
	corpus := []string{"zoo:perceptron-0", testenv.Data(t, "models", "mnist_cntk.onnx"), "-threads=1", "-json"}
	worker := r.worker(testenv.Tool(t, "gcc"))
	train := []string{"nnc-cluster", "train", "-cc=gcc", "-algorithm=bc", "-start=first", "-o", policy}
	summary := resultOf[training.Summary](r.start(append(train, corpus...)...))
	require.Zero(t, summary.Best.Failures)
	require.NotZero(t, summary.Best.Validation)
	worker.interrupt().exits(0)

	// A new worker, with an empty cache, could not measure the same again.
	r.start("GOMAXPROCS=1", "nnc-cluster", "worker", "-cc=gcc")
	collect := []string{
		"nnc-cluster", "collect", "-cc=gcc", "-greedy", "-trained-model=" + policy, "-o", t.TempDir(),
		"-threads=1", "-json",
	}
	collection := resultOf[training.Collection](r.start(append(collect, summary.Validation...)...))
	require.Zero(t, collection.Failures)
	require.InDelta(t, summary.Best.Validation, collection.MeanReward, 1e-12)

	r.start("GOMAXPROCS=2", "nnc-cluster", "collect", "-cc=gcc", "-o", t.TempDir(), corpus[0]).
		says("warning: worker .*times models on 2 cores, and this worker has 1").interrupt().exits(1)
}
