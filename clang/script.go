package clang

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/nnc/nnc/features"
)

// A script is the answers of an attempt. Clang can read them from a plain file, with nobody at the other end. The file
// is named after them, so the command is one that ccache and sccache can cache, with the answers in its key.
type script struct {
	IsAdvised bool
	Unbounded bool
	Answers   []byte
}

func scriptOf(a *attempt) script {
	if a.talk == nil {
		return script{}
	}
	s := script{IsAdvised: true, Unbounded: a.talk.unbounded}
	for _, choice := range a.choices {
		s.Answers = append(s.Answers, byte(choice))
	}
	return s
}

// spareAnswers keep a clang that has more questions than were foreseen from waiting for ever. They take no space.
const spareAnswers = 1 << 24

// play runs a command that writes output, and returns an attempt that has no conversation.
func (s script) play(ctx context.Context, c command, output string, o Options) (*attempt, error) {
	a, compiler := &attempt{}, c.process()
	if s.IsAdvised {
		dir, remove, err := newNamedScratch(digest(append([]byte(output), s.Answers...)))
		if err != nil {
			return nil, err
		}
		defer remove()
		base := filepath.Join(dir, "channel")
		if err := s.write(base); err != nil {
			return nil, err
		}
		compiler.Args = conversation{wrappers: len(c.driver) - 1, unbounded: s.Unbounded}.withFlags(compiler.Args, base)
	}
	err := a.execute(ctx, compiler, o)
	if err == nil && a.status == 0 {
		a.object, err = os.ReadFile(output)
	}
	return a, err
}

func (s script) write(base string) error {
	values := make(features.Values, len(s.Answers))
	for i, answer := range s.Answers {
		values[i] = float64(answer)
	}
	answers := features.Int64.Encode(nil, values)
	return errors.Join(
		os.WriteFile(base+".in", answers, 0o600), os.Truncate(base+".in", int64(len(answers))+8*spareAnswers),
		os.Symlink(os.DevNull, base+".out"),
	)
}
