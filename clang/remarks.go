package clang

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"strconv"
)

// The channel sends no names. But when LLVM's heuristic would keep a call, it says why in a remark that names the
// call, just before the question. Those are the calls at which most is at stake: what it would inline is nearly free.

const remarkPattern = "^inline$"

var (
	remarkLine = regexp.MustCompile(`'([^\n]+)' not inlined into '([^\n]+)' because [^\n]*?(?:\(cost=(-?\d+)[^\n]*)?\n`)
	// A whole line that is a remark, or that only leads up to one.
	aboutRemark = regexp.MustCompile(`(?m)^(?:In file included from .*|.*' not inlined into '.*|.*remark: .*)\n`)
)

// A remark is the heuristic's refusal of a call. The zero value stands for a call that it would inline.
type remark struct {
	caller, callee string
	cost           int
}

// A listener follows what a compiler prints. That goes to a file, which never makes the compiler wait.
type listener struct {
	file  *os.File
	heard int64
}

func newListener(path string) (*listener, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	return &listener{file: file}, err
}

func (l *listener) readFrom(offset int64) []byte {
	text, _ := io.ReadAll(io.NewSectionReader(l.file, offset, 1<<62))
	return text
}

// latest returns the last remark since the previous call, if there is one.
func (l *listener) latest() remark {
	text := l.readFrom(l.heard)
	l.heard += int64(len(text))
	at := bytes.LastIndex(text, []byte("' not inlined into '"))
	fields := remarkLine.FindSubmatch(text[bytes.LastIndexByte(text[:max(at, 0)], '\n')+1:])
	if fields == nil {
		return remark{}
	}
	cost, _ := strconv.Atoi(string(fields[3]))
	// The place in the source comes first, and its path may hold a quotation mark.
	callee := fields[1][bytes.LastIndexByte(fields[1], '\'')+1:]
	return remark{caller: string(fields[2]), callee: string(callee), cost: cost}
}

// rest returns all that was printed but the remarks.
func (l *listener) rest() []byte { return aboutRemark.ReplaceAll(l.readFrom(0), nil) }
