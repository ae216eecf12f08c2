package clang

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/internal/testenv"
)

// Clang's heuristic keeps the calls of leaf. Inlining them makes the code and the frames larger.
const framesSource = `extern void use(char *);
static void leaf(void) { char b[600]; use(b); use(b + 1); use(b + 2); use(b + 3); use(b + 4); use(b + 5); }
int f(void) { char a[600]; use(a); leaf(); use(a); return 1; }
int g(void) { char a[600]; use(a); leaf(); use(a); return 2; }
`

// inProject moves to a new folder that holds a.c and the files, which are given as names and texts in turn.
func inProject(t *testing.T, files ...string) {
	t.Chdir(t.TempDir())
	for file := range slices.Chunk(append([]string{"a.c", framesSource}, files...), 2) {
		require.NoError(t, os.MkdirAll(filepath.Dir(file[0]), 0o777))
		require.NoError(t, os.WriteFile(file[0], []byte(file[1]), 0o777))
	}
}

// plainly runs a command that must succeed, and returns what it printed.
func plainly(t *testing.T, line string) string {
	words := strings.Fields(line)
	printed, err := exec.Command(words[0], words[1:]...).CombinedOutput()
	require.NoError(t, err, "%s: %s", line, printed)
	return string(printed)
}

// advise is plainly for a command that must be advised.
func advise(t *testing.T, line string, o Options) string {
	compilation, err := Prepare(t.Context(), strings.Fields(line), false)
	require.NoError(t, err, line)
	require.NotNil(t, compilation, line)
	var printed bytes.Buffer
	o.Stdout, o.Stderr = &printed, &printed
	status, err := compilation.Run(t.Context(), o)
	require.NoError(t, err, line)
	require.Zero(t, status, "%s: %s", line, &printed)
	return printed.String()
}

// Of the objects of a.c, the first of these keeps the policy's and the second clang's.
var inlineAll, inlineAllIfSmaller = Options{Policy: always(1)}, Options{Policy: always(1), Search: 1}

func TestAdviceReachesAnyOutputThroughAnyWrapper(t *testing.T) {
	clang := testenv.Tool(t, "clang-22")
	t.Setenv("CCACHE_DIR", t.TempDir())
	const dated = framesSource + "#include <named.h>\nconst char *date = __DATE__;"
	for name, c := range map[string]struct{ needs, line, object string }{
		"--output":           {"", "CLANG -Oz -c a.c --output x.o", "x.o"},
		"-working-directory": {"", "CLANG -Oz -c b.c -working-directory HERE/sub -o x.o", "sub/x.o"},
		"-Fo":                {"", "CLANG --driver-mode=cl -O1 -c -Fosub/ -- a.c", "sub/a.obj"},
		"response files":     {"", "CLANG @outer", "x y.o"},
		"-save-temps":        {"", "CLANG -Oz -c a.c -save-temps", "a.o"},
		"an assembler":       {"as", "CLANG -Oz -c a.c -fno-integrated-as", "a.o"},
		"Mach-O":             {"", "CLANG -Oz -c a.c --target=arm64-apple-macos", "a.o"},
		"WebAssembly":        {"", "CLANG -Oz -c a.c --target=wasm32", "a.o"},
		"ccache":             {"ccache", "ccache CLANG -Oz -c a.c", "a.o"},
		"env":                {"", "env CPATH=sub SOURCE_DATE_EPOCH=86400 nice -n 1 CLANG -Oz -c dated.c", "dated.o"},
		"another folder":     {"", "env -C sub timeout 600 CLANG -Oz -c b.c", "sub/b.o"},
		"a script":           {"", "./compile -c dated.c", "dated.o"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.needs != "" {
				testenv.Tool(t, c.needs)
			}
			inProject(t, "sub/b.c", framesSource, "sub/named.h", "", "dated.c", dated,
				"outer", "-Oz @sub/inner", "sub/inner", "-c a.c\r\n-o 'x y.o'",
				"compile", "#!/bin/sh\nSOURCE_DATE_EPOCH=86400 exec "+clang+` -Oz -Isub "$@" 3<&- 4<&-`)
			here, err := os.Getwd()
			require.NoError(t, err)
			line := strings.NewReplacer("CLANG", clang, "HERE", here).Replace(c.line)
			plainly(t, line)
			own := read(t, c.object)
			require.Empty(t, advise(t, line, inlineAll))
			advised := read(t, c.object)
			require.NotEqual(t, own, advised)
			require.Equal(t, c.object == "dated.o", bytes.Contains(advised, []byte("Jan  2 1970")))
			advise(t, line, inlineAllIfSmaller)
			require.LessOrEqual(t, measure(read(t, c.object)).Text, measure(own).Text)
		})
	}
}

