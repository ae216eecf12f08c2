package clang

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
)

// run runs a compiler so that neither it nor its children can outlive this process or ctx. That matters
// because clang spins for ever if its channel closes while it waits for an answer.
//
// The compiler joins the process group of a shell that waits on a pipe and then kills the group, and any group that the
// compiler has come to lead, as timeout(1) does. If serve is not nil it is called once the compiler has started, with a
// channel that closes when it has ended, and an error from it stops the compiler.
func run(ctx context.Context, compiler *exec.Cmd, serve func(ended <-chan struct{}) error) error {
	watchdog, lifeline, err := startShell(`read pid && { read line; kill -s KILL -- "-$pid"; }; kill -s KILL 0`)
	if err != nil {
		return err
	}
	stop := func() { _ = lifeline.Close() }
	defer func() {
		stop()
		_ = watchdog.Wait() // it ends by its own signal
	}()

	compiler.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	if err := compiler.Start(); err != nil {
		return err
	}
	_, _ = fmt.Fprintln(lifeline, compiler.Process.Pid)
	defer context.AfterFunc(ctx, stop)()
	served, ended := make(chan error, 1), make(chan struct{})
	go func() {
		var err error
		if serve != nil {
			if err = serve(ended); err != nil {
				stop()
			}
		}
		served <- err
	}()
	err = compiler.Wait()
	close(ended)
	stop() // a child that was left behind would hold the channel open
	if serveErr := <-served; ctx.Err() != nil {
		return ctx.Err()
	} else if serveErr != nil {
		return serveErr
	}
	return err
}

// exitStatus splits the result of run into the compiler's status, as a shell reports it, and other errors.
func exitStatus(err error) (int, error) {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 0, err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return exit.ExitCode(), nil
}
