// Package testenv finds what tests need from outside the checkout, and chooses how many cases they run.
//
// A test that lacks a tool skips with the reason, except when CI=true: there every tool has been installed, so an
// absence is a failure. Third-party data cannot be installed, so a checkout with none beside it skips even there.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Missing ends the test because something it needs is absent.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s (required because CI=true)", reason)
	}
	t.Skip(reason)
}

// The folder is taken at start-up, before any test can leave it.
var root, errRoot = findRoot()

func findRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("the test is not running inside the checkout")
		}
		dir = parent
	}
}

// Root returns the top folder of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	if errRoot != nil {
		t.Fatal(errRoot)
	}
	return root
}

// Data returns the path of third-party test data, which is kept beside the
// checkout in ../shared/data: for example Data(t, "models", "mnist_cntk.onnx").
func Data(t testing.TB, elem ...string) string {
	t.Helper()
	return dataIn(t, filepath.Join(Root(t), "..", "shared", "data"), elem...)
}

func dataIn(t testing.TB, folder string, elem ...string) string {
	t.Helper()
	path := filepath.Join(folder, filepath.Join(elem...))
	if _, err := os.Stat(folder); errors.Is(err, os.ErrNotExist) {
		logSkip(t)
		t.Skip("there is no third-party test data in", folder)
	} else if _, err := os.Stat(path); err != nil {
		Missing(t, "third-party test data is absent: %v", err)
	}
	return path
}

// logSkip adds the test's name to the file that NNC_SKIP_LOG names, since go test shows skips only with -v.
func logSkip(t testing.TB) {
	t.Helper()
	path := os.Getenv("NNC_SKIP_LOG")
	if path == "" {
		return
	}
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	require.NoError(t, err)
	_, err = fmt.Fprintln(log, strings.TrimSuffix(filepath.Base(os.Args[0]), ".test"), t.Name())
	require.NoError(t, errors.Join(err, log.Close()))
}

// CacheHome returns the XDG_CACHE_HOME that lets a child process share built kernels with every other test and run.
// Only a test of the cache itself should use another.
func CacheHome(t testing.TB) string {
	t.Helper()
	home, err := os.UserCacheDir()
	if err != nil {
		return t.TempDir()
	}
	return home
}

// Tool returns the path of the first of the named programs that is on PATH.
func Tool(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, "none of %q is on PATH", names)
	return ""
}

// Env returns an environment variable that says where an outside tool is.
func Env(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		Missing(t, "$%s is not set", name)
	}
	return value
}
