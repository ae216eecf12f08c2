package corpus

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/internal/testenv"
	"github.com/nnc/nnc/policies"
)

const (
	clangCorpus = "../../../clang/testdata/corpus1"
	model       = "../../../compiler/testdata/double.onnx"
)

func open(t *testing.T, line ...string) (*Corpus, error) {
	t.Helper()
	var source Flags
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	source.Register(flags)
	require.NoError(t, flags.Parse(line))
	return source.Open(&cli.Call{Context: t.Context(), Flags: flags}, flags.Args(), Training)
}

func TestWhatBelongsToAnotherCompilerIsRefused(t *testing.T) {
	for arg, message := range map[string]string{
		"--threads=1":       "-threads does not apply to a clang corpus",
		"--dim=n=1":         "-dim does not apply to a clang corpus",
		"--objective=speed": "the objective of a clang corpus is size",
		"zoo":               "zoo is not a clang corpus, so it cannot join one",
	} {
		_, err := open(t, clangCorpus, arg)
		require.EqualError(t, err, message)
	}
}

func TestEachCompilersCorpusRunsOnAWorker(t *testing.T) {
	samples := map[string]struct {
		cc, policy string
		line       []string
	}{
		"nnc":     {"gcc", policies.Size, []string{model, "zoo:perceptron-0", "--dim=n=3", "--objective=size"}},
		"clang":   {"clang-22", policies.Clang, []string{clangCorpus}},
		"program": {"/bin/sh", "", []string{"--env=python3 ../../../examples/pipe/jobs.py", "queue-1", "queue-2"}},
	}
	for _, compiler := range Compilers {
		t.Run(compiler.Name, func(t *testing.T) {
			require.Contains(t, samples, compiler.Name)
			sample := samples[compiler.Name]
			cc, named := testenv.Tool(t, sample.cc), []string(nil)
			if compiler != &anyProgram {
				sample.line, named = append(sample.line, "--cc="+cc), []string{cc}
			}
			here, err := open(t, sample.line...)
			require.NoError(t, err)
			defer func() { require.NoError(t, here.Close()) }()
			require.Same(t, compiler, here.Compiler)
			require.Equal(t, sample.policy, here.ReleasePolicy())

			offers, err := Offers(t.Context(), named)
			require.NoError(t, err)
			require.Equal(t, cc, offers[here.Needs()])

			there := send(t, here, cc)
			defer func() { require.NoError(t, there.Close()) }()
			require.Equal(t, here.Needs(), there.Needs())
			require.Equal(t, here.Describe().Objective, there.Describe().Objective)
			require.Len(t, there.Describe().Modules, len(here.Describe().Modules))
			for _, module := range there.Describe().Modules {
				_, err := there.Run(t.Context(), module.Name, advisor.Default())
				require.NoError(t, err)
			}
		})
	}
}

func TestAWorkerWhoseProgramDiffersIsRefused(t *testing.T) {
	t.Setenv("MODULES", "2")
	here, err := open(t, "--env=python3 ../../../examples/pipe/jobs.py --modules=$MODULES")
	require.NoError(t, err)
	defer func() { require.NoError(t, here.Close()) }()
	parcel, err := here.Pack()
	require.NoError(t, err)
	t.Setenv("MODULES", "3")
	_, err = parcel.Open(t.Context(), t.TempDir(), "", func() error { return nil })
	require.ErrorContains(t, err, "not the same here as on the trainer")
}

func send(t *testing.T, c *Corpus, cc string) *Corpus {
	t.Helper()
	parcel, err := c.Pack()
	require.NoError(t, err)
	text, err := json.Marshal(parcel)
	require.NoError(t, err)
	require.NotContains(t, string(text), "testdata", "a path of the trainer's")
	var received Parcel
	require.NoError(t, json.Unmarshal(text, &received))
	dir := t.TempDir()
	opened, err := received.Open(t.Context(), dir, cc, func() error {
		for name, source := range parcel.Files {
			contents, err := os.ReadFile(source)
			require.NoError(t, err)
			require.NoError(t, outfile.MkdirAll(filepath.Dir(filepath.Join(dir, name))))
			require.NoError(t, outfile.Write(filepath.Join(dir, name), contents))
		}
		return nil
	})
	require.NoError(t, err)
	return opened
}
