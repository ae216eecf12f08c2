package clang

import (
	"bytes"
	"io"
	"os"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// capture returns a writer that stands in for w, and a function that returns what it got once the compiler has ended.
// The stand-in for a terminal is a terminal, because clang then colours its diagnostics and wraps them.
func capture(w io.Writer) (standIn io.Writer, finish func() []byte) {
	var text bytes.Buffer
	terminal, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(terminal.Fd())) {
		return &text, text.Bytes
	}
	ours, theirs, err := pty.Open()
	if err != nil {
		return &text, text.Bytes
	}
	_ = pty.InheritSize(terminal, theirs)
	_, _ = term.MakeRaw(int(theirs.Fd())) // the real terminal will translate the line ends
	drained := make(chan struct{})
	go func() {
		_, _ = text.ReadFrom(ours) // a terminal ends in an error
		close(drained)
	}()
	return theirs, func() []byte {
		closeAll(theirs)
		<-drained
		closeAll(ours)
		return text.Bytes()
	}
}
