// Package testenv finds what tests need from outside the checkout.
//
// A test that lacks something skips with the reason, except when CI=true:
// there everything has been installed, so an absence is a failure.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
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
	path := filepath.Join(Root(t), "..", "shared", "data", filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		Missing(t, "third-party test data is absent: %v", err)
	}
	return path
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
