// Package release holds the policies that are compiled into nnc. Each folder under policies/, at the
// top of the checkout, becomes the package of the same name here.
package release

import (
	"fmt"
	"log/slog"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/release/clang"
	"github.com/nnc/nnc/internal/release/size"
	"github.com/nnc/nnc/internal/release/speed"
	"github.com/nnc/nnc/modelrunner"
)

//go:generate go run ./generate ../../policies clang size speed

// Policy returns the built-in policy "speed", "size" or "clang", or nil if this build has none.
func Policy(name string) *modelrunner.Policy {
	switch name {
	case "speed":
		return speed.Policy()
	case "size":
		return size.Policy()
	case "clang":
		return clang.Policy()
	}
	return nil
}

// Advisor is release mode with the named policy.
func Advisor(name, instructionSet string, schemas []*features.Schema) (advisor.Advisor, error) {
	policy := Policy(name)
	if policy == nil {
		slog.Warn(fmt.Sprintf("this build of nnc has no built-in %s policy; using the heuristic", name))
		return advisor.Default(), nil
	}
	return advisor.Release(policy, instructionSet, schemas)
}
