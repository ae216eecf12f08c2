package clang

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// startShell starts a script that outlives this process: its standard input closes however this process ends,
// SIGKILL included, and it leads a process group, so that Ctrl-C misses it.
func startShell(script string, args ...string) (shell *exec.Cmd, lifeline *os.File, err error) {
	input, lifeline, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer closeAll(input)
	shell = exec.Command("/bin/sh", append([]string{"-c", script, "sh"}, args...)...)
	shell.Stdin, shell.SysProcAttr = input, &syscall.SysProcAttr{Setpgid: true}
	if err := shell.Start(); err != nil {
		closeAll(lifeline)
		return nil, nil, err
	}
	return shell, lifeline, nil
}

// removeOnDeath has rm run with args if this process ends before it calls cancel.
func removeOnDeath(args ...string) (cancel func(), err error) {
	shell, lifeline, err := startShell(`read line || command -p rm "$@"`, args...)
	if err != nil {
		return nil, err
	}
	return func() {
		_, _ = lifeline.WriteString("\n")
		closeAll(lifeline)
		_ = shell.Wait()
	}, nil
}

// newScratch makes an empty folder that cannot be left behind, and returns its absolute path.
func newScratch() (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp("", "nnc-clang"); err != nil {
		// Clang itself needs no temporary folder, so a build may have none.
		cache, cacheErr := cacheDir()
		if cacheErr != nil {
			return "", nil, err
		}
		if dir, err = os.MkdirTemp(cache, "scratch"); err != nil {
			return "", nil, err
		}
	}
	return guard(dir)
}

// newNamedScratch gives the same path for the same name, if it can.
func newNamedScratch(name string) (dir string, remove func(), err error) {
	if cache, err := cacheDir(); err == nil && os.Mkdir(filepath.Join(cache, name), 0o700) == nil {
		return guard(filepath.Join(cache, name))
	}
	return newScratch()
}

func guard(dir string) (_ string, remove func(), err error) {
	cancel := func() {}
	absolute, err := filepath.Abs(dir)
	if err == nil {
		cancel, err = removeOnDeath("-rf", absolute)
	}
	if err != nil {
		_ = os.Remove(dir)
		return "", nil, err
	}
	return absolute, func() {
		_ = os.RemoveAll(absolute)
		cancel()
	}, nil
}
