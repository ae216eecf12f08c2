package clang

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/internal/testenv"
	"github.com/nnc/nnc/logger"
)

const includer = `#include "b.h"`

const linkagesSource = `void use(int); struct Guard { ~Guard(); };
#define BODY(n) { use(x); use(x + n); use(x * n); }
static void local(int x) BODY(2)
inline void shared(int x) BODY(3)
inline void twin(int x) BODY(3)
void exported(int x) BODY(4)
inline void pointed(int x) BODY(5)
inline void guarded(int x) { Guard g; use(x); }
void (*pointer)(int) = pointed;
extern "C" void f(int x) { local(x); shared(x); twin(x); exported(x); pointed(x); guarded(x); local(x); shared(x); }
`

func loggedSites(t *testing.T, line string, o Options) map[string]*advisor.Query {
	o.TrainingLog = t.TempDir()
	require.Empty(t, advise(t, line, o))
	log, err := logger.Read(filepath.Join(o.TrainingLog, "inlining.log"))
	require.NoError(t, err)
	sites := map[string]*advisor.Query{}
	for _, record := range log.Records {
		q, _, err := advisor.Recall(log.Header, record)
		require.NoError(t, err)
		sites[q.Site] = q
	}
	return sites
}

func TestSitesKnowTheirNamesAndLinkage(t *testing.T) {
	forEachClang(t, func(t *testing.T, clang string) {
		inProject(t, "it's/b.cc", includer, "it's/b.h", linkagesSource)
		sites := loggedSites(t, clang+" -Oz -fcolor-diagnostics -c it's/b.cc", Options{Policy: always(1)})
		for site, want := range map[string]map[string]float64{
			"_ZL5locali in f":    {"is_local": 1, "is_shared": 0, "calls": 2, "inlined": 0},
			"_Z6sharedi in f":    {"is_shared": 1, "calls": 2, "addresses": 0, "twins": 2, "table_bytes": 0},
			"_Z8exportedi in f":  {"is_exported": 1, "is_local": 0},
			"_Z7pointedi in f":   {"calls": 1, "addresses": 1, "twins": 1},
			"_Z7guardedi in f":   {"is_shared": 1},
			"_Z6sharedi in f #2": {"calls_left": 1, "inlined": 1, "kept": 0},
		} {
			require.Contains(t, slices.Collect(maps.Keys(sites)), site)
			for feature, value := range want {
				require.Equal(t, value, sites[site].Shared[column("nnc_callee_"+feature)], "%s of %s", feature, site)
			}
			require.Positive(t, sites[site].Shared[column("nnc_callee_bytes")])
			require.Positive(t, sites[site].Shared[column("nnc_callee_unwind_bytes")])
		}
		require.Positive(t, sites["_Z7guardedi in f"].Shared[column("nnc_callee_table_bytes")])
	})
}

var inlineTwin = []advisor.Decision{{Kind: "inlining", Site: "_Z4twini in f", Option: "inline"}}

func TestAReplayNamesItsCalls(t *testing.T) {
	forEachClang(t, func(t *testing.T, clang string) {
		inProject(t, "b.cc", "#warning once\n"+includer, "b.h", linkagesSource)
		line := clang + " -Oz -c b.cc"
		warned := plainly(t, line)
		require.Contains(t, factsOf(read(t, "b.o")), "_Z4twini")
		require.Equal(t, warned, advise(t, line, Options{Replay: inlineTwin}))
		require.NotContains(t, factsOf(read(t, "b.o")), "_Z4twini")
		require.Contains(t, factsOf(read(t, "b.o")), "_Z6sharedi")
	})
}

// counting returns a wrapper around clang, and a function that counts its compilations since the last count.
func counting(t *testing.T, clang string) (wrapper string, count func() int) {
	script := "#!/bin/sh\ncase \"$*\" in *-###*) ;; *b.cc*) echo >>runs ;; esac\nexec " + clang + ` "$@"`
	require.NoError(t, os.WriteFile("clang", []byte(script), 0o777))
	return "./clang", func() int {
		defer func() { require.NoError(t, os.Remove("runs")) }()
		return len(read(t, "runs"))
	}
}

