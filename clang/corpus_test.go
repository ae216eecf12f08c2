package clang

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/internal/testenv"
	"github.com/nnc/nnc/training"
)

// extractSample uses both forms of entry, a build that is set up for gcc, and entries to be left out.
func extractSample(t *testing.T, clang string) string {
	project, err := filepath.Abs("testdata/project")
	require.NoError(t, err)
	scratch := t.TempDir()
	database, err := json.Marshal([]map[string]any{
		{"directory": project, "file": "score.cc",
			"command": `ccache g++ -O2 "-DNOTE=a b" -MD -MF ` + scratch + "/score.d " +
				"-c score.cc -o " + scratch + "/score.o"},
		{"directory": project, "file": "main.cc", "arguments": []string{"g++", "-Oz", "-flto", "-c", "main.cc"}},
		{"directory": project, "file": "main.cc", "arguments": []string{"g++", "-O0", "-c", "main.cc"}},
		{"directory": project, "file": "start.S", "arguments": []string{"g++", "-c", "start.S"}},
		{"directory": project, "file": "gone.cc", "arguments": []string{"g++", "-Oz", "-c", "gone.cc"}},
	})
	require.NoError(t, err)
	marked := append([]byte("\ufeff"), database...)
	require.NoError(t, os.WriteFile(filepath.Join(scratch, "compile_commands.json"), marked, 0o666))
	dir := filepath.Join(t.TempDir(), "corpus")
	result, err := Extract(t.Context(), scratch, dir, clang, nil)
	require.NoError(t, err)
	require.Equal(t, 2, result.Modules)
	require.Equal(t, []string{filepath.Join(project, "gone.cc")}, result.Failed)
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	require.Len(t, left, 1, "the build's own files must not be written")
	return dir
}

func TestACorpusIsAnEnvironment(t *testing.T) {
	forEachClang(t, func(t *testing.T, clang string) {
		env, err := NewEnvironment(t.Context(), []string{extractSample(t, clang)}, "")
		require.NoError(t, err)
		want := []training.Module{{Name: "score.cc", Family: "program"}, {Name: "main.cc", Family: "program"}}
		require.Equal(t, want, env.Describe().Modules)

		never := advisor.Func(func(*advisor.Query) (int, error) { return 0, nil })
		result, err := env.Run(t.Context(), "score.cc", advisor.Default())
		require.NoError(t, err)
		require.Zero(t, result.Reward)
		result, err = env.Run(t.Context(), "score.cc", never)
		require.NoError(t, err)
		require.Negative(t, result.Reward)

		sum := 0.0
		for _, source := range []string{"score.cc", "main.cc"} {
			measured, err := env.(training.Measurer).Measure(t.Context(), source, advisor.Default(), never)
			require.NoError(t, err)
			require.EqualValues(t, measure(build(t, clang, source, nil)).Text, measured.Metrics[0].A[0])
			built := build(t, clang, source, &Options{Policy: always(0)})
			require.EqualValues(t, measure(built).Text, measured.Metrics[0].B[0])
			sum += measured.Metrics[0].B[0]
		}
		linked, err := env.(training.CorpusMeasurer).MeasureCorpus(t.Context(), advisor.Default(), never)
		require.NoError(t, err)
		require.Less(t, linked[0].B[0], sum, "the linker merges the inline functions")
		require.Greater(t, linked[0].B[0], sum/2)
		require.Equal(t, linked[0].B[0], linked[1].B[0]+linked[2].B[0], "it has only code and unwind tables")
		require.NotEmpty(t, linked[0].Changes)
	})
}

func TestPartsAccountForWhatADecisionChanges(t *testing.T) {
	forEachClang(t, func(t *testing.T, clang string) {
		env, err := NewEnvironment(t.Context(), []string{extractSample(t, clang)}, "")
		require.NoError(t, err)
		before, err := env.Run(t.Context(), "score.cc", advisor.Default())
		require.NoError(t, err)
		for _, name := range []string{
			"_Z5clampiii in _ZL5weighib", "_ZNK7PolygonILi3EE7longestEv in _ZNK7PolygonILi3EE6closesEv",
		} {
			site := training.Site{Kind: "inlining", Name: name}
			after, err := env.Run(t.Context(), "score.cc", advisor.Func(func(q *advisor.Query) (int, error) {
				if q.Site == site.Name {
					return 1 - q.Default, nil
				}
				return q.Default, nil
			}))
			require.NoError(t, err)
			costs, saved := map[string]float64{}, 0.0
			for _, part := range before.Parts {
				costs[part.Name] = part.Cost
			}
			for _, part := range after.Parts {
				if slices.Contains(part.Sites, site) {
					saved += costs[part.Name] - part.Cost
				}
			}
			require.NotZero(t, saved, name)
			require.InDelta(t, after.Reward, saved, math.Abs(after.Reward)/4)
		}
	})
}

