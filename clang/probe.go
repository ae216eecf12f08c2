package clang

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/internal/memo"
	"github.com/nnc/nnc/internal/outfile"
)

// A tool is a compiler on this machine.
type tool struct {
	Path             string
	Version          string // empty if it is not clang
	MisplacesDefault bool
}

// share is remember for what does not depend on the machine, so that a cluster computes it once.
func share[T any](ctx context.Context, key string, compute func() (T, error)) (T, error) {
	return remember(key, func() (value T, err error) {
		if data, found := memo.Of(ctx).Recall(ctx, key); found && json.Unmarshal(data, &value) == nil {
			return value, nil
		}
		if value, err = compute(); err != nil {
			return value, err
		}
		data, err := json.Marshal(value)
		memo.Of(ctx).Remember(ctx, key, data)
		return value, err
	})
}

// remember returns what compute returned for this key, in this or an earlier process. The cache only
// saves time, so it may be missing or read-only.
func remember[T any](key string, compute func() (T, error)) (T, error) {
	dir, err := cacheDir()
	if err != nil {
		return compute()
	}
	path := filepath.Join(dir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(key))))
	var value T
	if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &value) == nil {
		return value, nil
	}
	if value, err = compute(); err != nil {
		return value, err
	}
	if data, err := json.Marshal(value); err == nil {
		_ = outfile.Write(path, data)
	}
	return value, nil
}

// findTool looks a compiler up. It fails for a clang that has no channel.
func findTool(ctx context.Context, name string) (*tool, error) {
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, err
	}
	return probeDriver(ctx, []string{path}, path)
}

// identity changes when a program is replaced.
func identity(path string) string {
	absolute, _ := filepath.Abs(path)
	info, err := os.Stat(path)
	if err != nil {
		return absolute
	}
	return fmt.Sprint(absolute, " ", info.Size(), info.ModTime().UnixNano())
}

// probeDriver describes the clang that a driver and its wrappers lead to, whose file is program.
func probeDriver(ctx context.Context, driver []string, program string) (*tool, error) {
	found, err := remember("tool 2"+identity(program), func() (tool, error) { return probe(ctx, driver) })
	found.Path = program
	return &found, err
}

// findClang is findTool for callers that can use no other compiler.
func findClang(ctx context.Context, name string) (*tool, error) {
	t, err := findTool(ctx, name)
	if err == nil && t.Version == "" {
		err = fmt.Errorf("%s is not clang; name one with -cc", name)
	}
	return t, err
}

// Version returns the line by which a clang names itself, which is an environment's Compiler. It fails
// for a compiler that cannot be advised.
func Version(ctx context.Context, compiler string) (string, error) {
	t, err := findClang(ctx, compiler)
	if err != nil {
		return "", err
	}
	return t.Version, nil
}

var versionLine = regexp.MustCompile(`(?m)^.*clang version \d.*$`)

// versionOf returns "" for anything but clang.
func versionOf(ctx context.Context, driver []string) (string, error) {
	args := slices.Concat(driver[1:], []string{"--version"})
	text, _ := exec.CommandContext(ctx, driver[0], args...).Output() // other compilers may lack the flag
	return string(versionLine.Find(text)), ctx.Err()
}

// probe tries the channel on a call that every heuristic inlines. Version numbers would not do, since
// vendors renumber and backport.
func probe(ctx context.Context, driver []string) (t tool, err error) {
	if t.Version, err = versionOf(ctx, driver); err != nil || t.Version == "" {
		return t, err
	}
	dir, remove, err := newScratch()
	if err != nil {
		return t, err
	}
	defer remove()
	source := filepath.Join(dir, "probe.c")
	const text = "int next(int x) { return x + 1; } int call(int x) { return next(x); }"
	if err := outfile.Write(source, []byte(text)); err != nil {
		return t, err
	}
	asked := false
	trial := command{
		driver: driver, args: []string{"--driver-mode=gcc", "-w", "-Oz", "-c", source, "-o", source + ".o"},
	}
	talk := conversation{askDefault: true, wrappers: len(driver) - 1}
	talk.advisor = advisor.Func(func(q *advisor.Query) (int, error) {
		asked, t.MisplacesDefault = true, q.Default == 0
		return 0, nil
	})
	if _, err = exitStatus(talk.hold(ctx, trial.process())); err == nil && !asked {
		err = fmt.Errorf("%s (%s) is too old to be advised: the inliner's channel came with clang 17",
			strings.Join(driver, " "), t.Version)
	}
	return t, err
}