func TestARebuildTakesOneCompilationAndGivesTheSameBytes(t *testing.T) {
	inProject(t, "b.cc", includer, "b.h", linkagesSource)
	wrapper, count := counting(t, anyClang(t))
	line, remembered := wrapper+" -Oz -c b.cc", Options{Replay: inlineTwin, Identity: "one"}
	advise(t, line, remembered)
	first := read(t, "b.o")
	require.Equal(t, 2, count())
	require.NoError(t, os.Remove("b.o"))
	advise(t, line, remembered)
	require.Equal(t, 1, count())
	require.Equal(t, first, read(t, "b.o"))

	changed := strings.Replace(linkagesSource, "{ local(x);", "{ exported(x); local(x);", 1)
	require.NoError(t, os.WriteFile("b.h", []byte(changed), 0o666))
	advise(t, line, remembered)
	require.Equal(t, 2, count(), "the old answers are not tried on a header that has changed")
	rebuilt := read(t, "b.o")
	advise(t, line, Options{Replay: inlineTwin})
	require.Equal(t, read(t, "b.o"), rebuilt)

	advise(t, line, Options{Policy: always(1), Identity: "another"})
	require.NotEqual(t, rebuilt, read(t, "b.o"))
}

func TestASearchParsesOnceMore(t *testing.T) {
	source, header := read(t, "testdata/project/score.cc"), read(t, "testdata/project/shapes.h")
	inProject(t, "b.cc", string(source), "shapes.h", string(header))
	wrapper, count := counting(t, anyClang(t))
	plainly(t, wrapper+" -Oz -g -c b.cc")
	plain := measure(read(t, "b.o")).Text
	count()
	advise(t, wrapper+" -Oz -g -c b.cc", Options{Search: 6})
	require.Equal(t, 1, count())
	require.Less(t, measure(read(t, "b.o")).Text, plain)
}

func TestCcacheKeepsAdvisedAndPlainObjectsApart(t *testing.T) {
	line := testenv.Tool(t, "ccache") + " " + anyClang(t) + " -Oz -MD -c b.cc"
	t.Setenv("CCACHE_DIR", t.TempDir())
	inProject(t, "b.cc", includer, "b.h", linkagesSource)
	remembered := Options{Replay: inlineTwin, Identity: "one"}
	advise(t, line, remembered)
	advised := read(t, "b.o")

	plainly(t, "ccache --zero-stats")
	advise(t, line, remembered)
	require.Equal(t, advised, read(t, "b.o"))
	plainly(t, line)
	require.NotEqual(t, advised, read(t, "b.o"))
	require.Contains(t, plainly(t, "ccache --print-stats"), "\ncache_miss\t0\n")
}

func TestALinkWithLTOIsAdvised(t *testing.T) {
	clang := testenv.Tool(t, "clang-22")
	testenv.Tool(t, "ld.lld-22")
	inProject(t, "use.c", `#include <stdio.h>
		int f(void), g(void);
		void use(char *p) { *p = 'x'; putchar(*p); putchar('y'); putchar('z'); }
		int main(void) { return f() + g() - 3; }`)
	for _, mode := range []string{"-flto=full", "-flto=thin"} {
		plainly(t, clang+" -Oz -c a.c use.c "+mode)
		line := clang + " -Oz -fuse-ld=lld a.o use.o -o program -Wl,-Map=map,--thinlto-cache-dir=cache " + mode
		plainly(t, line)
		own, ownMap, printed := read(t, "program"), read(t, "map"), plainly(t, "./program")

		sites := loggedSites(t, line, inlineAll)
		require.Contains(t, sites, "use in leaf", mode)
		require.Positive(t, sites["use in leaf"].Shared[column("nnc_callee_bytes")])
		require.Greater(t, measure(read(t, "program")).Text, measure(own).Text)
		require.Equal(t, printed, plainly(t, "./program"))

		require.Empty(t, advise(t, line, inlineAllIfSmaller))
		require.Equal(t, own, read(t, "program"))
		require.Equal(t, ownMap, read(t, "map"))
	}
}

func TestAFunctionThatMustStayDoesNotSpoilTheOtherAdvice(t *testing.T) {
	inProject(t, "b.h", linkagesSource, "b.cc", includer+"\ninline void own(int x) BODY(6)\nvoid g(int x) { own(x); }")
	inlineOwn := advisor.Decision{Kind: "inlining", Site: "_Z3owni in _Z1gi", Option: "inline"}
	advise(t, anyClang(t)+" -Oz -c b.cc", Options{Replay: append(inlineTwin, inlineOwn)})
	require.Contains(t, factsOf(read(t, "b.o")), "_Z3owni")
	require.NotContains(t, factsOf(read(t, "b.o")), "_Z4twini")
}

func TestCallsThroughALocalAliasAreCounted(t *testing.T) {
	inProject(t, "b.cc", includer, "b.h", linkagesSource)
	sites := loggedSites(t, anyClang(t)+" -Oz -fPIC -fno-semantic-interposition -c b.cc", Options{})
	require.EqualValues(t, 1, sites["_Z8exportedi in f"].Shared[column("nnc_callee_calls")])
	require.Negative(t, sites["_Z8exportedi in f"].Shared[savingColumn])
}
