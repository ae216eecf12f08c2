package clang

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/logger"
)

// displaced is the feature that clang 20 and earlier overwrite when asked for the heuristic's choice.
const displaced = "callee_basic_block_count"

// A conversation is one compilation whose inlining is advised.
type conversation struct {
	module  string
	advisor advisor.Advisor
	record  string // if set, a corpus has clang write its optimisation record there

	askDefault       bool // without it Query.Default is 0, and LLVM skips its cost model
	misplacesDefault bool
	unbounded        bool // lifts LLVM's stop once the module has doubled, which its own heuristic does not have
}

func cacheDir() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, "nnc", "clang")
	return dir, os.MkdirAll(dir, 0o777)
}

// linkChannel makes the two names that clang opens. They are links to its own descriptors 3 and 4, so
// the pipes are anonymous and cannot be left behind, and all compilations share one command line.
func linkChannel(dir string) (base string, err error) {
	base = filepath.Join(dir, "channel")
	for suffix, target := range map[string]string{".in": "/dev/fd/3", ".out": "/dev/fd/4"} {
		if err := os.Symlink(target, base+suffix); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	return base, nil
}

func channelBase() (base string, remove func(), err error) {
	dir, err := cacheDir()
	if err == nil {
		if base, err = linkChannel(dir); err == nil {
			return base, func() {}, nil
		}
	}
	// Hermetic builds have no home folder.
	if dir, err = os.MkdirTemp("", "nnc-channel"); err != nil {
		return "", nil, err
	}
	base, err = linkChannel(dir)
	return base, func() { _ = os.RemoveAll(dir) }, err
}

// hold runs the compiler, which is the driver or -cc1, and answers its questions.
func (c conversation) hold(ctx context.Context, compiler *exec.Cmd) error {
	base, remove, err := channelBase()
	if err != nil {
		return err
	}
	defer remove()
	flags := []string{"-mllvm", "-enable-ml-inliner=release", "-mllvm", "-inliner-interactive-channel-base=" + base}
	if c.askDefault {
		flags = append(flags, "-mllvm", "-inliner-interactive-include-default")
	}
	if c.unbounded {
		flags = append(flags, "-mllvm", "-ml-advisor-size-increase-threshold=1000")
	}
	if len(compiler.Args) > 1 && compiler.Args[1] == "-cc1" {
		compiler.Args = slices.Concat(compiler.Args, flags)
	} else {
		compiler.Args = slices.Concat(compiler.Args[:1], []string{"--start-no-unused-arguments"}, flags, []string{"--end-no-unused-arguments"}, compiler.Args[1:])
	}

	theirInput, answers, err := os.Pipe()
	if err != nil {
		return err
	}
	defer closeAll(theirInput, answers)
	questions, theirOutput, err := os.Pipe()
	if err != nil {
		return err
	}
	defer closeAll(questions, theirOutput)
	// Clang waits for each answer, and a blocked read wakes sooner than Go's poller does.
	if err := syscall.SetNonblock(int(questions.Fd()), false); err != nil {
		return err
	}
	compiler.ExtraFiles = []*os.File{theirInput, theirOutput}
	return run(ctx, compiler, func() error {
		// Only the compiler holds these ends now, so the questions end when it does, even if it never opened them.
		closeAll(theirInput, theirOutput)
		err := c.serve(questions, answers)
		if err == io.EOF || errors.Is(err, logger.ErrCut) || errors.Is(err, syscall.EPIPE) {
			return nil // the compiler's exit status tells the rest
		}
		return err
	})
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func (c conversation) serve(questions io.Reader, answers io.Writer) error {
	reader, err := logger.NewReader(questions)
	if err != nil {
		return err
	}
	// A feature that an older clang does not send stays 0.
	sources := make([]int, len(inlining.Shared))
	for i, f := range inlining.Shared {
		sources[i] = reader.Header.Index(f.Name)
	}
	heuristic := reader.Header.Index(inlining.DefaultName())
	if c.askDefault && c.misplacesDefault {
		heuristic, sources[column(displaced)] = sources[column(displaced)], -1
	}
	q := &advisor.Query{Schema: inlining, Context: c.module, Shared: make(features.Values, len(sources))}
	for number := 0; ; number++ {
		record, err := reader.Next()
		if err != nil {
			return err
		}
		for i, source := range sources {
			if source >= 0 {
				q.Shared[i] = record.Values[source][0]
			}
		}
		if heuristic >= 0 {
			q.Default = int(record.Values[heuristic][0])
		}
		// Clang sends no names, but asks in the same order for as long as the answers are the same.
		q.Site = fmt.Sprintf("%s#%d", c.module, number)
		advice, err := c.advisor.Advise(q)
		if err != nil {
			return err
		}
		if _, err := answers.Write(features.Int64.Encode(nil, features.Values{float64(advice.Choice())})); err != nil {
			advice.Report(advisor.Unattempted)
			return err
		}
		advice.Report(advisor.Applied)
	}
}