func TestCommandsThatUseAStreamAreLeftAlone(t *testing.T) {
	clang := anyClang(t)
	inProject(t, "outer", "@inner", "inner", "-DA=\\' @fifo", "sub/a.cfg", "@../fifo", "sub/b.c", "", "open.h", "")
	require.NoError(t, syscall.Mkfifo("fifo", 0o666)) // opening it would block
	require.NoError(t, os.Symlink("fifo", "link"))
	open, err := os.Open("open.h")
	require.NoError(t, err)
	defer closeAll(open)
	descriptor := fmt.Sprint("/dev/fd/", open.Fd())
	for _, args := range []string{
		"-x c fifo", "-x c -", "a.c @fifo", "a.c @outer",
		"a.c --config sub/a.cfg", "a.c -include link", "a.c -includefifo",
		"a.c -fsanitize-ignorelist=fifo", "a.c -include " + descriptor, "b.c -working-directory sub -include ../fifo",
		"a.c -o -", "a.c -ofifo", "a.c --output=link", "a.c -o " + descriptor, "a.c -MD -MFfifo",
	} {
		compilation, err := Prepare(t.Context(), strings.Fields(clang+" -Oz -c "+args), false)
		require.NoError(t, err, args)
		require.Nil(t, compilation, args)
	}
}

func TestAHeaderThatIsAPipeIsReadOnce(t *testing.T) {
	clang := anyClang(t)
	for _, flags := range []string{"", "-MMD"} {
		inProject(t, "b.c", `#include "fifo.h"`)
		require.NoError(t, syscall.Mkfifo("fifo.h", 0o666))
		written := make(chan error)
		go func() { written <- os.WriteFile("fifo.h", []byte("int answer = 42;"), 0o666) }()
		advise(t, clang+" -Oz -c b.c "+flags, inlineAll)
		require.NoError(t, <-written)
		require.Contains(t, string(read(t, "b.o")), "answer")
	}
}

func TestAnObjectThatLinksOtherwiseIsNotKept(t *testing.T) {
	const calls = "int f(int *p) { return push(p, 1); } int g(int *p) { return push(p, 2); }"
	const shared = "template <class T> T many(T x) { return use(x) + use(x + 1) * use(x + 2) + use(x + 3); }\n"
	const users = "int f(int x) { return many(x); } int g(int x) { return many(x + 1); }"
	clang := testenv.Tool(t, "clang-22")
	inProject(t,
		"inline.c", "inline int push(int *p, int i) { return p[i]; }"+calls,
		"constant.c", "void never(void);"+
			"static int push(int *p, int i) { if (!__builtin_constant_p(i)) never(); return *p; }"+
			"int f(int *p) { return push(p, 1); }",
		"template.cc", "int use(int);"+shared+users,
		"many.h", "int use(int);"+shared, "user.cc", "#include \"many.h\"\n"+users)
	for _, target := range []string{"x86_64-linux-gnu", "arm64-apple-macos", "x86_64-windows-msvc", "wasm32"} {
		for _, c := range []struct {
			source  string
			choice  float64
			differs bool
		}{{"inline.c", 0, false}, {"constant.c", 0, false}, {"template.cc", 1, false}, {"user.cc", 1, true}} {
			if c.source == "inline.c" && strings.HasSuffix(target, "msvc") {
				c.differs = true // there C's inline functions are shared, as those of C++ are
			}
			line := clang + " -Oz -mno-incremental-linker-compatible -o x.o --target=" + target + " -c " + c.source
			plainly(t, line)
			own, err := readLinkage(read(t, "x.o"))
			require.NoError(t, err)
			advise(t, line, Options{Policy: always(c.choice)})
			kept, err := readLinkage(read(t, "x.o"))
			require.NoError(t, err)
			require.Equal(t, c.differs, len(kept) != len(own), "%s: %v for %v", line, kept, own)
		}
	}
}

func TestMemcpyMayBeAddedOnlyWhereTheProgramMustHaveIt(t *testing.T) {
	const appends = "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6appendEPKc"
	none := func(string) bool { return false }
	for _, c := range []struct {
		own   linkage
		added string
		links bool
	}{
		{linkage{appends: needs}, "memcpy", true},
		{linkage{appends: needs}, "other", false},
		{linkage{appends: shares}, "memcpy", false},
		{linkage{"_ZSt20__throw_length_errorPKc": needs}, "memcpy", false}, // which firmware often defines itself
		{linkage{}, "memset", false},
	} {
		require.Equal(t, c.links, linkage{c.added: needs}.standsInFor(c.own, none), "%s beside %v", c.added, c.own)
	}
}

