// Package stopwatch checks and times one compiled model against another, in a child process, so that
// a kernel that crashes or hangs costs one measurement and no more.
//
// The child is this same program: importing the package makes any binary able to be one.
package stopwatch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

const childVariable = "NNC_STOPWATCH_CHILD"

// A Request names two saved folders with the same inputs and outputs.
type Request struct {
	Folders [2]string
	Threads int

	// Each block loads both folders into fresh memory, since where a buffer happens to lie can be worth
	// a percent for as long as it stays there.
	Blocks int
	// A block takes at least Pairs pairs of runs, and more until it has lasted for Duration.
	Pairs    int
	Duration time.Duration
	PerCall  bool // time each call, instead of the whole run

	Limit time.Duration // for one block
}

// A Pair holds, for each folder, the times of one run: that of each call, or one for the whole.
type Pair [2][]time.Duration

// Compare returns the pairs of each block. It fails if the second folder's outputs are not the first's.
func Compare(ctx context.Context, request Request) (blocks [][]Pair, err error) {
	text, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	var complaint strings.Builder
	child := exec.CommandContext(ctx, "/proc/self/exe") // which outlives the file's removal or upgrade
	child.Args[0] = os.Args[0]
	child.Env = append(os.Environ(), childVariable+"=1", "GOTRACEBACK=none")
	child.Stdin, child.Stderr = bytes.NewReader(text), &complaint
	answer, err := child.Output()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if reason, _, _ := strings.Cut(complaint.String(), "\n"); err != nil && child.ProcessState.ExitCode() == 1 {
		return nil, fmt.Errorf("%s", reason)
	} else if err != nil {
		return nil, fmt.Errorf("the compiled model crashed: %s (%w)", reason, err)
	}
	return blocks, json.Unmarshal(answer, &blocks)
}

func init() {
	if os.Getenv(childVariable) == "" {
		return
	}
	if err := serve(); err != nil {
		fail(err)
	}
	os.Exit(0)
}

func fail(err error) {
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// serve runs during initialisation, when Go keeps it on one thread.
func serve() error {
	var request Request
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		return err
	}
	// The child keeps its own deadline, so it also ends if its parent was killed.
	watchdog := time.AfterFunc(request.Limit, func() { fail(fmt.Errorf("the compiled model ran for more than %v", request.Limit)) })
	blocks := make([][]Pair, request.Blocks)
	for i := range blocks {
		var err error
		if blocks[i], err = timeBlock(request, i); err != nil {
			return err
		}
		watchdog.Reset(request.Limit)
	}
	return json.NewEncoder(os.Stdout).Encode(blocks)
}
