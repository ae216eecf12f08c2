package clang

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/modelrunner"
)

// A Compilation is a clang command that turns one source into one object, and so can be advised.
type Compilation struct {
	invocation
	tool *tool
	args []string
}

// Prepare looks at a compiler's command line. It returns nil for one that should be run as it is: other
// compilers, linking, preprocessing, LTO, -O0, and unless anyLevel is set, all but -Os and -Oz.
func Prepare(ctx context.Context, command []string, anyLevel bool) (*Compilation, error) {
	inv := parseInvocation(expand(command[1:], ".", 0))
	if !inv.makesObject || inv.level == "0" || !inv.forSize() && !anyLevel {
		return nil, nil
	}
	if info, err := os.Stat(inv.output); inv.output == "-" || err == nil && !info.Mode().IsRegular() {
		return nil, nil
	}
	t, err := findTool(ctx, command[0])
	switch {
	case err != nil || t.Version == "":
		return nil, err
	case inv.lto:
		slog.Info(inv.sources[0] + " is not advised: with -flto the linker does the final inlining")
		return nil, nil
	case inv.output == "":
		slog.Info("a command that compiles several sources is not advised; compile them one by one")
		return nil, nil
	}
	return &Compilation{inv, t, command[1:]}, nil
}

// Options say how to advise a [Compilation].
type Options struct {
	Policy      *modelrunner.Policy // nil follows clang's heuristic
	TrainingLog string              // a folder in which to add the policy's decisions to inlining.log

	// Search is how many objects to try beside the policy's; the smallest is kept. The first is the
	// heuristic's, and each later one reverses a group of decisions in the best so far.
	Search int

	Stdout, Stderr io.Writer
}

// Run compiles, and returns clang's exit status. Every attempt runs the user's own command, so the
// dependency file and all else that is named after the object are as without nnc; only the first
// attempt's diagnostics are shown.
func (c *Compilation) Run(ctx context.Context, o Options) (status int, err error) {
	source, err := filepath.Abs(c.sources[0])
	if err != nil {
		return 0, err
	}
	policy := conversation{module: source, advisor: advisor.Default(), misplacesDefault: c.tool.MisplacesDefault, askDefault: true, unbounded: true}
	heuristic := policy
	if o.Policy != nil {
		if policy, err = c.follow(policy, o); err != nil {
			return 0, err
		}
	}
	s := &search{Compilation: c, stdout: o.Stdout, stderr: o.Stderr}
	defer func() {
		if err != nil && s.last != nil {
			_ = os.Remove(c.output) // it may not be the object that a whole run would leave
		}
	}()
	if o.Search > 0 && o.Policy != nil || o.Policy == nil && o.TrainingLog == "" && o.Search < 2 {
		plain := &heuristic
		if o.Search < 2 {
			plain = nil // nothing needs its decisions
		}
		if first, err := s.try(ctx, plain); err != nil || first.status != 0 || o.Policy == nil {
			return first.status, err
		}
	}
	advised, err := s.try(ctx, &policy)
	if err != nil || s.best == nil {
		return advised.status, err
	}
	if o.TrainingLog != "" && c.tool.MisplacesDefault && advised.status == 0 {
		if err := s.complete(ctx, advised); err != nil {
			return 0, err
		}
	}
	if err := s.climb(ctx, o.Search-1); err != nil {
		return 0, err
	}
	if err := s.keepBest(ctx); err != nil || o.TrainingLog == "" {
		return 0, err
	}
	return 0, advised.log(o.TrainingLog, bytes.Equal(advised.object, s.best.object))
}

// follow makes a conversation follow a policy, and asks for the heuristic's choice only if it is used.
func (c *Compilation) follow(talk conversation, o Options) (conversation, error) {
	trained, err := advisor.NewTrained(o.Policy, Schemas())
	if err != nil {
		return talk, err
	}
	signature := o.Policy.Signature(inlining.SignatureName())
	uses := func(name string) bool {
		return slices.ContainsFunc(signature.Inputs, func(s features.Spec) bool { return s.Name == name || signature.Aliases[s.Name] == name })
	}
	talk.advisor, talk.unbounded = trained, false
	talk.askDefault = uses(inlining.DefaultName()) || o.TrainingLog != "" && !talk.misplacesDefault
	if talk.askDefault && talk.misplacesDefault && uses(displaced) {
		return talk, fmt.Errorf("policy %s uses both %s and %s, which %s cannot send together; use clang 21 or later",
			o.Policy.Name, inlining.DefaultName(), displaced, c.tool.Version)
	}
	return talk, nil
}
