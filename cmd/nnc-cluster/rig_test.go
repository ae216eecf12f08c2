package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/clang"
	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/train"
	"github.com/nnc/nnc/internal/testenv"
)

func TestMain(m *testing.M) {
	local := cli.Program{Name: "nnc", Commands: []cli.Command{train.Train(nil), train.Collect(nil)}}
	testscript.Main(m, map[string]func(){"nnc-cluster": main, "nnc": local.Main})
}

// patience only ends a test that hangs.
const patience = 4 * time.Minute

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "still waiting for %s", what)
	}
}

// A process has a cache of its own, as if on another machine, and none of the user's settings for Temporal or AWS.
type process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr transcript
	ended          chan struct{}
}

type transcript struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.String()
}

// start takes a command line that may begin with NAME=VALUE settings.
func start(t *testing.T, line ...string) *process {
	t.Helper()
	at := slices.IndexFunc(line, func(word string) bool { return !regexp.MustCompile(`^\w+=`).MatchString(word) })
	p, home := &process{t: t, command: exec.Command(line[at], line[at+1:]...), ended: make(chan struct{})}, t.TempDir()
	p.command.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home, "AWS_EC2_METADATA_DISABLED=true",
	}, line[:at]...)
	p.command.Stdout, p.command.Stderr, p.command.WaitDelay = &p.stdout, &p.stderr, time.Second
	p.command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, p.command.Start())
	go func() {
		_ = p.command.Wait()
		close(p.ended)
	}()
	t.Cleanup(func() {
		if p.kill(); t.Failed() || testing.Verbose() {
			t.Logf("%s\n%.6000s", line, &p.stderr)
		}
	})
	return p
}

func (p *process) kill() {
	_ = p.command.Process.Kill()
	<-p.ended
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) exits(status int) *process {
	p.t.Helper()
	eventually(p.t, "the end of "+p.command.String(), p.hasEnded)
	require.Equal(p.t, status, p.command.ProcessState.ExitCode(), p.command.String())
	return p
}

func (p *process) interrupt() *process {
	require.NoError(p.t, p.command.Process.Signal(os.Interrupt))
	return p
}

// says waits for a message.
func (p *process) says(pattern string) *process {
	p.t.Helper()
	eventually(p.t, pattern, func() bool {
		return p.hasEnded() || regexp.MustCompile(pattern).MatchString(p.stderr.String())
	})
	require.Regexp(p.t, pattern, p.stderr.String())
	return p
}

func resultOf[T any](p *process) (result T) {
	p.t.Helper()
	require.NoError(p.t, json.Unmarshal([]byte(p.exits(0).stdout.String()), &result))
	return result
}

// closedPort returns an address that refuses connections, and that nobody else can take during the test.
func closedPort(t *testing.T) string {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	// A listener of the test's own may still share it.
	require.NoError(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	require.NoError(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	require.NoError(t, err)
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port)
}

// A rig is a real Temporal server on loopback, with a store.
type rig struct {
	t                        *testing.T
	address, database, store string
	server                   *process
}

// A server gives up if it takes 15 s to start, as several at once may on a busy machine.
var starting sync.Mutex

func newRig(t *testing.T) *rig {
	testenv.Tool(t, "temporal")
	r := &rig{t: t, address: closedPort(t), database: filepath.Join(t.TempDir(), "temporal.db"), store: t.TempDir()}
	starting.Lock()
	defer starting.Unlock()
	r.startServer()
	return r
}

func (r *rig) startServer() {
	host, port, _ := net.SplitHostPort(r.address)
	r.server = start(r.t, "TEMPORAL_VERSION_CHECK_DISABLED=1", "temporal", "server", "start-dev",
		"--headless", "--ip", host, "--port", port, "--db-filename", r.database, "--log-level", "error")
	// It accepts connections some time before it has started, and then prints its address.
	eventually(r.t, "the server", func() bool {
		require.False(r.t, r.server.hasEnded(), "the server has stopped")
		return strings.Contains(r.server.stdout.String(), ":"+port)
	})
}

// start adds the flags that say where the cluster is.
func (r *rig) start(line ...string) *process {
	return start(r.t, append(line, "-temporal="+r.address, "-store="+r.store)...)
}

func (r *rig) worker(compiler string, flags ...string) *process {
	line := append([]string{"nnc-cluster", "worker", "-json", "-workers=1", "-cc=" + compiler}, flags...)
	return r.start(line...).says("serves")
}

const source = `#include "shapes.h"
static int weigh(int x, bool heavy) { return heavy ? clamp(x * x, 0, 1000) + report(x) : x; }
int score%[1]d(const Polygon<%[1]d> &a, const Polygon<3> &b) {
  return weigh(a.perimeter(), a.closes()) + weigh(b.longest(), %[1]d %% 2) + clamp(b.perimeter(), 5, 20) + b.closes();
}
`

// newCorpus extracts the modules m2.cc to m7.cc, which share inline functions.
func newCorpus(t *testing.T) string {
	compiler, dir := testenv.Tool(t, "clang-22"), t.TempDir()
	var commands []map[string]any
	for i := 2; i < 8; i++ {
		name := fmt.Sprintf("m%d.cc", i)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, source, i), 0o666))
		project := filepath.Join(testenv.Root(t), "clang", "testdata", "project")
		arguments := []string{"c++", "-Oz", "-I" + project, "-c", name}
		commands = append(commands, map[string]any{"directory": dir, "file": name, "arguments": arguments})
	}
	database, _ := json.Marshal(commands)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "compile_commands.json"), database, 0o666))
	corpus := filepath.Join(dir, "my corpus")
	_, err := clang.Extract(t.Context(), filepath.Join(dir, "compile_commands.json"), corpus, compiler, nil)
	require.NoError(t, err)
	return corpus
}

// An episode's bitcode comes on standard input, and only it has the module's name.
const rigging = `#!/bin/sh
case "$*" in *interactive*"-x ir -"*)
  bitcode=$(mktemp)
  cat >"$bitcode"
  exec <"$bitcode"
  module=$(grep -a -o 'm[0-9]\.cc' "$bitcode" | head -1)
  rm "$bitcode"
  case $module in %s) %s;; esac
esac
exec clang-22 "$@"
`

// riggedClang is clang 22, but first runs a shell command on each episode of the modules that match a pattern.
// There, $module is the module and $0 a place for files.
func riggedClang(t *testing.T, modules, command string) string {
	path := filepath.Join(t.TempDir(), "clang")
	script := fmt.Sprintf(rigging, modules, command)
	// A process that forks meanwhile would inherit the open file, and make it too busy to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(path, []byte(script), 0o777))
	return path
}

func linesIn(path string) int {
	data, _ := os.ReadFile(path)
	return strings.Count(string(data), "\n")
}

func contents(t *testing.T, elem ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(elem...))
	require.NoError(t, err)
	return data
}