func TestAdviceSurvivesBesideAnExternalBody(t *testing.T) {
	forEachClang(t, func(t *testing.T, clang string) {
		inProject(t, "b.c", "inline int get(int *p) { return *p; } int use(int);"+
			"static int own(int x) { return use(x) + 1; }"+
			"int f(int *p) { return own(get(p)); }")
		advise(t, clang+" -Oz -c b.c -fstack-usage", Options{Policy: always(0)})
		require.Contains(t, string(read(t, "b.su")), "own")
		kept, err := readLinkage(read(t, "b.o"))
		require.NoError(t, err)
		require.Equal(t, linkage{"f": defines, "use": needs}, kept)
	})
}

func snapshot(t *testing.T) map[string]string {
	names, err := filepath.Glob("*")
	require.NoError(t, err)
	files := map[string]string{}
	for _, name := range names {
		files[name] = string(read(t, name))
	}
	return files
}

func TestWarningsAndFilesDescribeTheObjectKept(t *testing.T) {
	forEachClang(t, func(t *testing.T, clang string) {
		inProject(t)
		line := clang + " -Oz -c a.c -Wframe-larger-than=1000 -fstack-usage -g -gsplit-dwarf -ftest-coverage" +
			" -MMD -MJ a.json -fsave-optimization-record --serialize-diagnostics a.dia"
		require.Empty(t, plainly(t, line))
		own := snapshot(t)
		require.Empty(t, advise(t, line, inlineAllIfSmaller))
		require.Equal(t, own, snapshot(t))

		require.Equal(t, 2, strings.Count(advise(t, line, inlineAll), "exceeds limit"))
		for name, text := range snapshot(t) {
			depends := slices.Contains([]string{"a.o", "a.su", "a.dwo", "a.dia", "a.opt.yaml"}, name)
			require.Equal(t, depends, text != own[name], name)
		}

		plainly(t, line+" -Werror")
		own = snapshot(t)
		require.Empty(t, advise(t, line+" -Werror", inlineAll))
		require.Equal(t, own, snapshot(t))
	})
}

func TestRecordedCommandLinesAreTheUsers(t *testing.T) {
	forEachClang(t, func(t *testing.T, clang string) {
		inProject(t)
		line := clang + ` -Oz -c a.c -g -gz -grecord-command-line -frecord-command-line -DQUOTED="\$"`
		plainly(t, line)
		own := read(t, "a.o")
		advise(t, line, Options{TrainingLog: t.TempDir()})
		require.Equal(t, own, read(t, "a.o"))
		advise(t, line, inlineAll)
		advised := read(t, "a.o")
		require.NotEqual(t, own, advised)
		require.NotContains(t, string(advised), "-###")
		advise(t, line, inlineAll)
		require.Equal(t, advised, read(t, "a.o"), "the channel's path differs each time")

		for flags, isAdvised := range map[string]bool{
			"-fembed-bitcode": false, "-Xclang -fembed-bitcode=all": false,
			"--target=x86_64-windows-msvc -g -gcodeview":                            false,
			"--target=x86_64-windows-msvc -g -gcodeview -gno-codeview-command-line": true,
		} {
			compilation, err := Prepare(t.Context(), strings.Fields(clang+" -Oz -c a.c "+flags), false)
			require.NoError(t, err)
			require.Equal(t, isAdvised, compilation != nil, flags)
		}
	})
}

func TestDiagnosticsOnATerminalKeepTheirColours(t *testing.T) {
	clang := anyClang(t)
	inProject(t)
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	screen, terminal, err := pty.Open()
	require.NoError(t, err)
	defer closeAll(screen)
	compilation, err := Prepare(t.Context(), strings.Fields(clang+" -Oz -c a.c -Wframe-larger-than=1000"), false)
	require.NoError(t, err)
	_, err = compilation.Run(t.Context(), Options{Policy: always(1), Stderr: terminal})
	require.NoError(t, err)
	closeAll(terminal)
	var shown bytes.Buffer
	_, _ = shown.ReadFrom(screen) // a terminal ends in an error
	require.Contains(t, shown.String(), "\x1b[1m")
	require.NotContains(t, shown.String(), "\r\r")
}
