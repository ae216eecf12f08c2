// Package cc builds C with gcc, clang or zig, in parallel, through a cache that is keyed by content.
package cc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/base/trace"
)

// Config selects a toolchain.
type Config struct {
	Compiler string // a name or a path; empty picks one
	Target   *target.Target
	Debug    bool
	Flags    []string          // more of them, for compiling and linking alike
	Headers  map[string]string // what sources may include, by name
	Cache    *cache.Cache
	Trace    *trace.Recorder

	// KeepApart gives each unit an object of its own, which is quicker for many libraries that differ in a few units.
	KeepApart bool
}

// Toolchain is a C compiler with its flags. It is safe for concurrent use.
type Toolchain struct {
	Config
	Version string // the compiler's own line, such as "gcc version 12.2.0"

	path     string
	identity string // changes whenever the compiler or its flags do
	flags    []string
	absence  error // if set, the compiler is gone, and only what it left in the cache can be had

	headerKeys sync.Map
}

// Find returns the toolchain. It runs the compiler only the first time that it meets it. If a compiler that it has met
// is gone, only a build that is not in the cache fails.
func Find(ctx context.Context, config Config) (*Toolchain, error) {
	t := &Toolchain{Config: config}
	found, err := t.identify(ctx)
	if err != nil {
		return nil, err
	}
	t.path = found.Path
	if t.Version = versionLine.FindString(found.Banner); t.Version == "" {
		return nil, fmt.Errorf("the C compiler %s is neither gcc nor clang", t.path)
	}

	// Never -ffast-math: results must keep IEEE's NaNs, infinities and order of sums.
	t.flags = slices.Concat([]string{"-O2", "-std=gnu11"}, config.Target.SystemFlags(),
		[]string{"-ffp-contract=fast", "-fno-math-errno", "-fno-stack-protector"})
	if config.Debug {
		t.flags = append(t.flags, "-g3", "-fno-omit-frame-pointer")
		if strings.Contains(t.Version, "clang") {
			t.flags = append(t.flags, "-fdebug-macro")
		}
	}
	if t.isZig() && (config.Target.Device != nil || config.Target.Arch == target.WasmArch) {
		return nil, fmt.Errorf(
			"zig cannot build for %s; use %s",
			config.Target.ISA,
			compilerNames(Config{Target: config.Target})[0],
		)
	} else if t.isZig() {
		t.flags = append(t.flags, t.zigFlags()...)
	} else if config.Target.IsForeign() {
		if strings.Contains(t.Version, "clang") {
			t.flags = append(t.flags, "--target="+config.Target.Triple())
		} else if !strings.Contains(found.Banner, "Target: "+config.Target.Arch) {
			return nil, fmt.Errorf("the C compiler %s does not build for %s; use clang or %s-gcc",
				t.path, config.Target.Arch, config.Target.Triple())
		}
	}
	t.flags = append(t.flags, config.Flags...)
	t.identity = cache.Key(slices.Concat([]string{found.Program}, t.flags)...)
	return t, nil
}

var versionLine = regexp.MustCompile(`(?m)^.*\b(gcc|clang) version \S+`)

// CommandLine returns the flags that kernels are compiled with.
func (t *Toolchain) CommandLine() []string { return slices.Concat(t.flags, t.Target.Flags()) }

// processes keeps all the compilations of this process to one compiler for each core.
var processes = semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))

func (t *Toolchain) runCompiler(ctx context.Context, dir string, args ...string) ([]byte, time.Duration, error) {
	if t.isZig() {
		args = append([]string{"cc"}, args...)
		for i, arg := range args {
			args[i] = zigSpelling(arg)
		}
	}
	return t.run(ctx, dir, t.path, args...)
}

// run returns a tool's output and the CPU time that it took. Its temporary files go in dir.
func (t *Toolchain) run(ctx context.Context, dir, tool string, args ...string) ([]byte, time.Duration, error) {
	if t.absence != nil {
		return nil, 0, t.absence
	}
	if err := processes.Acquire(ctx, 1); err != nil {
		return nil, 0, err
	}
	defer processes.Release(1)
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "TMPDIR="+dir, "LC_ALL=C")
	if t.isZig() {
		cmd.Env = append(cmd.Env, t.zigFolders(dir)...)
	}
	// A compiler is several processes, and an interruption must end them all.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	var printed bytes.Buffer
	cmd.Stdout, cmd.Stderr = &printed, &printed
	err := cmd.Start()
	if err == nil {
		if ctx.Value(quietKey{}) != nil {
			const niceness = 10
			_ = syscall.Setpriority(syscall.PRIO_PGRP, cmd.Process.Pid, niceness) // it may be that low already
		}
		err = cmd.Wait()
	}
	output := printed.Bytes()
	if ctx.Err() != nil {
		return nil, 0, ctx.Err()
	}
	if err != nil {
		const shown = 4000
		failure := fmt.Errorf("%s failed: %w", tool, err)
		if output = bytes.TrimSpace(output); len(output) > 0 {
			failure = errors.Join(failure, errors.New(string(output[:min(len(output), shown)])))
		}
		return nil, 0, failure
	}
	return output, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), nil
}