func TestACorpusOfFormat1StillRuns(t *testing.T) {
	forEachClang(t, func(t *testing.T, clang string) {
		env, err := NewEnvironment(t.Context(), []string{"testdata/corpus1"}, clang)
		require.NoError(t, err)
		require.Equal(t, []training.Module{{Name: "sum.c", Family: "program"}}, env.Describe().Modules)
		result, err := env.Run(t.Context(), "sum.c", advisor.Func(func(*advisor.Query) (int, error) { return 0, nil }))
		require.NoError(t, err)
		require.Negative(t, result.Reward, "its small function is worth inlining")
	})
}

func TestCorpusDescriptions(t *testing.T) {
	clang := anyClang(t)
	dir := extractSample(t, clang)
	for text, message := range map[string]string{
		`{"modules": ["main.cc"], "has_thinlto": false, "nnc_format": 1, ` +
			`"nnc_clang": "clang", "nnc_clang_version": "clang version 17.0.1"}`: "",
		`{"modules": ["main.cc"], "has_thinlto": false}`:                                     "",
		`{"modules": ["main.cc"], "has_thinlto": false, "global_command_override": ["-Oz"]}`: "",
		`{"modules": ["main.cc"], "nnc_format": 2}`:                                          "use a newer nnc",
		`{"modules": ["main.cc"], "has_thinlto": true}`:                                      "main.cc.thinlto.bc",
		`{"modules": ["gone.cc"]}`:                                                           "gone.cc.bc",
		`{"modules": [`:                                                                      "is damaged",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, descriptionFile), []byte(text), 0o666))
		env, err := NewEnvironment(t.Context(), []string{dir}, clang)
		if message != "" {
			require.ErrorContains(t, err, message)
			continue
		}
		require.NoError(t, err)
		_, err = env.Run(t.Context(), "main.cc", advisor.Random(1))
		require.NoError(t, err, text)
	}
}

func TestReplayFilesThatNumberTheirSitesStillApply(t *testing.T) {
	env, err := NewEnvironment(t.Context(), []string{extractSample(t, anyClang(t))}, "")
	require.NoError(t, err)
	recorder := advisor.NewRecorder(advisor.Random(3))
	want, err := env.Run(t.Context(), "score.cc", recorder)
	require.NoError(t, err)
	require.NotZero(t, want.Reward)
	numbered := recorder.Decisions()
	for i := range numbered {
		numbered[i].Site = fmt.Sprint("score.cc#", i)
	}
	got, err := env.Run(t.Context(), "score.cc", advisor.Replay(numbered, advisor.Default()))
	require.NoError(t, err)
	require.Equal(t, want.Reward, got.Reward)
}

func TestAThinLTOCorpusHasItsImports(t *testing.T) {
	clang := testenv.Tool(t, "clang-22")
	testenv.Tool(t, "ld.lld-22")
	inProject(t, "main.c", "int next(int); int main(int n, char **v) { return next(n); }",
		"next.c", "int next(int x) { return x + 1; }",
		"corpus/"+descriptionFile, `{"modules": ["main"], "has_thinlto": true, "global_command_override": ["-Oz"]}`)
	plainly(t, clang+" -Oz -flto=thin -c main.c next.c")
	plainly(t, clang+" -Oz -flto=thin -fuse-ld=lld main.o next.o -Wl,--save-temps=import,--thinlto-emit-index-files")
	require.NoError(t, os.Rename("main.o.3.import.bc", "corpus/main.bc"))
	require.NoError(t, os.Rename("main.o.thinlto.bc", "corpus/main.thinlto.bc"))
	env, err := NewEnvironment(t.Context(), []string{"corpus"}, clang)
	require.NoError(t, err)
	result, err := env.Run(t.Context(), "main", advisor.Func(func(*advisor.Query) (int, error) { return 0, nil }))
	require.NoError(t, err)
	require.NotZero(t, result.Reward, "the call into the other module is asked about")
}
