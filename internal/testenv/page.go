package testenv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// CheckSection requires that a page of the manual holds want, between a comment with the marker and <!-- end -->.
// If update is set, it writes that there.
func CheckSection(t testing.TB, page, marker, want string, update bool) {
	t.Helper()
	const end = "<!-- end -->"
	path, start := filepath.Join(Root(t), "docs", page), "<!-- "+marker+" -->\n"
	stored, err := os.ReadFile(path)
	head, rest, _ := strings.Cut(string(stored), start)
	section, tail, isFound := strings.Cut(rest, end)
	switch {
	case !isFound:
		t.Fatalf("%s has no section %q: %v", page, marker, err)
	case update:
		if err := os.WriteFile(path, []byte(head+start+want+end+tail), 0o644); err != nil {
			t.Fatal(err)
		}
	case section != want:
		t.Fatalf("%s is out of date: run this test with -update", page)
	}
}
