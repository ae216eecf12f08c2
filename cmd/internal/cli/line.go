package cli

import (
	"fmt"
	"os"
	"sync"

	"golang.org/x/term"
)

// A Line is a line of progress on a terminal, which is written over and then erased. Elsewhere it shows nothing.
type Line struct {
	call    *Call
	mutex   sync.Mutex
	isShown bool
}

// Line returns a line on standard error, which is empty so far.
func (c *Call) Line() *Line { return &Line{call: c} }

const eraseLine = "\r\x1b[K"

// Showf replaces the line's text, which must be short enough not to wrap.
func (l *Line) Showf(format string, args ...any) {
	terminal, isFile := l.call.Stderr.(*os.File)
	if !isFile || !term.IsTerminal(int(terminal.Fd())) || os.Getenv("TERM") == "dumb" {
		return
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.isShown = true
	_, _ = fmt.Fprintf(terminal, "%s%s: %s", eraseLine, l.call.program, fmt.Sprintf(format, args...))
}

// Erase removes the line, if it is shown.
func (l *Line) Erase() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.isShown {
		l.isShown = false
		_, _ = fmt.Fprint(l.call.Stderr, eraseLine)
	}
}
