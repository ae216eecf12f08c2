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
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	found, err := remember(fmt.Sprint("tool 1", path, info.Size(), info.ModTime().UnixNano()), func() (tool, error) { return probe(ctx, path) })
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

// probe tries the channel on a call that every heuristic inlines. Version numbers would not do, since
// vendors renumber and backport.
func probe(ctx context.Context, path string) (tool, error) {
	t := tool{Path: path}
	text, _ := exec.CommandContext(ctx, path, "--version").Output() // other compilers may lack the flag
	if t.Version = string(versionLine.Find(text)); t.Version == "" {
		return t, ctx.Err()
	}
	asked := false
	compiler := exec.Command(path, "-Oz", "-x", "c", "-c", "-", "-o", os.DevNull)
	compiler.Stdin = strings.NewReader("int next(int x) { return x + 1; } int call(int x) { return next(x); }")
	status, err := exitStatus(conversation{askDefault: true, advisor: advisor.Func(func(q *advisor.Query) (int, error) {
		asked, t.MisplacesDefault = true, q.Default == 0
		return 0, nil
	})}.hold(ctx, compiler))
	if err == nil && (status != 0 || !asked) {
		err = fmt.Errorf("%s (%s) is too old to be advised: the inliner's channel came with clang 17", path, t.Version)
	}
	return t, err
}
