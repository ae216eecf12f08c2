package stopwatch

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

//go:embed timer.h
var timerSource string

// The child's exit statuses.
const (
	failed  = 1
	faulted = 2
)

// child starts the timer. It inherits the libraries and its own program as files in memory, since no code can be mapped
// from a cache that is mounted noexec.
type child struct {
	Request
	files []*os.File // each side's library, and then the program
}

// inherited returns the path at which the child finds one of its files.
func inherited(index int) string { return fmt.Sprint("/proc/self/fd/", 3+index) }

func newChild(ctx context.Context, toolchain *cc.Toolchain, request Request) (*child, error) {
	config := toolchain.Config
	config.Flags = slices.Concat(config.Flags, []string{"-Wl,--no-as-needed", "-ldl"}) // for glibc before 2.34
	toolchain, err := cc.Find(ctx, config)
	if err != nil {
		return nil, err
	}
	program, err := toolchain.Program(ctx, timerSource, nil)
	if err != nil {
		return nil, err
	}
	var contents [][]byte
	for _, folder := range request.Folders {
		library, err := os.ReadFile(filepath.Join(folder.Dir, folder.LibraryFile()))
		if err != nil {
			return nil, err
		}
		contents = append(contents, library)
	}
	c := &child{Request: request}
	for _, code := range append(contents, program.Data) {
		if err := c.bequeath(code); err != nil {
			c.close()
			return nil, fmt.Errorf("cannot start the stopwatch: %w", err)
		}
	}
	return c, nil
}

func (c *child) bequeath(code []byte) error {
	const name = "nnc-stopwatch"
	descriptor, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(descriptor), name)
	c.files = append(c.files, file)
	_, err = file.Write(code)
	return err
}

func (c *child) close() {
	for _, file := range c.files {
		_ = file.Close() // nothing in it is wanted any more
	}
}

// run returns a new process's answer to a job.
func (c *child) run(ctx context.Context, job []byte) ([]byte, error) {
	process := exec.CommandContext(ctx, inherited(len(c.files)-1))
	process.Args[0], process.Stdin, process.ExtraFiles = "nnc-stopwatch", bytes.NewReader(job), c.files
	answer, err := process.Output()
	var exit *exec.ExitError
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.As(err, &exit):
		return nil, c.explain(exit)
	case err != nil:
		return nil, fmt.Errorf("cannot start the stopwatch: %w", err)
	}
	return answer, nil
}

func (c *child) explain(exit *exec.ExitError) error {
	complaint := strings.TrimSpace(string(exit.Stderr))
	switch status := exit.Sys().(syscall.WaitStatus); {
	case status.Signal() == syscall.SIGALRM:
		return fmt.Errorf("the compiled model ran for more than %v", c.Limit)
	case status.ExitStatus() == failed:
		return errors.New(complaint)
	case status.ExitStatus() == faulted:
		var side, call, fault int
		if _, err := fmt.Sscan(complaint, &side, &call, &fault); err == nil {
			return fmt.Errorf("node %q: %w", c.Folders[side].Plans[0].Calls[call].Label(), graph.Fault(fault))
		}
	}
	return fmt.Errorf("the compiled model crashed: %w", exit)
}
