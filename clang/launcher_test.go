package clang

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/testenv"
	"github.com/nnc/nnc/logger"
	"github.com/nnc/nnc/modelrunner"
)

func TestMain(m *testing.M) {
	if compiler := os.Getenv("NNC_TEST_STALL"); compiler != "" {
		stall(compiler)
	}
	cache, err := os.MkdirTemp("", "nnc-test-cache")
	if err == nil {
		err = os.Setenv("XDG_CACHE_HOME", cache)
	}
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(cache) }()
	m.Run()
}

func forEachClang(t *testing.T, test func(t *testing.T, clang string)) {
	for _, name := range testenv.Sample(1, []string{"clang-22", "clang-19"}) {
		t.Run(name, func(t *testing.T) { test(t, testenv.Tool(t, name)) })
	}
}

func anyClang(t *testing.T) string { return testenv.Tool(t, "clang-22", "clang-19") }

func always(choice float64) *modelrunner.Policy {
	return &modelrunner.Policy{Name: "always", Signatures: []modelrunner.Signature{{
		Name: "action", Outputs: []features.Spec{{Name: "inlining_decision", Type: features.Int64}},
		Start: func([][]int) (*modelrunner.Runner, error) {
			run := func() error { return nil }
			return &modelrunner.Runner{Outputs: []features.Values{{choice}}, OutputShapes: [][]int{{1}}, Run: run}, nil
		},
	}}}
}

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// build compiles a source of the sample project, with plain clang if options is nil.
func build(t *testing.T, clang, source string, options *Options, flags ...string) []byte {
	object := filepath.Join(t.TempDir(), "out.o")
	command := append([]string{clang, "-Oz", "-Werror", "-c", "testdata/project/" + source, "-o", object}, flags...)
	if options == nil {
		require.NoError(t, exec.Command(clang, command[1:]...).Run())
		return read(t, object)
	}
	compilation, err := Prepare(t.Context(), command, true)
	require.NoError(t, err)
	status, err := compilation.Run(t.Context(), *options)
	require.NoError(t, err)
	require.Zero(t, status)
	return read(t, object)
}

func TestTheDefaultAdviceGivesClangsOwnObject(t *testing.T) {
	forEachClang(t, func(t *testing.T, clang string) {
		for _, level := range []string{"-Oz", "-Os", "-O2"} {
			logs := t.TempDir()
			logged := build(t, clang, "score.cc", &Options{TrainingLog: logs}, level)
			require.Equal(t, build(t, clang, "score.cc", nil, level), logged)
			log, err := logger.Read(filepath.Join(logs, "inlining.log"))
			require.NoError(t, err)
			seen := map[int]bool{}
			for _, record := range log.Records {
				q, choice, err := advisor.Recall(log.Header, record)
				require.NoError(t, err)
				require.Equal(t, q.Default, choice)
				require.Positive(t, q.Shared[column(displaced)])
				seen[choice] = true
			}
			require.True(t, seen[1] && (seen[0] || level != "-Oz"), "the sample must have calls of both kinds")
		}
	})
}

func TestTheSmallerObjectIsKeptAndStillWorks(t *testing.T) {
	forEachClang(t, func(t *testing.T, clang string) {
		plain := measure(build(t, clang, "score.cc", nil)).Text
		for choice := range 2 {
			alone := build(t, clang, "score.cc", &Options{Policy: always(float64(choice))})
			require.NotEqual(t, plain, measure(alone).Text)
			kept := measure(build(t, clang, "score.cc", &Options{Policy: always(float64(choice)), Search: 1})).Text
			require.Equal(t, min(plain, measure(alone).Text), kept)

			dir := t.TempDir()
			require.NoError(t, os.WriteFile(filepath.Join(dir, "score.o"), alone, 0o666))
			link := exec.Command(clang, "testdata/project/main.cc", filepath.Join(dir, "score.o"),
				"-o", filepath.Join(dir, "program"))
			require.NoError(t, link.Run())
			require.NoError(t, exec.Command(filepath.Join(dir, "program")).Run())
		}
	})
}

func TestSearchFindsASmallerObjectAndRepeats(t *testing.T) {
	clang := anyClang(t)
	searched := build(t, clang, "score.cc", &Options{Search: 8})
	require.Less(t, measure(searched).Text, measure(build(t, clang, "score.cc", nil)).Text)
	require.Equal(t, searched, build(t, clang, "score.cc", &Options{Search: 8}))
}

