package clang

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/internal/testenv"
	"github.com/nnc/nnc/training"
)

func TestOnlyOptionsThatShapeTheCodeAreKept(t *testing.T) {
	const code = "-triple thumbv8m.main-none-eabi -Oz -target-feature -neon -mframe-pointer=all -ffunction-sections " +
		"-fno-use-init-array -debug-info-kind=limited -march=armv8-m.main -mllvm -inline-threshold=5 " +
		"-Xclang -fno-builtin"
	require.Equal(t, strings.Fields(code), confine(strings.Fields(code)))
	for _, other := range []string{
		"-load libx.so", "-fpass-plugin=libx", "-fplugin=libx", "-add-plugin x", "-plugin-arg-x -fy",
		"-Xclang -load -Xclang x", "-mllvm -view-isel-dags", "@file",
		"-mllvm -load=libx", "-mllvm -exec-on-ir-change=true", "-mllvm -info-output-file=1",
		"-mllvm=-load=libx", "-Xclang -mllvm=-load=libx", "-target-feature -mllvm=-load=libx", "-target-feature -load",
		"-triple @file", "-o x", "-ox", "-MJ x", "-working-directory ..",
		"-ftime-trace=..", "-fnew=/x", "-stats-file=x",
		"-module-dependency-dir x", "-mlink-bitcode-file x", "-save-temps=obj", "-coverage-notes-file=x", "--config=x",
		"-fprofile-instrument-use-path=x", "-fsanitize-ignorelist=x", "-fbasic-block-sections=list=x", "-ivfsoverlay x",
	} {
		require.Equal(t, []string{"-Os", "-fno-common"}, confine(strings.Fields("-Os "+other+" -fno-common")), other)
	}
}

func writeJSON(t *testing.T, path string, value any) {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, data, 0o666))
}

func heuristicSize(t *testing.T, corpus, module, clang string) int {
	env, err := NewEnvironment(t.Context(), []string{corpus}, clang)
	require.NoError(t, err)
	measured, err := env.(training.Measurer).Measure(t.Context(), module, advisor.Default(), advisor.Default())
	require.NoError(t, err)
	return int(measured.Metrics[0].A[0])
}

func TestStoredArgumentsReachNothingOutside(t *testing.T) {
	clang, corpus := anyClang(t), t.TempDir()
	require.NoError(t, os.CopyFS(corpus, os.DirFS("testdata/corpus1")))
	want := heuristicSize(t, corpus, "sum.c", clang)
	inProject(t)
	here, err := os.Getwd()
	require.NoError(t, err)
	before, path := snapshot(t), filepath.Join(corpus, "sum.c.cmd")
	extra := strings.Fields(strings.ReplaceAll("-load HERE/none.so -fpass-plugin=none.so -stats-file=HERE/stats "+
		"-ftime-trace=trace.json -diagnostic-log-file log -mllvm -info-output-file=HERE/info -ftime-report",
		"HERE", here))
	withoutCC1 := strings.TrimPrefix(string(read(t, path)), "-cc1\x00")
	require.NoError(t, os.WriteFile(path, []byte(withoutCC1+strings.Join(extra, "\x00")), 0o666))
	require.Equal(t, want, heuristicSize(t, corpus, "sum.c", clang))

	path = filepath.Join(corpus, descriptionFile)
	override := []string{"-Oz", "-MJ", here + "/a.c", "-fplugin=x"}
	writeJSON(t, path, description{Modules: []string{"sum.c"}, Command: override})
	require.Equal(t, want, heuristicSize(t, corpus, "sum.c", clang))
	require.Equal(t, before, snapshot(t))

	for message, d := range map[string]description{
		"outside the corpus": {Modules: []string{"../" + filepath.Base(corpus) + "/sum.c"}},
		"runs no program":    {Modules: []string{"sum.c"}, Clang: filepath.Join(corpus, "clang")},
	} {
		writeJSON(t, path, d)
		_, err := NewEnvironment(t.Context(), []string{corpus}, "")
		require.ErrorContains(t, err, message)
	}
}

func TestACorpusNeitherTouchesNorNeedsTheBuild(t *testing.T) {
	clang := testenv.Tool(t, "clang-22")
	for name, c := range map[string]struct{ shared, extra string }{
		"outputs": {"-g", "-gsplit-dwarf -ftest-coverage -fsave-optimization-record " +
			"--serialize-diagnostics a.dia -MJ old " +
			"-Wp,-MD,a.d -fstack-usage -ftime-trace -save-stats -save-temps=obj --output=x.o " +
			"-fmodules -fmodules-cache-path=cache"},
		"inputs": {
			"-ivfsoverlay overlay --warning-suppression-mappings=list -fsanitize=null -fsanitize-ignorelist=list",
			"",
		},
		"gcc's": {"-fno-omit-frame-pointer -fstack-protector-all", "-Werror -fconserve-stack -mindirect-branch=thunk " +
			"-mrecord-mcount -mtune=intel -fsanitize=bounds-strict -Wa,-mfoo --param x=1 -aux-info protos " +
			"-Wno-stringop-overflow @flags"},
		"target": {"--target=thumbv7em-none-eabi -mfloat-abi=hard -ffunction-sections", ""},
	} {
		t.Run(name, func(t *testing.T) {
			inProject(t, "old", "kept", "overlay", `{"version":0,"roots":[]}`,
				"list", "[unused]\nsrc:x\n", "flags", "-fanalyzer")
			plainly(t, clang+" -Oz -c a.c "+c.shared)
			want := measure(read(t, "a.o")).Text
			line := "env A=b gcc -Oz -c a.c " + c.shared + " " + c.extra
			writeJSON(t, "db", []entry{{Directory: ".", File: "a.c", Command: line}})
			before, corpus := snapshot(t), t.TempDir()
			_, err := Extract(t.Context(), "db", corpus, clang, nil)
			require.NoError(t, err)
			require.Equal(t, before, snapshot(t))
			require.NotContains(t, string(read(t, filepath.Join(corpus, "a.c.cmd"))), "/")
			t.Chdir(t.TempDir())
			require.Equal(t, want, heuristicSize(t, corpus, "a.c", ""))
		})
	}
}
