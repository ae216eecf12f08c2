package clang

import (
	"context"
	"errors"
	"fmt"
	"io"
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

	wrappers int // how many words of the command come before clang's name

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

const channelOption = "-inliner-interactive-channel-base="

// hold runs the compiler, which is the driver or -cc1, and answers its questions. The pipes have names, because a
// wrapper need not pass descriptors on.
func (c conversation) hold(ctx context.Context, compiler *exec.Cmd) error {
	dir, remove, err := newScratch()
	if err != nil {
		return err
	}
	defer remove()
	base := filepath.Join(dir, "channel")
	flags := []string{"-mllvm", "-enable-ml-inliner=release", "-mllvm", channelOption + base}
	if c.askDefault {
		flags = append(flags, "-mllvm", "-inliner-interactive-include-default")
	}
	if c.unbounded {
		flags = append(flags, "-mllvm", "-ml-advisor-size-increase-threshold=1000")
	}
	at := c.wrappers + 1
	if job(compiler.Args).isClang("-cc1") {
		at++
	} else {
		flags = slices.Concat([]string{"--start-no-unused-arguments"}, flags, []string{"--end-no-unused-arguments"})
	}
	compiler.Args = slices.Concat(compiler.Args[:at], flags, compiler.Args[at:])

	answers, unread, err := openPipe(base + ".in")
	if err != nil {
		return err
	}
	defer closeAll(answers, unread)
	spare, questions, err := openPipe(base + ".out")
	if err != nil {
		return err
	}
	defer closeAll(spare, questions)
	return run(ctx, compiler, func(ended <-chan struct{}) error {
		go func() {
			<-ended
			closeAll(spare) // so the questions end when the compiler does, even if it never opened them
		}()
		err := c.serve(questions, answers)
		if err == io.EOF || errors.Is(err, logger.ErrCut) {
			return nil // the compiler's exit status tells the rest
		}
		return err
	})
}

// openPipe makes a named pipe and opens both ends, so that clang never waits to open one.
func openPipe(path string) (writer, reader *os.File, err error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, nil, &os.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	if reader, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
		return nil, nil, err
	}
	// Clang waits for each answer, and a blocked read wakes sooner than Go's poller does.
	if err = syscall.SetNonblock(int(reader.Fd()), false); err == nil {
		writer, err = os.OpenFile(path, os.O_WRONLY, 0)
	}
	if err != nil {
		closeAll(reader)
		return nil, nil, err
	}
	return writer, reader, nil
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