func TestSideOutputsBelongToTheObjectKept(t *testing.T) {
	clang, dir := anyClang(t), t.TempDir()
	command := []string{
		clang, "-Oz", "-fstack-usage", "-MD", "-c", "testdata/project/score.cc", "-o", filepath.Join(dir, "out.o"),
	}
	files := func() [][]byte {
		return [][]byte{
			read(t, filepath.Join(dir, "out.o")), read(t, filepath.Join(dir, "out.su")),
			read(t, filepath.Join(dir, "out.d")),
		}
	}
	require.NoError(t, exec.Command(clang, command[1:]...).Run())
	want := files()
	compilation, err := Prepare(t.Context(), command, false)
	require.NoError(t, err)
	_, err = compilation.Run(t.Context(), Options{Policy: always(0), Search: 1})
	require.NoError(t, err)
	require.Equal(t, want, files())
}

func TestDiagnosticsAndStatusAreClangsOwn(t *testing.T) {
	clang, dir := anyClang(t), t.TempDir()
	for _, text := range []string{"int f( {", "#warning once\nint f(void) { return 1; }", ""} {
		source := filepath.Join(dir, "in.c")
		require.NoError(t, os.WriteFile(source, []byte(text), 0o666))
		command := []string{clang, "-Oz", "-c", source, "-o", filepath.Join(dir, "in.o")}
		plain := exec.Command(clang, command[1:]...)
		want, _ := plain.CombinedOutput()
		for search := range 2 {
			var got bytes.Buffer
			compilation, err := Prepare(t.Context(), command, false)
			require.NoError(t, err)
			status, err := compilation.Run(t.Context(), Options{Policy: always(1), Search: search, Stderr: &got})
			require.NoError(t, err)
			require.Equal(t, plain.ProcessState.ExitCode(), status)
			require.Equal(t, string(want), got.String())
		}
	}
}

func TestOtherCommandsPassThrough(t *testing.T) {
	clang, flags := anyClang(t), "flags"
	inProject(t, "a b.c", "", "b.c", "", "a.inc", "", "a.cc", "", "a.S", "", "a.o", "")
	require.NoError(t, os.WriteFile(flags, []byte("-O2\r\n-Os -c 'a b.c'\r\n"), 0o666))
	for line, advised := range map[string]bool{
		"-Oz -c a.c": true, "-O2 -Os -c -x c++ a.inc -oa.o": true,
		"-Oz -flto -fno-lto -c a.c -MT b.c -MF c.c": true, "@" + flags: true,
		"-c a.c": false, "-Oz -O2 -c a.c": false, "-Oz a.c -o a": false,
		"-Oz a.o": false, "-Oz -c -E a.c": false, "-Oz -c a.S": false,
		"-Oz -c -flto=thin a.c": false, "-Oz -c a.c b.c": false,
		"-Oz -c -x c - -o a.o": false, "-Oz -c a.c -o /dev/null": false,
		"-Oz -c -x c++-header a.cc -o a.pch": false, "--version": false, "-Oz -S a.c": false,
		"-Oz -c -emit-llvm a.c": false, "-Oz -fno-integrated-as a.c": false, "-Oz -c missing.c": false,
	} {
		compilation, err := Prepare(t.Context(), append([]string{clang}, strings.Fields(line)...), false)
		require.NoError(t, err, line)
		require.Equal(t, advised, compilation != nil, line)
	}
	compilation, err := Prepare(t.Context(), []string{"true", "-Oz", "-c", "a.c"}, false)
	require.NoError(t, err)
	require.Nil(t, compilation)
}

func TestAClangTooOldIsNamed(t *testing.T) {
	old := filepath.Join(t.TempDir(), "clang")
	const script = `#!/bin/sh
case $1 in
--version) echo clang version 14.0.6 ;;
-###) echo " \"$0\"" '"-cc1" "-emit-obj"' "\"$2\"" '"-o" "a.o" "a.c"' >&2 ;;
*) exit 1 ;;
esac`
	require.NoError(t, os.WriteFile(old, []byte(script), 0o777))
	_, err := Prepare(t.Context(), []string{old, "-Oz", "-c", "a.c"}, false)
	require.ErrorContains(t, err, "(clang version 14.0.6) is too old")
	_, err = Prepare(t.Context(), []string{old, "-O2", "-c", "a.c"}, false)
	require.NoError(t, err, "its age does not matter to a command that is not to be advised")
}

