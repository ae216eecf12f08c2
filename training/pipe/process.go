package pipe

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	longestLine  = 64 << 20
	longestQuote = 300
	// A program gets this long to end by itself once its input, or its output, has.
	grace = 2 * time.Second
)

// A process is one running copy of the program, in a process group of its own.
type process struct {
	command *exec.Cmd
	in, out *os.File
	lines   *bufio.Reader
	timeout time.Duration
	said    []byte // its last line
	told    []byte // the last line to it
	ended   chan struct{}
	kill    func()
}

func start(command string, timeout time.Duration) (_ *process, err error) {
	p := &process{command: exec.Command("/bin/sh", "-c", command), timeout: timeout, ended: make(chan struct{})}
	var stdin, stdout *os.File
	if stdin, p.in, err = os.Pipe(); err != nil {
		return nil, err
	}
	if p.out, stdout, err = os.Pipe(); err != nil {
		return nil, errors.Join(err, stdin.Close(), p.in.Close())
	}
	p.command.Stdin, p.command.Stdout, p.command.Stderr = stdin, stdout, os.Stderr
	p.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(p.command.Start(), stdin.Close(), stdout.Close()); err != nil {
		return nil, errors.Join(err, p.in.Close(), p.out.Close())
	}
	p.lines = bufio.NewReader(p.out)
	// Only once, because the number of a group that has gone may come to be another's.
	p.kill = sync.OnceFunc(func() { _ = syscall.Kill(-p.command.Process.Pid, syscall.SIGKILL) })
	go func() {
		_ = p.command.Wait()
		close(p.ended)
	}()
	return p, nil
}

// stop ends the program's input, and after the given time the program and all that it started.
func (p *process) stop(patience time.Duration) {
	_ = p.in.Close()
	p.endsWithin(patience)
	p.kill()
	<-p.ended
	_ = p.out.Close()
}

func (p *process) endsWithin(patience time.Duration) bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(patience):
		return false
	}
}

// watch stops the program if ctx ends before the function that it returns is called.
func (p *process) watch(ctx context.Context) (release func() bool) {
	return context.AfterFunc(ctx, func() { p.stop(0) })
}

// hasOutput reports whether reading would return at once, with a line or with the end of the output.
func (p *process) hasOutput() bool {
	ready := p.lines.Buffered()
	if connection, err := p.out.SyscallConn(); ready == 0 && err == nil {
		_ = connection.Control(func(descriptor uintptr) {
			ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(descriptor), Events: unix.POLLIN}}, 0)
		})
	}
	return ready > 0
}

func (p *process) send(key string, value any) (err error) {
	if p.told, err = json.Marshal(map[string]any{key: value}); err != nil {
		return err
	}
	_ = p.in.SetWriteDeadline(time.Now().Add(p.timeout))
	// A program that has gone may have said why, so that is left for the next read to find.
	if _, err := p.in.Write(append(p.told, '\n')); errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("the program does not read its input%s", p.lastWords())
	}
	return nil
}

// receive returns the next line that is not blank.
func (p *process) receive() ([]byte, error) {
	_ = p.out.SetReadDeadline(time.Now().Add(p.timeout))
	for {
		line, err := p.readLine()
		if line = bytes.TrimSpace(line); len(line) > 0 {
			p.said = line
		}
		switch {
		case len(line) > 0 && (err == nil || err == io.EOF):
			return line, nil
		case errors.Is(err, bufio.ErrBufferFull):
			return nil, p.nonsense(errors.New("it is longer than the limit of 64 MiB"))
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, fmt.Errorf("the program finished no line in %v, so it hangs or does not flush its output%s",
				p.timeout, p.lastWords())
		case err != nil && p.endsWithin(grace):
			return nil, fmt.Errorf("the program ended with %v%s", p.command.ProcessState, p.lastWords())
		case err != nil:
			return nil, fmt.Errorf("the program closed its output%s", p.lastWords())
		}
	}
}

func (p *process) readLine() (line []byte, _ error) {
	for {
		part, err := p.lines.ReadSlice('\n')
		if line = append(line, part...); !errors.Is(err, bufio.ErrBufferFull) || len(line) > longestLine {
			return line, err
		}
	}
}

// nonsense blames the program's last line.
func (p *process) nonsense(why error) error {
	return fmt.Errorf("the program said %s: %w", quote(p.said), why)
}

func (p *process) lastWords() (text string) {
	if p.said != nil {
		text = "; it last said " + quote(p.said)
	}
	if p.told != nil {
		text += "; it was last told " + quote(p.told)
	}
	return text
}

func quote(line []byte) string {
	if len(line) > longestQuote {
		return fmt.Sprintf("%#q...", line[:longestQuote])
	}
	return fmt.Sprintf("%#q", line)
}
