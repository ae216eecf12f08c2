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
	record  string // if set, clang writes its optimisation record there

	// If facts is not nil, sites get names and nnc's own features. That takes askDefault, and it changes the look of
	// the compiler's diagnostics.
	facts facts

	wrappers int // how many words of the command come before clang's name
	isLink   bool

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

// withFlags returns a command's words with the options that open the channel at base.
func (c conversation) withFlags(words []string, base string) []string {
	forLLVM := []string{"-enable-ml-inliner=release", channelOption + base}
	if c.askDefault {
		forLLVM = append(forLLVM, "-inliner-interactive-include-default")
	}
	if c.unbounded {
		forLLVM = append(forLLVM, "-ml-advisor-size-increase-threshold=1000")
	}
	var forClang []string
	if c.facts != nil {
		forClang = []string{"-Rpass-missed=" + remarkPattern, "-fno-caret-diagnostics", "-fmessage-length=0"}
	}
	if c.record != "" {
		forClang = append(forClang, recordFlags(c.record)...)
	}
	flags, at := eachAfter("-mllvm", forLLVM), c.wrappers+1
	switch {
	case c.isLink:
		flags = eachAfter("-Xlinker", append(flags, "-mllvm", "-pass-remarks-missed="+remarkPattern))
	case job(words).isClang("-cc1"):
		return slices.Concat(words[:2], flags, words[2:], forClang)
	default:
		flags = slices.Concat(
			[]string{"--start-no-unused-arguments"}, flags, eachAfter("-Xclang", forClang),
			[]string{"--end-no-unused-arguments"})
	}
	return slices.Concat(words[:at], flags, words[at:])
}

func eachAfter(prefix string, words []string) (prefixed []string) {
	for _, word := range words {
		prefixed = append(prefixed, prefix, word)
	}
	return prefixed
}

// hold runs the compiler, which is the driver or -cc1, and answers its questions. The pipes have names, because a
// wrapper need not pass descriptors on.
func (c conversation) hold(ctx context.Context, compiler *exec.Cmd) error {
	dir, remove, err := newScratch()
	if err != nil {
		return err
	}
	defer remove()
	base := filepath.Join(dir, "channel")
	compiler.Args = c.withFlags(compiler.Args, base)
	var remarks *listener
	if c.facts != nil {
		if remarks, err = newListener(filepath.Join(dir, "remarks")); err != nil {
			return err
		}
		defer closeAll(remarks.file)
		stream := &compiler.Stderr
		if c.isLink {
			stream = &compiler.Stdout
		}
		if shown := *stream; shown != nil {
			defer func() { _, _ = shown.Write(remarks.rest()) }()
		}
		*stream = remarks.file
	}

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
		err := c.serve(questions, answers, remarks)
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

func (c conversation) serve(questions io.Reader, answers io.Writer, remarks *listener) error {
	reader, err := logger.NewReader(questions)
	if err != nil {
		return err
	}
	// A feature that an older clang does not send stays 0.
	sources := make([]int, sentByLLVM)
	for i, f := range inlining.Shared[:sentByLLVM] {
		sources[i] = reader.Header.Index(f.Name)
	}
	heuristic := reader.Header.Index(inlining.DefaultName())
	if c.askDefault && c.misplacesDefault {
		heuristic, sources[column(displaced)] = sources[column(displaced)], -1
	}
	q := &advisor.Query{Schema: inlining, Context: c.module, Shared: make(features.Values, len(inlining.Shared))}
	calls := newTracker(c.module, c.facts)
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
		var refusal remark
		if remarks != nil && q.Default == 0 {
			refusal = remarks.latest()
		}
		siteFeatures.Measure(q.Shared[sentByLLVM:], calls.describe(refusal, int(q.Shared[usersColumn])))
		q.Site, q.FormerSite = calls.name(refusal), fmt.Sprintf("%s#%d", c.module, number)
		advice, err := c.advisor.Advise(q)
		if err != nil {
			return err
		}
		if _, err := answers.Write(features.Int64.Encode(nil, features.Values{float64(advice.Choice())})); err != nil {
			advice.Report(advisor.Unattempted)
			return err
		}
		calls.note(refusal, advice.Choice() == 1)
		advice.Report(advisor.Applied)
	}
}