func TestParallelCompilationsShareOneLog(t *testing.T) {
	clang, dir := anyClang(t), t.TempDir()
	var builds errgroup.Group
	for i := range 16 {
		source := filepath.Join(dir, fmt.Sprint(i, ".cc"))
		require.NoError(t, os.WriteFile(source, []byte(`#include "score.cc"`), 0o666))
		builds.Go(func() error {
			command := []string{clang, "-Oz", "-Itestdata/project", "-c", source, "-o", source + ".o"}
			compilation, err := Prepare(t.Context(), command, false)
			if err == nil {
				_, err = compilation.Run(t.Context(), Options{TrainingLog: dir})
			}
			return err
		})
	}
	require.NoError(t, builds.Wait())
	log, err := logger.Read(filepath.Join(dir, "inlining.log"))
	require.NoError(t, err)
	contexts := slices.CompactFunc(log.Records, func(a, b logger.Record) bool { return a.Context == b.Context })
	require.Len(t, contexts, 16)
}

// asking starts clang, and calls answer while it waits for its first advice. The driver runs the compiler
// proper as a child, which is the harder case to clean up after.
func asking(ctx context.Context, clang string, integrated bool, answer func(*exec.Cmd) (int, error)) error {
	compiler := exec.Command(clang, "-Oz", "-c", "testdata/project/score.cc", "-o", os.DevNull)
	if !integrated {
		compiler.Args = append(compiler.Args, "-fno-integrated-cc1")
	}
	compiler.Stdout = os.Stdout
	a := advisor.Func(func(*advisor.Query) (int, error) { return answer(compiler) })
	return conversation{advisor: a}.hold(ctx, compiler)
}

func stall(clang string) {
	panic(asking(context.Background(), clang, false, func(*exec.Cmd) (int, error) {
		fmt.Println("asked")
		time.Sleep(time.Hour)
		return 0, nil
	}))
}

func TestClangEndsWhenTheLauncherIsKilled(t *testing.T) {
	scratch := t.TempDir()
	launcher := exec.Command(os.Args[0])
	launcher.Env = append(os.Environ(), "NNC_TEST_STALL="+anyClang(t), "TMPDIR="+scratch)
	output, shared, err := os.Pipe()
	require.NoError(t, err)
	launcher.Stdout = shared
	require.NoError(t, launcher.Start())
	closeAll(shared)
	require.NoError(t, output.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = output.Read(make([]byte, 100))
	require.NoError(t, errors.Join(err, launcher.Process.Kill()))
	require.Error(t, launcher.Wait())

	// Both of clang's processes hold this pipe, so it ends only when they have.
	_, err = new(bytes.Buffer).ReadFrom(output)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		left, err := os.ReadDir(scratch)
		return err == nil && len(left) == 0
	}, time.Minute, 10*time.Millisecond)
}

func TestTheLauncherEndsWhenClangIsKilledOrAdviceFails(t *testing.T) {
	clang := anyClang(t)
	for _, integrated := range []bool{true, false} {
		status, err := exitStatus(asking(t.Context(), clang, integrated, func(compiler *exec.Cmd) (int, error) {
			_ = compiler.Process.Kill()
			return 0, nil
		}))
		require.NoError(t, err)
		require.Equal(t, 128+int(syscall.SIGKILL), status)
	}
	beyond := func(*exec.Cmd) (int, error) { return 2, nil }
	require.ErrorContains(t, asking(t.Context(), clang, false, beyond), "chose option 2")

	ctx, cancel := context.WithCancel(t.Context())
	cancelling := func(*exec.Cmd) (int, error) { cancel(); return 0, nil }
	require.ErrorIs(t, asking(ctx, clang, false, cancelling), context.Canceled)
}

func TestSizeIsWhatBinutilsReports(t *testing.T) {
	object := filepath.Join(t.TempDir(), "out.o")
	require.NoError(t, os.WriteFile(object, build(t, anyClang(t), "score.cc", nil), 0o666))
	table, err := exec.Command(testenv.Tool(t, "size"), object).Output()
	require.NoError(t, err)
	size := measure(read(t, object))
	require.Equal(t, strings.Fields(string(table))[6], strconv.Itoa(size.Text))

	const perimeter = "_ZNK7PolygonILi3EE9perimeterEv"
	require.Positive(t, size.Groups[perimeter])
	want := float64(size.Text) - float64(size.Groups[perimeter])/2
	require.Equal(t, want, size.linkedShare(map[string]int{perimeter: 2}))
}
