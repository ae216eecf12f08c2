package testenv

import (
	"os"
	"testing"
)

// Exhaustive reports whether NNC_EXHAUSTIVE=1 asks for every case. Otherwise a costly test runs a fixed sample.
// Call it from a test, not during initialisation, where go test's cache of results would not notice the variable.
func Exhaustive() bool { return os.Getenv("NNC_EXHAUSTIVE") == "1" }

// Pick returns the value for this kind of run.
func Pick[T any](quick, exhaustive T) T {
	if Exhaustive() {
		return exhaustive
	}
	return quick
}

// Sample returns all of the cases in an exhaustive run, and otherwise a few, evenly spaced from the first.
func Sample[T any](few int, cases []T) []T {
	if Exhaustive() || len(cases) <= few {
		return cases
	}
	chosen := make([]T, few)
	for i := range chosen {
		chosen[i] = cases[i*len(cases)/few]
	}
	return chosen
}

// OnlyExhaustive skips a test in a quick run.
func OnlyExhaustive(t testing.TB) {
	t.Helper()
	if !Exhaustive() {
		t.Skip("it runs with NNC_EXHAUSTIVE=1")
	}
}
